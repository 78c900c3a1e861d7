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
from zoowatch.runners.cli.token_report import print_tokens
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.grouping import standing_failures
from zoowatch.zoo.analysis.regressions.headlines import how_compiled
from zoowatch.zoo.analysis.targets import for_targets
from zoowatch.zoo.analysis.verdicts.gpu_code import is_uncompiled
from zoowatch.zoo.analysis.verdicts.signatures import signature_of
from zoowatch.zoo.analysis.verdicts.telling_lines import telling_lines
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.documents import Exit
from zoowatch.zoo.reports.results import RunResult
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.latency import timings_among
from zoowatch.zoo.store.outputs import token_counts
from zoowatch.zoo.support.words import count, listing, place

MOST_GROUPS = 12
_MOST_SETS_OF_BUILDS = 7  # all that three builds can have
_NOT_TIMED = "To measure them, add --confirm."
_UNDECIDED = "The timings were too noisy to decide, or `budget` in [latency] ran out."
_MEANINGS = {
    Exit.DONE: "clean",
    Exit.REGRESSIONS: "regressions",
    Exit.NO_VERDICT: "no verdict",
}


def print_run(run: RunResult, session: Session, flags: list[str]) -> None:
    """Print the tally, failures and changes of `run`. `flags` go into the suggested commands."""
    results = run.stored
    history = History(Store(session.store_path), config=session.config)
    by_build = defaultdict(list)
    for result in results:
        by_build[result.build].append(result)
    fresh = sum(not job.cached for job in run.results)
    inherited = sum(bool(result.inherited_from) for result in results)
    known = f"{len(results) - fresh - inherited:,} already known"
    if inherited:
        known += f", {inherited:,} inherited"
    out.print(f"\n{count(len(results), 'job')}: {fresh:,} run, {known}\n")
    _print_tally(by_build)
    among = {result.target for result in results}

    tested = [result for result in results if result.outcome != Outcome.UNTESTED]
    failures = [result for result in tested if result.outcome != Outcome.PASS]
    _print_failures(failures, len(by_build), history, among)
    last = list(by_build)[-1]
    passed = [result for result in by_build[last] if result.outcome == Outcome.PASS]
    _print_notes(passed, abbreviate(last), among)
    _print_warnings(passed, abbreviate(last), among)
    if len(by_build) == 1:
        untested = [result for result in results if result.outcome == Outcome.UNTESTED]
        if untested:
            out.print()
        print_reasons("Untested", untested, among)
    print_tokens(token_counts(history.store, results))
    with session.workspace() as workspace:
        _print_changes(by_build, history, _UNDECIDED if workspace.latency else _NOT_TIMED)

    example = max(failures or results, key=lambda result: gravity(result.outcome))
    which = [example.model, "--build", abbreviate(example.build), "--pipeline", example.pipeline]
    if len({result.target for result in results if result.build == example.build}) > 1:
        which += ["--target", example.target]
    out.print(f"\nOne job in full:    {command_line('show', *which, *flags)}")
    out.print(f"Open the dashboard: {command_line('dashboard', *flags)}")


def _print_changes(by_build: dict[str, list[Result]], history: History, to_confirm: str) -> None:
    """Print the diff of each two neighbouring builds. In a long range, skip the uneventful ones."""
    # A build with no result would hide the change between its neighbours.
    tested = []
    for label, results in by_build.items():
        if any(result.outcome != Outcome.UNTESTED for result in results):
            tested.append(label)
    builds = [history.builds[label] for label in tested]
    timings = timings_among(history.store, builds, confirmed=True)
    timed = {(timing.old_id, timing.new_id) for timing in timings}
    labels = tested if len(tested) > 1 else list(by_build)
    quiet = 0
    for old_label, new_label in pairwise(labels):
        before = by_build[old_label]
        after = by_build[new_label]
        identities = {result.identity for result in before}
        if not any(result.identity in identities for result in after):
            continue  # These are two compilers, which `scoreboard` compares.
        old = history.builds[old_label]
        new = history.builds[new_label]
        diff = diff_results(before, after)  # It asks the store nothing, so a long range is quick.
        is_eventful = diff.changes or diff.flaky or diff.untested or (old.id, new.id) in timed
        if is_eventful or len(tested) <= MOST_GROUPS:
            comparison = compare(history, old, new, sides=(before, after))
            out.print()
            print_diff(comparison, to_confirm, MOST_GROUPS)
            status = Exit.of(comparison.verdict)
            meaning = _MEANINGS[status]
            out.print(f"  On these jobs, `zoowatch diff` would exit with {status:d}: {meaning}.")
        else:
            quiet += 1
    if quiet:
        out.print(f"\nNothing changed in {count(quiet, 'other step')}.")


def _print_tally(by_build: dict[str, list[Result]]) -> None:
    """Print a row for each build. If one has several targets, there is a row for each of those."""
    has_several = any(len({job.target for job in jobs}) > 1 for jobs in by_build.values())
    tallies: dict[tuple[str, ...], Counter[Outcome]] = defaultdict(Counter)
    occurring = set()
    for build, results in by_build.items():
        for result in results:
            row = (build, result.target) if has_several else (build,)
            tallies[row][result.outcome] += 1
            occurring.add(result.outcome)
    columns = [outcome for outcome in Outcome if outcome in occurring]
    titles = ["build", "target"] if has_several else ["build"]
    tally_table = table(*titles, *columns, numeric=tuple(columns))
    for (build, *target), tally in tallies.items():
        cells = [abbreviate(build), *map(plain, target)]
        for outcome in columns:
            cells.append(f"{tally[outcome]:,}" if tally[outcome] else "·")
        tally_table.add_row(*cells)
    out.print(tally_table)


def _print_failures(failures: list[Result], builds: int, history: History, among: set[str]) -> None:
    """Print each of `failures` once, under the set of builds that have it."""
    by_signature = defaultdict(list)
    for result in failures:
        by_signature[result.case, signature_of(result)].append(result)
    by_builds = defaultdict(list)
    for alike in by_signature.values():
        labels = tuple(result.build for result in alike)
        by_builds[labels].append(alike[-1])

    def rank(labels: tuple[str, ...]) -> tuple[int, int]:
        gravest = max(gravity(result.outcome) for result in by_builds[labels])
        return -gravest, -len(labels)

    # With many builds, the changes between neighbours tell the rest.
    for labels in sorted(by_builds, key=rank)[:_MOST_SETS_OF_BUILDS]:
        if builds > 2 and len(labels) == builds:
            names = f"all {builds} builds"
        else:
            names = listing([abbreviate(label) for label in labels])
        out.print(plain(f"\nNot passing on {names}:"), style="bold")
        _print_groups(by_builds[labels], history.line_of(labels[-1]), among)
    rest = len(by_builds) - _MOST_SETS_OF_BUILDS
    if rest > 0:
        out.print(f"\nand failures on {count(rest, 'other set')} of builds, which --json lists")


def _print_groups(results: list[Result], line: Line, among: set[str]) -> None:
    failures = standing_failures(results, line)
    # However many others there are, the user hears of each model that only they can mend.
    invalid = [failure for failure in failures if failure.kind == Outcome.INVALID]
    others = [failure for failure in failures if failure.kind != Outcome.INVALID]
    for failure in others[:MOST_GROUPS] + invalid[:MOST_GROUPS]:
        first = failure.lead.failing
        where = place(first.pass_name, first.stage)
        text = f"{where} ({how_compiled(failure, among)}): {listing(failure.models_by_size)}"
        topic = f"{failure.subject.topic}: " if failure.subject.topic else ""
        out.print(Text.assemble("  ", plain(topic), outcome_text(first.outcome), plain(text)))
        if first.outcome == Outcome.INVALID:
            lines = (first.message or "").splitlines()[:2]
        else:
            lines = telling_lines(first)
        out.print(indented("\n".join(headline(line, 400) for line in lines)), style="dim")
    unlisted = sum(len(failure.members) for failure in others[MOST_GROUPS:] + invalid[MOST_GROUPS:])
    if unlisted:
        out.print(f"  and {count(unlisted, 'job')} with other signatures, which --json lists")


def _print_notes(passed: list[Result], build: str, among: set[str]) -> None:
    noted = [result for result in passed if result.message]
    if noted:
        out.print(f"\nPassing on {build}, with a note:", style="bold")
        print_reasons("GPU code not compiled", list(filter(is_uncompiled, noted)), among)
        others = [result for result in noted if not is_uncompiled(result)]
        print_reasons("Note", others, among, most=3)


def _print_warnings(passed: list[Result], build: str, among: set[str]) -> None:
    """Count the failed type checks. Those that a known-good model fails too are only named."""
    culprits: Counter[str] = Counter()
    usual = set()
    for result in passed:
        for fault in result.faults:
            where = f"{fault['pass_name'] or fault['stage']}{for_targets([result.target], among)}"
            if fault["usual"]:
                usual.add(where)
            else:
                culprits[where] += 1
    if culprits or usual:
        out.print(f"\nPassing on {build}, with a failed type check:", style="bold")
    for name, jobs in culprits.most_common(MOST_GROUPS):
        out.print(indented(f"Warning: after {name}, in {count(jobs, 'job')}", 2))
    if usual:
        text = f"As for a known-good model on this build: after {listing(sorted(usual))}"
        out.print(indented(text, 2), style="dim")
