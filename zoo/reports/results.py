"""What `run`, `show` and `reduce` give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zoowatch.zoo.analysis.verdicts.gpu_code import was_compiled
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.reports.documents import OPTIONAL, CommandResult, as_json, with_pass
from zoowatch.zoo.store.queries import Detail

_MEASURES = (
    "goal", "diagnostic", "log", "stages", "composites", "latencies_ms", "layers", "conversion",
    "max_error", "drift", "score", "peak_memory", "printed", "fallbacks", "unknown_types",
    "tokens",
)  # fmt: skip


@with_pass
@dataclass(frozen=True, slots=True)
class JobResult:
    model: str
    build: str
    pipeline: str
    target: str
    outcome: Outcome
    stage: str | None
    pass_name: str | None
    message: str | None
    inherited_from: str | None
    # From `run`: whether it was already known.
    cached: bool | None = field(default=None, metadata=OPTIONAL)
    # Whether a vendor's tool accepts its GPU code. A job that fails, or has none, leaves it out.
    gpu_code_compiled: bool | None = field(default=None, metadata=OPTIONAL)

    @classmethod
    def of(cls, result: Result, cached: bool | None = None) -> "JobResult":
        return cls(
            model=result.model,
            build=result.build,
            pipeline=result.pipeline,
            target=result.target,
            outcome=result.outcome,
            stage=result.stage,
            pass_name=result.pass_name,
            message=result.message,
            inherited_from=result.inherited_from,
            cached=cached,
            gpu_code_compiled=was_compiled(result),
        )


def job_results(results: Sequence[Result]) -> list[JobResult]:
    return [JobResult.of(result) for result in results]


def job_json(result: Result, detail: Detail | None) -> dict[str, object]:
    """Return all that `show` has of one job."""
    document: dict[str, object] = as_json(JobResult.of(result))
    if detail:
        document |= {name: detail.attempt[name] for name in _MEASURES}
        document["passes"] = [run._asdict() for run in detail.passes]
        document["attempts"] = detail.attempts
        document["faults"] = result.faults
    return document


@dataclass(frozen=True)
class RunResult(CommandResult):
    results: list[JobResult]
    stored: list[Result] = field(repr=False)


@dataclass(frozen=True)
class NodeCounts:
    before: int
    after: int


@dataclass(frozen=True)
class PassLists:
    before: list[str]
    after: list[str]


@with_pass
@dataclass(frozen=True)
class ReduceResult(CommandResult):
    model: str
    bad: str
    good: str | None
    kind: str
    pass_name: str | None
    message: str | None
    nodes: NodeCounts | None
    passes: PassLists
    tested: int
    finished: bool
    reproduces: bool
    notes: list[str]
    title: str = field(repr=False)
    out: Path | None = field(default=None, metadata=OPTIONAL)
