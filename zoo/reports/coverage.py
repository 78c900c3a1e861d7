"""The result of `coverage`: which operators and passes of a build the zoo exercises."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from zoowatch.zoo.analysis.coverage import FrontendCoverage, frontend_coverage
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.history.lineage import Lineage
from zoowatch.zoo.history.progress import Progress
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.reports.documents import CommandResult, Exit, Problem
from zoowatch.zoo.store import coverage, queries
from zoowatch.zoo.store.rows import Row
from zoowatch.zoo.support.words import count
from zoowatch_probe.protocol import Inventory


@dataclass(frozen=True)
class PassCoverage:
    changed: list[str]  # the passes that changed the IR of some job
    never_changed: list[str]
    unknown: list[str]  # They ran, and their results do not tell whether they changed anything.
    never_ran: list[str]
    offered: int | None  # how many passes the build lists; without that, `never_ran` is not known
    unrecorded: int  # jobs whose pass runs the store lacks

    @property
    def summary(self) -> str:
        ran = len(self.changed) + len(self.never_changed) + len(self.unknown)
        return f"{ran:,} ran, and {len(self.changed):,} changed some IR"

    @property
    def groups(self) -> dict[str, list[str]]:
        """The passes that the zoo tests too little, under a title for each kind."""
        return {
            "Never ran": self.never_ran,
            "Never changed any IR": self.never_changed,
            "Not known to have changed any": self.unknown,
        }

    @property
    def caveats(self) -> list[str]:
        sentences = []
        if self.offered is None:
            sentences.append("Which passes never ran is not known, without the build's own list.")
        if self.unrecorded:
            sentences.append(
                f"The pass runs of {count(self.unrecorded, 'job')} were pruned or not imported, "
                "so more passes may have run, or changed IR."
            )
        return sentences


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
    progress: Progress
    has_inventory: bool = field(repr=False)  # whether the build has told what it offers

    @property
    def caveat(self) -> str | None:
        """Why these figures are not those of the whole zoo, if they are not."""
        if self.progress.is_whole:
            return None
        return f"{self.progress} The other jobs may reach what is listed here as never tried."


def coverage_of(
    history: Lineage, build: Build, inventory: Inventory | None, problems: list[Problem]
) -> CoverageResult:
    """Hold the results of `build` in the history's scope against its `inventory`, if known."""
    store, scope = history.store, history.scope
    stored = latest(queries.results_of(store, [build], scope))
    results = [result for result in stored if not result.removed]
    operators = dict(inventory.operators) if inventory else {}
    if scope.frontend:
        operators = {name: operators[name] for name in operators if name == scope.frontend}
    by_pipeline = groupby(coverage.offloading(store, build, scope), lambda row: row["pipeline"])
    return CoverageResult(
        build=build.label,
        jobs=len(results),
        frontends=frontend_coverage(results, operators),
        passes=_pass_coverage(history, build, inventory.passes if inventory else []),
        partitioning=[_partitioning(name, list(rows)) for name, rows in by_pipeline],
        progress=history.progress(build),
        has_inventory=inventory is not None,
        exit_status=Exit.NO_VERDICT if problems else Exit.DONE,
        problems=problems,
    )


def _pass_coverage(history: Lineage, build: Build, offered: list[str]) -> PassCoverage:
    activity = coverage.pass_activity(history.store, build, history.scope)
    ran = {short_name(row["name"]) for row in activity}
    covered = PassCoverage(
        changed=[],
        never_changed=[],
        unknown=[],
        never_ran=[name for name in offered if short_name(name) not in ran],
        offered=len(offered) or None,
        unrecorded=coverage.count_without_pass_runs(history.store, build, history.scope),
    )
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
