"""What every adapter must do, judged from its results on the conformance suite."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from runners.api.problems import problems_with
from runners.builds.resolved import UsableBuild, usable
from runners.sweep.plan import JobSelection
from runners.sweep.workspace import Workspace
from zoo.outcomes import STAGES, Outcome
from zoo.reports.documents import Problem
from zoo.results import Result
from zoo.store.queries import Detail, detail_of
from zoo.words import first_line


@dataclass(frozen=True)
class Check:
    model: str
    rule: str
    holds: bool
    seen: str


_OUTCOMES = {
    "right": (Outcome.PASS, "a right model passes"),
    "compiled": (Outcome.PASS, "a model can be compiled and not run"),
    "wrong": (Outcome.MISMATCH, "other outputs than expected are a mismatch"),
    "invalid": (Outcome.INVALID, "an invalid model is not the compiler's fault"),
    "truncated": (Outcome.INVALID, "a truncated file is invalid"),
    "unknown": (Outcome.UNSUPPORTED, "an unknown operator is unsupported"),
}


def conform(
    workspace: Workspace, builds: list[str]
) -> tuple[dict[str, list[Check]], list[Problem]]:
    """The checks by build. One that is broken has none."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace = replace(workspace, store_path=Path(scratch, "store.duckdb"))
        plan = workspace.plan(JobSelection(["conformance"]), workspace.catalog.expand(builds))
        with workspace.sweeping() as sweeper:
            for _ in range(2):  # Attempts that disagree would be flaky.
                sweeper.run(plan.jobs, plan.builds, rerun=True)
        checks, results = {}, sweeper.results_for(plan.jobs)
        for label, on in sweeper.executor.builds.items():
            own = {
                r.model: (r, detail_of(sweeper.store, r.job)) for r in results if r.build == label
            }
            is_usable = isinstance(on, UsableBuild)
            checks[label] = list(_check_results(own, usable(on).info.formats)) if is_usable else []
    return checks, problems_with(plan.selection, sweeper.executor.builds.values())


def _check_results(
    results: Mapping[str, tuple[Result, Detail | None]], formats: list[str]
) -> Iterator[Check]:
    """`results` are one build's, by model, after two attempts each."""
    for model, (result, detail) in results.items():
        purpose, seen = model.partition("_")[0], f"{result.outcome}: {first_line(result.message)}"
        if result.frontend not in formats:
            if result.frontend != "saved-model":  # Those may have been converted.
                rule = "a format that it does not read is skipped"
                yield Check(model, rule, result.outcome == Outcome.SKIPPED, seen)
            continue
        outcome, rule = _OUTCOMES[purpose]
        yield Check(model, rule, result.outcome == outcome, seen)
        if purpose == "right" and detail and result.outcome == Outcome.PASS:
            yield from _check_record(model, result, detail)
    if not any(result.frontend in formats for result, _ in results.values()):
        yield Check("", "it reads ONNX, TFLite or SavedModels", False, ", ".join(formats))


def _check_record(model: str, result: Result, detail: Detail) -> Iterator[Check]:
    stages, passes = tuple(stage["name"] for stage in detail.attempt["stages"]), detail.passes
    verdicts = {run.verdict for run in passes}
    unfinished = [run.name for run in passes if run.wall_ms is None or run.wall_ms < 0]
    honest = bool(result.checkers) or verdicts <= {"unchecked"}
    yield Check(model, "every stage is run", stages == STAGES, ", ".join(stages))
    yield Check(model, "its runs are timed", bool(detail.attempt["latencies_ms"]), "no samples")
    yield Check(model, "every pass that it reports ends", not unfinished, ", ".join(unfinished))
    yield Check(model, "only a trusted checker gives verdicts", honest, ", ".join(sorted(verdicts)))
