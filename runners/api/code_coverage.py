"""`coverage --code`, which imports and lowers models to see which of a build's Python they run."""

from collections import Counter, defaultdict
from functools import cache

from zoowatch.runners.api.problems import problems_with
from zoowatch.runners.builds.resolved import usable
from zoowatch.runners.cluster.lowering import Lowered
from zoowatch.runners.sweep.lowering import functions_of, lower_jobs
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import DEATHS, Outcome
from zoowatch.zoo.records.specs import parse_single
from zoowatch.zoo.reports.code_coverage import CodeCoverageResult, ModelCoverage, areas_of
from zoowatch.zoo.reports.documents import Exit, Problem
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import count, listing


def code_coverage(
    workspace: Workspace, wanted: JobSelection, text: str, by_model: bool
) -> CodeCoverageResult:
    """Say which code of the build that the SPEC `text` names is run by the `wanted` jobs."""
    compiler = workspace.catalog.compiler(parse_single(text).compiler)
    if not compiler.adapter.manifest.code_areas:
        raise UserError(
            f"The adapter of {compiler.name} names no Python code to measure: its manifest has no "
            "`code_areas`. For operators and passes, use `coverage` without --code."
        )
    plan = workspace.plan(wanted, workspace.catalog.expand([text]))
    build = usable(workspace.prepared(plan.builds)[0])

    arcs: dict[str, set[tuple[int, int]]] = defaultdict(set)
    models = []
    untested = {}
    shared = cache(lambda lines: lines)  # Most models run the same lines of most files.

    def note(job: Job, lowered: Lowered) -> None:
        for file, steps in lowered.arcs.items():
            arcs[file].update((start, end) for start, end in steps)
        lines = {}
        if by_model:
            lines = {file: shared(run) for file, run in sorted(lowered.lines.items())}
        models.append(ModelCoverage(job.model.name, lowered.outcome, lines))
        if lowered.outcome == Outcome.UNTESTED:
            untested[job.model.name] = lowered.message

    lower_jobs(workspace.tasks, workspace.reporter, plan.jobs, build, note)
    areas = areas_of(functions_of(workspace.tasks, build, arcs))
    if not areas:
        raise UserError(f"{build.build.label} has no function in the adapter's `code_areas`.")

    problems = problems_with(plan.selection)
    if untested:
        names = sorted(untested)
        gap = f"{count(len(names), 'model')} could not be measured: {listing(names, 3)}."
        problems.append(Problem(f"{gap} {untested[names[0]]}"))
    has_gaps = untested or plan.selection.failures
    models.sort(key=lambda model: model.model)
    return CodeCoverageResult(
        build=build.build.label,
        models=len(models),
        outcomes=dict(Counter(model.outcome.value for model in models).most_common()),
        died=[model.model for model in models if model.outcome in DEATHS],
        areas=areas,
        by_model=models if by_model else None,
        exit_status=Exit.of("none" if has_gaps else "clean", bool(plan.selection.mistakes)),
        problems=problems,
    )
