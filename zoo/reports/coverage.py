"""The result of `coverage`: which operators and passes of a build the zoo exercises."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from zoowatch.zoo.analysis.coverage import FrontendCoverage, frontend_coverage
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.reports.documents import CommandResult, Exit, Problem
from zoowatch.zoo.store import coverage, queries
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Row, Scope


@dataclass(frozen=True)
class PassCoverage:
    changed: list[str]  # the passes that changed the IR of some job
    never_changed: list[str]
    unknown: list[str]  # They ran, and their results do not tell whether they changed anything.
    never_ran: list[str]


@dataclass(frozen=True)
class Partitioning:
    pipeline: str
    jobs: int
    share: float  # of the calls of operators that are inside composites
    offloaded: dict[str, int]  # calls by operator, the most first
    left_behind: dict[str, int]


@dataclass(frozen=True)
class CoverageResult(CommandResult):
    build: str
    jobs: int
    frontends: list[FrontendCoverage]
    passes: PassCoverage
    partitioning: list[Partitioning]


def coverage_of(
    store: Store,
    build: Build,
    scope: Scope,
    operators: Mapping[str, Sequence[str]],
    passes: Sequence[str],
    problems: list[Problem],
) -> CoverageResult:
    """Hold the results of `build` against the `operators` and `passes` that it says it has."""
    stored = latest(queries.results_of(store, [build], scope))
    results = [result for result in stored if not result.removed]
    by_pipeline = groupby(coverage.offloading(store, build, scope), lambda row: row["pipeline"])
    return CoverageResult(
        build=build.label,
        jobs=len(results),
        frontends=frontend_coverage(results, operators),
        passes=_pass_coverage(coverage.pass_activity(store, build, scope), passes),
        partitioning=[_partitioning(name, list(rows)) for name, rows in by_pipeline],
        exit_status=Exit.NO_VERDICT if problems else Exit.DONE,
        problems=problems,
    )


def _pass_coverage(activity: list[Row], passes: Sequence[str]) -> PassCoverage:
    ran = {short_name(row["name"]) for row in activity}
    never_ran = [name for name in passes if short_name(name) not in ran]
    covered = PassCoverage(changed=[], never_changed=[], unknown=[], never_ran=never_ran)
    for row in activity:
        if row["changed"] is None:
            covered.unknown.append(row["name"])
        elif row["changed"]:
            covered.changed.append(row["name"])
        else:
            covered.never_changed.append(row["name"])
    return covered


def _partitioning(pipeline: str, rows: list[Row]) -> Partitioning:
    inside: Counter[str] = Counter()
    outside: Counter[str] = Counter()
    for row in rows:
        inside.update(row["offloaded"])
        outside.update(row["left_behind"])
    return Partitioning(
        pipeline=pipeline,
        jobs=len(rows),
        share=inside.total() / max(inside.total() + outside.total(), 1),
        offloaded=dict(inside.most_common()),
        left_behind=dict(outside.most_common()),
    )
