"""What every adapter must do, judged from its results on the conformance suite."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from zoowatch.runners.api.problems import problems_with
from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.models.suites import BUILT_IN
from zoowatch.zoo.records.outcomes import STAGES, Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import Spec, parse_spec
from zoowatch.zoo.reports.documents import Problem
from zoowatch.zoo.store.queries import Detail, detail_of
from zoowatch.zoo.support.words import first_line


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
    """Run the suite on `builds`, and return the checks by build. A broken build has no checks."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace = replace(workspace, store_path=Path(scratch, "store.duckdb"))
        specs = workspace.catalog.expand(builds)
        results, ran_on, problems = _run_twice(workspace, "conformance", specs)
        # These models need PyTorch, which is too large to install for any other compiler's sake.
        for_torch = [parse_spec(on.build.label) for on in ran_on.values() if _reads_only_torch(on)]
        if for_torch:
            torch_results, _, torch_problems = _run_twice(workspace, "conformance-torch", for_torch)
            results += torch_results
            problems += torch_problems
    checks: dict[str, list[Check]] = {}
    for label, build in ran_on.items():
        checks[label] = []
        if isinstance(build, UsableBuild):
            on_build = [(result, detail) for result, detail in results if result.build == label]
            checks[label] += _check_results(on_build, build.info.formats)
    return checks, problems


def _run_twice(
    workspace: Workspace, suite: str, specs: list[Spec]
) -> tuple[list[tuple[Result, Detail | None]], Mapping[str, ResolvedBuild], list[Problem]]:
    """Run the built-in `suite` twice on `specs`, so that attempts that disagree show as flaky."""
    plan = workspace.plan(JobSelection([BUILT_IN + suite]), specs)
    with workspace.sweeping() as sweeper:
        for _ in range(2):
            sweeper.run(plan.jobs, plan.builds, rerun=True)
    results = []
    for result in sweeper.results_for(plan.jobs):
        results.append((result, detail_of(sweeper.store, result.job)))
    builds = sweeper.executor.builds
    return results, builds, problems_with(plan.selection, builds.values())


def _reads_only_torch(build: ResolvedBuild) -> bool:
    if not isinstance(build, UsableBuild):
        return False
    formats = set(build.info.formats)
    return "torch" in formats and not formats & {"onnx", "tflite", "saved-model"}


def _check_results(
    results: list[tuple[Result, Detail | None]], formats: list[str]
) -> Iterator[Check]:
    """Check the `results` of one build, which reads `formats`, after two attempts at each model."""
    for result, detail in results:
        model = result.model
        purpose = model.partition("_")[0]
        seen = f"{result.outcome}: {first_line(result.message)}"
        if result.frontend not in formats:
            if result.frontend != "saved-model":  # Those may have been converted.
                rule = "a format that it does not read is skipped"
                yield Check(model, rule, result.outcome == Outcome.SKIPPED, seen)
            continue
        outcome, rule = _OUTCOMES[purpose]
        yield Check(model, rule, result.outcome == outcome, seen)
        if purpose == "right" and detail and result.outcome == Outcome.PASS:
            yield from _check_record(model, result, detail)
    if not any(result.frontend in formats for result, _ in results):
        yield Check(
            "", "it reads ONNX, TFLite, SavedModels or torch.export", False, ", ".join(formats)
        )


def _check_record(model: str, result: Result, detail: Detail) -> Iterator[Check]:
    stages = tuple(stage["name"] for stage in detail.attempt["stages"])
    passes = detail.passes
    verdicts = {run.verdict for run in passes}
    unfinished = [run.name for run in passes if run.wall_ms is None or run.wall_ms < 0]
    honest = bool(result.checkers) or verdicts <= {"unchecked"}
    yield Check(model, "every stage is run", stages == STAGES, ", ".join(stages))
    yield Check(model, "its runs are timed", bool(detail.attempt["latencies_ms"]), "no samples")
    yield Check(model, "every pass that it reports ends", not unfinished, ", ".join(unfinished))
    yield Check(model, "only a trusted checker gives verdicts", honest, ", ".join(sorted(verdicts)))
