"""A diff, for the terminal."""

from collections import defaultdict

from rich.padding import Padding
from rich.text import Text

from zoowatch.runners.cli.terminal import headline, indented, out, plain, table
from zoowatch.zoo.analysis.decisions import group_id, triage_in
from zoowatch.zoo.analysis.verdicts.movement import score_changes
from zoowatch.zoo.analysis.verdicts.printed import PRINTED
from zoowatch.zoo.comparison import Comparison
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import count, listing

_MOST_SUSPECTS, _MOST_MOVED, _MOST_SUPPORTED = 5, 8, 5


def print_diff(
    comparison: Comparison, hints: list[list[str]], to_confirm: str, most: int | None = None
) -> None:
    """`hints` are those of each regression, and `to_confirm` says how to settle the suspects.

    Only `most` groups of each sort are listed.
    """
    old, new, diff = comparison.old.label, comparison.new.label, comparison.diff
    tally = (
        f"{count(len(diff.regressions), 'regression')}, {count(len(diff.fixes), 'fix', 'fixes')}"
    )
    summary = f"{tally} in {count(diff.paired, 'job')}" if diff.paired else "no job to compare"
    summary += f"; {diff.still_failing:,} fail on both" if diff.still_failing else ""
    summary += "; no verdict" if diff.verdict == "none" else ""
    out.print(Text.assemble((abbreviate(f"{old} → {new}: "), "bold"), summary))
    # A release may take up dozens of operators, and they would bury the rest.
    supported = [each for each in diff.fixes if each.first.kind == Outcome.UNSUPPORTED]
    supported = supported if len(supported) > _MOST_SUPPORTED else []
    others = [g for g in diff.fixes if not supported or g.first.kind != Outcome.UNSUPPORTED]
    for title, style, groups in [
        ("Regression", "bold red", diff.regressions),
        ("Known", "bold", diff.known),
        ("Fix", "bold green", others),
        ("Changed", "bold yellow", diff.changed),
    ]:
        for index, group in enumerate(groups[:most]):
            out.print(Text.assemble((f"  {title}: ", style), headline(group.title)))
            out.print(indented(listing(group.models_by_size, 8)))
            message = group.first.message
            shown = 4 if group.first.timing else 9 if group.first.kind == PRINTED else 0
            for line in message.splitlines()[:shown] or group.first.telling_lines:
                out.print(indented(headline(line, 400 if group.first.timing else 200)), style="dim")
            is_worse = group.first.direction == "regression"
            if triage := triage_in(diff, comparison.known, group) if is_worse else None:
                out.print(indented(f"{triage.text} {triage.link or ''}".strip()))
                if triage.warning:
                    out.print(indented(triage.warning), style="yellow")
            for hint in hints[index][:1] if title == "Regression" else []:
                out.print(indented(f"In common: {hint}"))
            if is_worse:
                out.print(indented(f"Its id, for `zoowatch ack`: {group_id(group)}"), style="dim")
        if most and len(groups) > most:
            out.print(f"  {title}: {len(groups) - most} more, which `zoowatch diff` lists")
    if supported:
        names = listing([each.models_by_size[0] for each in supported], 8)
        text = f"{len(supported):,} things are no longer unsupported, which --json lists"
        out.print(Text.assemble(("  Fix: ", "bold green"), text))
        out.print(indented(names))
    for name, models in comparison.now_passing.items():
        out.print(f"  Passing, though [known.{name}] lists them: {headline(listing(models))}")
    _print_movement(comparison)
    if comparison.suspects:
        out.print(f"  Suspected slowdowns, not confirmed. {to_confirm}")
        out.print(
            indented(listing([str(each) for each in comparison.suspects], _MOST_SUSPECTS)),
            style="dim",
        )
    for note in comparison.timing_notes:
        out.print(f"  {note}", style="dim")
    if diff.caveat:
        out.print(f"  {diff.caveat}", style="dim")
    unfed = [new for _, new in diff.pairs if (new.outcome, new.stage) == (Outcome.SKIPPED, "run")]
    print_reasons("Compiled, and not run", unfed, most=3)
    if diff.removed:
        names = listing(sorted({f"{each.model} ({each.pipeline})" for each in diff.removed}))
        out.print(f"  Taken out of the zoo: {headline(names)}")
    print_reasons("Flaky", diff.flaky)
    print_reasons("Untested", diff.untested)
    for build in (old, new):
        if alone := [result for result in diff.unpaired if result.build == build]:
            names = listing(sorted({result.model for result in alone}))
            out.print(
                f"  Unpaired: {count(len(alone), 'job')} on {abbreviate(build)} only: "
                f"{headline(names)}"
            )


def _print_movement(comparison: Comparison) -> None:
    for score in score_changes(comparison.diff.pairs):
        text = f"{score.model} ({score.pipeline}): {score.old:.6g} → {score.new:.6g}"
        out.print(plain(f"  Score of {text}"))
    if not (moved := comparison.moved):
        return
    jobs = len({(each.model, each.pipeline, each.target) for each in moved})
    rest = ". These moved furthest, and --json lists all" if len(moved) > _MOST_MOVED else ""
    out.print(f"  Outputs moved in {jobs:,} of {count(comparison.diff.paired, 'job')}{rest}:")
    figures = ("moved by", "tolerance", "error before", "error now")
    rows = table("model", "pipeline", "output", *figures, numeric=figures)
    for each in moved[:_MOST_MOVED]:
        sizes = each.moved, each.tolerance, each.old_error, each.new_error
        texts = ["" if size is None else f"{size:.2g}" for size in sizes]
        texts[0] = f"{'' if each.exact else '≥ '}{texts[0]}" if texts[0] else "not finite"
        names = (headline(name, 60) for name in (each.model, each.pipeline, each.output))
        rows.add_row(*names, *texts)
    out.print(Padding(rows, (0, 0, 0, 4), expand=False))


def print_reasons(title: str, results: list[Result], most: int = 10) -> None:
    by_reason = defaultdict(list)
    for result in results:
        by_reason[headline(result.message, 400)].append(result)
    for reason, alike in list(by_reason.items())[:most]:
        out.print(f"  {title}: {headline(listing(sorted({result.model for result in alike})))}")
        out.print(indented(reason), style="dim")
    if len(by_reason) > most:
        out.print(f"  {title}: {len(by_reason) - most} more reasons, which --json lists")
