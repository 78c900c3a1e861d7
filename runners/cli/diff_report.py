"""A diff, for the terminal."""

from collections import defaultdict
from collections.abc import Collection

from rich.padding import Padding
from rich.text import Text

from zoowatch.runners.cli.terminal import headline, indented, out, plain, table
from zoowatch.zoo.analysis.regressions.headlines import symptom, title_of_cause
from zoowatch.zoo.analysis.regressions.listing import (
    by_cause,
    confirmed_turn,
    fold_unsupported,
    folded_line,
)
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.targets import by_target, for_targets
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.movement import score_changes
from zoowatch.zoo.analysis.verdicts.printed import PRINTED
from zoowatch.zoo.history.comparison import Comparison
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.entries import entry_in
from zoowatch.zoo.reports.outputs import (
    MOVEMENT_FIGURES,
    identical_sentence,
    moved_phrase,
    movement_figures,
)
from zoowatch.zoo.reports.sections import Section, Topic, section_of_turn, sections_of
from zoowatch.zoo.support.words import count, listing

_MOST_SUSPECTS = 5
_MOST_MOVED = 8
_MOST_TIMING_LINES = 4
_MOST_PRINTED_LINES = 9


def print_diff(comparison: Comparison, to_confirm: str, most: int | None = None) -> None:
    """Print `comparison`, with `most` regressions of each sort.

    `to_confirm` tells the reader how to settle the suspected slowdowns.
    """
    _print_summary(comparison)
    for title, style, regressions in [
        ("Regression", "bold red", comparison.regressions),
        ("Known", "bold", comparison.known),
        ("Fix", "bold green", comparison.fixes),
        ("Changed", "bold yellow", comparison.changed),
    ]:
        listed, folded = fold_unsupported(regressions)
        entries = by_cause(listed)
        for effects in entries[:most]:
            _print_entry(comparison, effects, Text(f"{title}: ", style))
        if most and len(entries) > most:
            rest = sum(map(len, entries[most:]))
            out.print(f"  {title}: {rest:,} more, which `zoowatch diff` lists")
        if folded:
            line = f"{headline(folded_line(folded), 600)}. --json lists them."
            out.print(Text.assemble((f"  {title}: ", style), line))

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
    if diff.skipped:
        summary += f"; {len(diff.skipped):,} skipped"
    if comparison.verdict == "none":
        summary += "; no verdict"
    ends = abbreviate(f"{comparison.old.label} → {comparison.new.label}: ")
    out.print(Text.assemble((ends, "bold"), summary))


def _print_entry(comparison: Comparison, effects: list[Regression], label: Text) -> None:
    """Print one regression, or a confirmed change and below it each of its `effects`."""
    depth = 2
    shared = None
    turn = confirmed_turn(effects[0])
    if turn and len(effects) > 1:
        out.print(indented(title_of_cause(turn, effects), depth), style="bold")
        depth += 2
        shared = section_of_turn(effects[0], turn)
        _print_section(shared, depth)
    for regression in effects:
        what = headline(symptom(regression, comparison.diff.targets), 400)
        out.print(Text.assemble(" " * depth, label, what))
        # The title has the failure, and `report` the commands.
        for section in sections_of(entry_in(comparison, regression)):
            if section.topic is Topic.MESSAGE:
                for line in _telling_lines(regression.change):
                    out.print(indented(headline(line, 400), depth + 2), style="dim")
            elif section.topic is not Topic.FAILURE and section.lines and section != shared:
                _print_section(section, depth + 2)


def _print_section(section: Section, depth: int) -> None:
    first, *rest = ["".join(map(str, phrases)) for phrases in section.lines]
    style = "dim" if section.topic is Topic.ID else None
    out.print(indented(f"{section.topic}: {first}", depth), style=style)
    if section.topic is not Topic.HINTS:  # The best hint is enough here.
        for line in rest:
            out.print(indented(line, depth + 2))


def _telling_lines(change: Change) -> list[str]:
    if change.timing:
        return change.message.splitlines()[:_MOST_TIMING_LINES]
    if change.kind == PRINTED:
        return change.message.splitlines()[:_MOST_PRINTED_LINES]
    return change.message.splitlines()[:1]


def _print_what_was_not_compared(comparison: Comparison) -> None:
    diff = comparison.diff
    if comparison.flavours:
        out.print(plain(f"  {comparison.flavours}"))
    if comparison.libraries:
        out.print(plain(f"  {comparison.libraries}"))
    if diff.caveat:
        out.print(f"  {diff.caveat}", style="dim")
    print_reasons("Compiled, and not run", diff.unfed, diff.targets, most=3)
    print_reasons("Skipped", diff.unreached, diff.targets, most=3)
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
    if identical := identical_sentence(comparison):
        out.print(f"  {identical}")
    moved = comparison.moved
    if not moved:
        return
    heading = f"  {moved_phrase(comparison)}"
    if len(moved) > _MOST_MOVED:
        heading += ". These moved furthest, and --json lists all"
    out.print(f"{heading}:")
    rows = table("model", "pipeline", "output", *MOVEMENT_FIGURES, numeric=MOVEMENT_FIGURES)
    for movement in moved[:_MOST_MOVED]:
        how = movement.pipeline + for_targets([movement.target], among)
        names = [headline(name, 60) for name in (movement.model, how, movement.output)]
        rows.add_row(*names, *movement_figures(movement))
    out.print(Padding(rows, (0, 0, 0, 4), expand=False))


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
        out.print(f"  {title}: {count(len(by_reason) - most, 'more reason')}, which --json lists")
