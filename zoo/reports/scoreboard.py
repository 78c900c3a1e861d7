"""What `scoreboard` gives: which builds run which models, and how fast."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, Result
from zoowatch.zoo.reports.documents import CommandResult, Exit, with_pass
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Scope

_COMPILING = ("import", "transform", "codegen")


@with_pass
@dataclass(frozen=True)
class ScoreboardJob:
    """The times and the memory are medians over the rounds, and None unless the job works."""

    model: str
    build: str
    pipeline: str
    target: str
    outcome: Outcome
    stage: str | None
    pass_name: str | None
    message: str | None
    frozen: bool
    max_error: float | None
    score: float | None
    compile_ms: float | None = None
    run_ms: float | None = None
    run_ms_range: tuple[float, float] | None = None
    peak_memory: int | None = None

    @classmethod
    def of(cls, r: Result, timed: Sequence[Attempt]) -> "ScoreboardJob":
        names, ending = (r.model, r.build, r.pipeline, r.target), (r.stage, r.pass_name, r.message)
        job = cls(*names, r.outcome, *ending, r.frozen, r.max_error, r.score)
        for each in timed:
            if each.outcome not in (Outcome.PASS, Outcome.DEGRADED):
                return replace(
                    job,
                    outcome=each.outcome,
                    stage=each.stage,
                    pass_name=each.pass_name,
                    message=f"The stored result, on 1 thread, is {r.outcome}. Now: {each.message}",
                    max_error=each.max_error,
                    score=each.score,
                )
        if not timed:
            return job
        runs = [each.latencies_ms[0] for each in timed if each.latencies_ms]
        return replace(
            job,
            compile_ms=statistics.median(
                sum(s["wall_ms"] or 0.0 for s in each.stages if s["name"] in _COMPILING)
                for each in timed
            ),
            run_ms=statistics.median(runs) if runs else None,
            run_ms_range=(min(runs), max(runs)) if runs else None,
            peak_memory=int(statistics.median(each.peak_memory or 0 for each in timed)),
        )


@dataclass(frozen=True)
class ScoreboardBuild:
    build: str
    jobs: int
    passing: int
    run_ratio: float | None  # to the fastest build: the geometric mean over `common` models


@dataclass(frozen=True)
class ScoreboardResult(CommandResult):
    threads: int
    rounds: int
    hardware: str | None  # of the node that did the timing
    common: int  # how many models and pipelines every build with a ratio runs
    builds: list[ScoreboardBuild]
    results: list[ScoreboardJob]


def stored_scoreboard(store: Store, builds: Sequence[Build], scope: Scope) -> ScoreboardResult:
    """From the one sample that a sweep takes. Only the commonest hardware's figures are given."""
    results = [
        each for each in latest(queries.results_of(store, builds, scope)) if not each.removed
    ]
    figures = {row.pop("job"): row for row in trends.first_figures(store, builds, scope)}
    kinds = Counter(row["hardware"] for row in figures.values() if row["hardware"])
    hardware = max(kinds, key=kinds.__getitem__, default=None)
    alike = {job: row for job, row in figures.items() if row.pop("hardware") == hardware}
    places = {build.label: place for place, build in enumerate(builds)}
    results.sort(key=lambda each: (places[each.build], each.case))
    timed = alike if hardware else {}
    jobs = [replace(ScoreboardJob.of(each, ()), **timed.get(each.job, {})) for each in results]
    return ScoreboardResult(
        1, 1, hardware, *totals_of(jobs), jobs, exit_status=Exit.DONE, problems=[]
    )


def totals_of(jobs: Sequence[ScoreboardJob]) -> tuple[int, list[ScoreboardBuild]]:
    """Only models that all builds run are averaged, or a build would gain by failing slow ones.

    A build that runs no model at all is left out, so that the others still get their ratios.
    """
    by_build: dict[str, list[ScoreboardJob]] = defaultdict(list)
    times: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for job in jobs:
        by_build[job.build].append(job)
        if job.run_ms:  # With several targets, a build's best counts.
            row = times[job.model, job.pipeline]
            row[job.build] = min(job.run_ms, row.get(job.build, job.run_ms))
    running = {build for row in times.values() for build in row}
    common = [row for row in times.values() if row.keys() == running]
    means = {b: statistics.geometric_mean(row[b] for row in common) for b in running if common}
    return len(common), [
        ScoreboardBuild(
            build,
            len(own),
            sum(job.outcome == Outcome.PASS for job in own),
            means[build] / min(means.values()) if build in means else None,
        )
        for build, own in by_build.items()
    ]
