"""What `coverage` gives."""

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
    changed: list[str]  # those that changed the IR of some job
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
    """`operators` and `passes` are those that the build says it has."""
    results = [r for r in latest(queries.results_of(store, [build], scope)) if not r.removed]
    activity = coverage.pass_activity(store, build, scope)
    ran = {short_name(row["name"]) for row in activity}
    by_pipeline = groupby(coverage.offloading(store, build, scope), lambda row: row["pipeline"])
    return CoverageResult(
        build.label,
        len(results),
        frontend_coverage(results, operators),
        PassCoverage(
            [row["name"] for row in activity if row["changed"]],
            [row["name"] for row in activity if row["changed"] == 0],
            [row["name"] for row in activity if row["changed"] is None],
            [name for name in passes if short_name(name) not in ran],
        ),
        [_partitioning(name, list(rows)) for name, rows in by_pipeline],
        exit_status=Exit.NO_VERDICT if problems else Exit.DONE,
        problems=problems,
    )


def _partitioning(pipeline: str, rows: list[Row]) -> Partitioning:
    inside, outside = Counter[str](), Counter[str]()
    for row in rows:
        inside.update(row["offloaded"])
        outside.update(row["left_behind"])
    share = inside.total() / max(inside.total() + outside.total(), 1)
    ordered = (dict(each.most_common()) for each in (inside, outside))
    return Partitioning(pipeline, len(rows), share, *ordered)
