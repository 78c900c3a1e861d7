"""The result of `scoreboard`: which builds run which models, and how fast."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from zoowatch.zoo.records.outcomes import COMPILING, WORKING, Outcome
from zoowatch.zoo.records.results import Attempt, Result
from zoowatch.zoo.reports.documents import CommandResult, with_pass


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
    def of(cls, result: Result, timed: Sequence[Attempt]) -> "ScoreboardJob":
        """Add the figures of the `timed` attempts to `result`. If one of them failed, show that."""
        job = cls(
            model=result.model,
            build=result.build,
            pipeline=result.pipeline,
            target=result.target,
            outcome=result.outcome,
            stage=result.stage,
            pass_name=result.pass_name,
            message=result.message,
            frozen=result.frozen,
            max_error=result.max_error,
            score=result.score,
        )
        if not timed:
            return job
        for attempt in timed:
            if attempt.outcome not in WORKING:
                stored = f"The stored result, on 1 thread, is {result.outcome}."
                return replace(
                    job,
                    outcome=attempt.outcome,
                    stage=attempt.stage,
                    pass_name=attempt.pass_name,
                    message=f"{stored} Now: {attempt.message}",
                    max_error=attempt.max_error,
                    score=attempt.score,
                )
        job = replace(
            job,
            compile_ms=statistics.median(_compile_ms(attempt) for attempt in timed),
            peak_memory=int(statistics.median(attempt.peak_memory or 0 for attempt in timed)),
        )
        runs = [attempt.latencies_ms[0] for attempt in timed if attempt.latencies_ms]
        if not runs:
            return job
        return replace(job, run_ms=statistics.median(runs), run_ms_range=(min(runs), max(runs)))


def _compile_ms(attempt: Attempt) -> float:
    """Return the wall time from the model's file to a model that runs, without any conversion."""
    return sum(stage["wall_ms"] or 0.0 for stage in attempt.stages if stage["name"] in COMPILING)


@dataclass(frozen=True)
class ScoreboardBuild:
    build: str
    jobs: int
    passing: int
    run_ratio: float | None  # to the fastest build: the geometric mean over `common` models
    untested: int  # of its `jobs`

    @property
    def tally(self) -> str:
        text = f"{self.passing:,} of {self.jobs:,}"
        if self.untested:
            text += f", {self.untested:,} untested"
        return text


@dataclass(frozen=True)
class ScoreboardResult(CommandResult):
    threads: int
    rounds: int
    hardware: str | None  # of the node that did the timing
    common: int  # how many models and pipelines every build with a ratio runs
    builds: list[ScoreboardBuild]
    results: list[ScoreboardJob]


class Scored(Protocol):
    """What the totals need of a job."""

    @property
    def model(self) -> str: ...
    @property
    def build(self) -> str: ...
    @property
    def pipeline(self) -> str: ...
    @property
    def outcome(self) -> str: ...
    @property
    def run_ms(self) -> float | None: ...


def totals_of(jobs: Iterable[Scored]) -> tuple[int, list[ScoreboardBuild]]:
    """Return how many models and pipelines all builds run, and each build's totals over `jobs`.

    Only those models are averaged, or a build would gain by failing slow ones. A build that runs
    no model at all is left out, so that the others still get their ratios.
    """
    jobs_by_build: dict[str, list[Scored]] = defaultdict(list)
    times: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    running = set()
    for job in jobs:
        jobs_by_build[job.build].append(job)
        if job.run_ms:  # With several targets, a build's best counts.
            row = times[job.model, job.pipeline]
            row[job.build] = min(job.run_ms, row.get(job.build, job.run_ms))
            running.add(job.build)
    common = [row for row in times.values() if row.keys() == running]
    means = {}
    if common:
        for build in running:
            means[build] = statistics.geometric_mean(row[build] for row in common)

    totals = []
    for build, its_jobs in jobs_by_build.items():
        passing = sum(job.outcome == Outcome.PASS for job in its_jobs)
        ratio = means[build] / min(means.values()) if build in means else None
        untested = sum(job.outcome == Outcome.UNTESTED for job in its_jobs)
        totals.append(ScoreboardBuild(build, len(its_jobs), passing, ratio, untested))
    return len(common), totals
