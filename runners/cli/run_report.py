"""What `run` prints at its end."""

from collections import Counter, defaultdict
from itertools import pairwise

from rich.text import Text

from zoowatch.runners.api.session import Session
from zoowatch.runners.cli.diff_report import print_diff, print_reasons
from zoowatch.runners.cli.terminal import (
    command_line,
    headline,
    indented,
    out,
    outcome_text,
    plain,
    table,
)
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.grouping import standing_failures
from zoowatch.zoo.analysis.regressions.headlines import with_operators
from zoowatch.zoo.analysis.verdicts.signatures import signature_of
from zoowatch.zoo.analysis.verdicts.telling_lines import telling_lines
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.results import RunResult
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.latency import timings_among
from zoowatch.zoo.support.words import count, listing, place

MOST_GROUPS = 12
_MOST_SETS_OF_BUILDS = 7  # all that three builds can have
_NOT_TIMED = "To measure them, add --confirm."
_UNDECIDED = "The timings were too noisy to decide, or `budget` in [latency] ran out."


def print_run(run: RunResult, session: Session, flags: list[str]) -> None:
    results, history = run.stored, History(Store(session.store_path), config=session.config)
    by_build = defaultdict(list)
    for result in results:
        by_build[result.build].append(result)
    fresh = sum(not each.cached for each in run.results)
    inherited = sum(bool(result.inherited_from) for result in results)
    known = f"{len(results) - fresh - inherited:,} already known"
    known += f", {inherited:,} inherited" if inherited else ""
    out.print(f"\n{count(len(results), 'job')}: {fresh:,} run, {known}\n")
    _print_tally(by_build)

    failures = [r for r in results if r.outcome not in (Outcome.PASS, Outcome.UNTESTED)]
    _print_failures(failures, len(by_build), history)
    last = list(by_build)[-1]
    name = abbreviate(last)
    noted = [r for r in by_build[last] if r.outcome == Outcome.PASS and r.message]
    if noted:
        out.print(f"\nPassing on {name}, with a note:", style="bold")
        print_reasons("Note", noted, most=3)
    _print_warnings(by_build[last], name)
    if len(by_build) == 1:
        print_reasons("Untested", [r for r in results if r.outcome == Outcome.UNTESTED])
    with session.workspace() as workspace:
        _print_changes(by_build, history, _UNDECIDED if workspace.latency else _NOT_TIMED)

    example = max(failures or results, key=lambda result: gravity(result.outcome))
    which = [example.model, "--build", abbreviate(example.build), "--pipeline", example.pipeline]
    if len({result.target for result in results if result.build == example.build}) > 1:
        which += ["--target", example.target]
    out.print(f"\nOne job in full:    {command_line('show', *which, *flags)}")
    out.print(f"Open the dashboard: {command_line('dashboard', *flags)}")


def _print_changes(by_build: dict[str, list[Result]], history: History, to_confirm: str) -> None:
    # A build with no result would hide the change between its neighbours.
    tested = [
        b for b, results in by_build.items() if any(r.outcome != Outcome.UNTESTED for r in results)
    ]
    quiet = 0
    timings = timings_among(history.store, [history.builds[b] for b in tested], confirmed=True)
    timed = {(each.old_id, each.new_id) for each in timings}
    for old, new in pairwise(tested if len(tested) > 1 else by_build):
        if not {r.identity for r in by_build[old]} & {r.identity for r in by_build[new]}:
            continue  # Two compilers, which `scoreboard` compares.
        ends, sides = (history.builds[old], history.builds[new]), (by_build[old], by_build[new])
        diff = diff_results(*sides)  # It asks the store nothing, which counts in a long range.
        eventful = diff.changes or diff.flaky or diff.untested
        if eventful or (ends[0].id, ends[1].id) in timed or len(tested) <= MOST_GROUPS:
            comparison = compare(history, *ends, sides=sides)
            out.print()
            print_diff(comparison, to_confirm, MOST_GROUPS)
        else:
            quiet += 1
    if quiet:
        out.print(f"\nNothing changed in {count(quiet, 'other step')}.")


def _print_tally(by_build: dict[str, list[Result]]) -> None:
    tallies = {build: Counter(r.outcome for r in results) for build, results in by_build.items()}
    seen = [outcome for outcome in Outcome if any(tally[outcome] for tally in tallies.values())]
    tally_table = table("build", *seen, numeric=tuple(seen))
    for build, tally in tallies.items():
        tally_table.add_row(
            abbreviate(build),
            *(f"{tally[outcome]:,}" if tally[outcome] else "·" for outcome in seen),
        )
    out.print(tally_table)


def _print_failures(failures: list[Result], builds: int, history: History) -> None:
    """Each once, under the builds that have it."""
    where = defaultdict(list)
    for result in failures:
        where[result.case, signature_of(result)].append(result)
    by_builds = defaultdict(list)
    for alike in where.values():
        by_builds[tuple(each.build for each in alike)].append(alike[-1])
    # With many builds, the changes between neighbours tell the rest.
    gravest = {labels: max(gravity(r.outcome) for r in own) for labels, own in by_builds.items()}
    ordered = sorted(by_builds, key=lambda labels: (-gravest[labels], -len(labels)))
    for labels in ordered[:_MOST_SETS_OF_BUILDS]:
        is_all = len(labels) == builds > 2
        names = f"all {builds} builds" if is_all else listing(list(map(abbreviate, labels)))
        out.print(plain(f"\nNot passing on {names}:"), style="bold")
        _print_groups(by_builds[labels], history.line_of(labels[-1]))
    if (rest := len(by_builds) - _MOST_SETS_OF_BUILDS) > 0:
        out.print(f"\nand failures on {count(rest, 'other set')} of builds, which --json lists")


def _print_groups(results: list[Result], line: Line) -> None:
    failures = standing_failures(results, line, most_parts=None)
    # However many others there are, the user hears of each model that only they can mend.
    invalid = [failure for failure in failures if failure.kind == Outcome.INVALID]
    others = [failure for failure in failures if failure.kind != Outcome.INVALID]
    for failure in others[:MOST_GROUPS] + invalid[:MOST_GROUPS]:
        first = failure.lead.failing
        where = place(first.pass_name, first.stage) + with_operators(failure.operators)
        text = f"{where} ({', '.join(failure.pipelines)}): {listing(failure.models_by_size)}"
        out.print(Text.assemble("  ", outcome_text(first.outcome), plain(text)))
        if first.outcome == Outcome.INVALID:
            lines = (first.message or "").splitlines()[:2]
        else:
            lines = telling_lines(first)
        out.print(indented("\n".join(headline(line, 400) for line in lines)), style="dim")
    unlisted = sum(len(failure.members) for failure in others[MOST_GROUPS:] + invalid[MOST_GROUPS:])
    if unlisted:
        out.print(f"  and {count(unlisted, 'job')} with other signatures, which --json lists")


def _print_warnings(results: list[Result], build: str) -> None:
    passed = [result for result in results if result.outcome == Outcome.PASS]
    culprits = Counter(f["pass_name"] or f["stage"] for result in passed for f in result.faults)
    if culprits:
        out.print(f"\nPassing on {build}, with a failed type check:", style="bold")
    for name, jobs in culprits.most_common(MOST_GROUPS):
        out.print(indented(f"Warning: after {name}, in {count(jobs, 'job')}", 2))
