"""A diff, for the terminal."""

from collections import defaultdict
from collections.abc import Collection

from rich.padding import Padding
from rich.text import Text

from zoowatch.runners.cli.terminal import headline, indented, out, plain, table
from zoowatch.zoo.analysis.regressions.headlines import symptom
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.targets import by_target, for_targets
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.movement import score_changes
from zoowatch.zoo.analysis.verdicts.printed import PRINTED
from zoowatch.zoo.history.comparison import Comparison
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.entries import entry_in
from zoowatch.zoo.reports.sections import Topic, sections_of
from zoowatch.zoo.support.words import count, listing

_MOST_SUSPECTS = 5
_MOST_MOVED = 8
_MOST_SUPPORTED = 5
_MOST_TIMING_LINES = 4
_MOST_PRINTED_LINES = 9


def print_diff(comparison: Comparison, to_confirm: str, most: int | None = None) -> None:
    """Print `comparison`, with `most` regressions of each sort.

    `to_confirm` tells the reader how to settle the suspected slowdowns.
    """
    _print_summary(comparison)
    among = comparison.diff.targets
    fixes = comparison.fixes
    # A release may take up dozens of operators, and they would bury the rest.
    supported = [fix for fix in fixes if fix.kind == Outcome.UNSUPPORTED]
    if len(supported) > _MOST_SUPPORTED:
        fixes = [fix for fix in fixes if fix.kind != Outcome.UNSUPPORTED]
    for title, style, regressions in [
        ("Regression", "bold red", comparison.regressions),
        ("Known", "bold", comparison.known),
        ("Fix", "bold green", fixes),
        ("Changed", "bold yellow", comparison.changed),
    ]:
        for regression in regressions[:most]:
            what = headline(symptom(regression, among))
            out.print(Text.assemble((f"  {title}: ", style), what))
            _print_sections(comparison, regression)
        if most and len(regressions) > most:
            out.print(f"  {title}: {len(regressions) - most} more, which `zoowatch diff` lists")
    if len(supported) > _MOST_SUPPORTED:
        text = f"{len(supported):,} things are no longer unsupported, which --json lists"
        out.print(Text.assemble(("  Fix: ", "bold green"), text))
        names = [fix.models_by_size[0] + for_targets(fix.targets, among) for fix in supported]
        out.print(indented(listing(names, 8)))

    for name, models in comparison.now_passing.items():
        out.print(f"  Passing, though [known.{name}] lists them: {headline(listing(models))}")
    _print_movement(comparison)
    if comparison.suspects:
        suspects = [str(suspect) for suspect in comparison.suspects]
        out.print(f"  Suspected slowdowns, not confirmed. {to_confirm}")
        out.print(indented(listing(suspects, _MOST_SUSPECTS)), style="dim")
    for note in comparison.timing_notes:
        out.print(f"  {note}", style="dim")
    _print_what_was_not_compared(comparison)


def _print_summary(comparison: Comparison) -> None:
    diff = comparison.diff
    summary = "no job to compare"
    if diff.paired:
        regressions = count(len(comparison.regressions), "regression")
        fixes = count(len(comparison.fixes), "fix", "fixes")
        summary = f"{regressions}, {fixes} in {count(diff.paired, 'job')}"
    if diff.still_failing:
        summary += f"; {diff.still_failing:,} fail on both"
    if comparison.verdict == "none":
        summary += "; no verdict"
    ends = abbreviate(f"{comparison.old.label} → {comparison.new.label}: ")
    out.print(Text.assemble((ends, "bold"), summary))


def _print_sections(comparison: Comparison, regression: Regression) -> None:
    """Print a line or two of each section. The title has the failure, and `report` the commands."""
    for section in sections_of(entry_in(comparison, regression)):
        if section.topic is Topic.FAILURE or section.commands:
            continue
        if section.topic is Topic.MESSAGE:
            for line in _telling_lines(regression.change):
                out.print(indented(headline(line, 400)), style="dim")
            continue
        first, *rest = ["".join(map(str, phrases)) for phrases in section.lines]
        style = "dim" if section.topic is Topic.ID else None
        out.print(indented(f"{section.topic}: {first}"), style=style)
        if section.topic is not Topic.HINTS:  # The best hint is enough here.
            for line in rest:
                out.print(indented(line, 6))


def _telling_lines(change: Change) -> list[str]:
    if change.timing:
        return change.message.splitlines()[:_MOST_TIMING_LINES]
    if change.kind == PRINTED:
        return change.message.splitlines()[:_MOST_PRINTED_LINES]
    return change.telling_lines


def _print_what_was_not_compared(comparison: Comparison) -> None:
    diff = comparison.diff
    if comparison.flavours:
        out.print(plain(f"  {comparison.flavours}"))
    if comparison.libraries:
        out.print(plain(f"  {comparison.libraries}"))
    if diff.caveat:
        out.print(f"  {diff.caveat}", style="dim")
    unfed = [new for _, new in diff.pairs if new.outcome == Outcome.SKIPPED and new.stage == "run"]
    print_reasons("Compiled, and not run", unfed, diff.targets, most=3)
    # A model that the compiler would have read, had we been able to convert or feed it.
    unreached = [
        new
        for _, new in diff.pairs
        if new.outcome == Outcome.SKIPPED and new.stage == "validate" and not new.cause
    ]
    print_reasons("Skipped", unreached, diff.targets, most=3)
    if diff.removed:
        names = sorted({f"{job.model} ({job.pipeline}, {job.target})" for job in diff.removed})
        out.print(f"  Taken out of the zoo: {headline(listing(names))}")
    print_reasons("Flaky", diff.flaky, diff.targets)
    print_reasons("Untested", diff.untested, diff.targets)
    for label in (comparison.old.label, comparison.new.label):
        alone = [result for result in diff.unpaired if result.build == label]
        for target, alike in by_target(alone, diff.targets).items():
            models = listing(sorted({result.model for result in alike}))
            jobs = count(len(alike), "job") + plain(target)
            out.print(f"  Unpaired: {jobs} on {abbreviate(label)} only: {headline(models)}")


def _print_movement(comparison: Comparison) -> None:
    among = comparison.diff.targets
    for score in score_changes(comparison.diff.pairs):
        how = score.pipeline + for_targets([score.target], among)
        text = f"{score.model} ({how}): {score.old:.6g} → {score.new:.6g}"
        out.print(plain(f"  Score of {text}"))
    moved = comparison.moved
    if comparison.identical:
        paired = count(comparison.diff.paired, "job")
        line = f"  Outputs are bit-identical in {comparison.identical:,} of {paired}."
        if not moved and comparison.identical < comparison.diff.paired:
            line += " The others have none to compare."
        out.print(line)
    if not moved:
        return
    jobs = {(movement.model, movement.pipeline, movement.target) for movement in moved}
    heading = f"  Outputs moved in {len(jobs):,} of {count(comparison.diff.paired, 'job')}"
    if len(moved) > _MOST_MOVED:
        heading += ". These moved furthest, and --json lists all"
    out.print(f"{heading}:")
    figures = ("moved by", "tolerance", "error before", "error now")
    rows = table("model", "pipeline", "output", *figures, numeric=figures)
    for movement in moved[:_MOST_MOVED]:
        distance = _figure(movement.moved)
        if not distance:
            distance = "not finite"
        elif not movement.exact:
            distance = f"≥ {distance}"
        how = movement.pipeline + for_targets([movement.target], among)
        names = [headline(name, 60) for name in (movement.model, how, movement.output)]
        others = map(_figure, (movement.tolerance, movement.old_error, movement.new_error))
        rows.add_row(*names, distance, *others)
    out.print(Padding(rows, (0, 0, 0, 4), expand=False))


def _figure(size: float | None) -> str:
    return "" if size is None else f"{size:.2g}"


def print_reasons(
    title: str, results: list[Result], among: Collection[str], most: int = 10
) -> None:
    """Print each message of `results` with its models. `among` are the report's targets."""
    by_reason = defaultdict(list)
    for result in results:
        target = for_targets([result.target], among)
        by_reason[headline(result.message, 400), target].append(result)
    for (reason, target), alike in list(by_reason.items())[:most]:
        models = headline(listing(sorted({result.model for result in alike})))
        out.print(f"  {title}{plain(target)}: {models}")
        out.print(indented(reason), style="dim")
    if len(by_reason) > most:
        out.print(f"  {title}: {len(by_reason) - most} more reasons, which --json lists")
