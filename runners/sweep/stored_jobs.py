"""Completes the jobs that a user names from what the store has seen."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.config import Config
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.arguments import argument_for
from zoowatch.zoo.models.full_names import built_in_hint, full_names
from zoowatch.zoo.models.suites import built_in_suite
from zoowatch.zoo.records.outcomes import RANK
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import DEFAULT_SPEC, Spec, abbreviate, parse_single
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.errors import UserError, near_miss
from zoowatch.zoo.support.words import listing


def with_stored_jobs(
    wanted: JobSelection, ends: Sequence[Spec], store: Store, config: Config
) -> JobSelection:
    """Fills what `wanted` leaves open with all that ran on the `ends`, and the config's models."""
    return _completed(wanted, _stored_on(ends, store), config)


def _stored_on(specs: Sequence[Spec], store: Store) -> list[Result]:
    builds = [build for build in queries.stored_builds(store) if _is_named(build.label, specs)]
    return [result for result in latest(queries.results_of(store, builds)) if not result.removed]


def _is_named(label: str, specs: Sequence[Spec]) -> bool:
    return any(spec.names(label) for spec in specs)


def _badness(result: Result) -> float:
    """Ranks `result` among failures, of which a fallback is the mildest. Any other gets 0."""
    return RANK.get(result.outcome, 0) or (0.5 if result.fallbacks else 0)


def _completed(wanted: JobSelection, stored: list[Result], config: Config) -> JobSelection:
    """Fills what `wanted` leaves open from `stored`, and locates the models that it names."""
    declared = [name for name, settings in config.models.items() if settings.declares]
    origins = [argument_for(result.origin, config) for result in stored if result.origin]
    pipelines = {result.pipeline for result in stored} & {*config.pipeline_names}
    # A model may be named as the results name it.
    found_in = {}
    for result in stored:
        if result.origin:
            found_in[result.model] = result.origin

    def located(name: str) -> str:
        if name in (*declared, *config.suites) or Path(name).exists():
            return name
        if name in found_in:
            return f"{argument_for(found_in[name], config)}:{glob.escape(name)}"
        if built_in_suite(name):
            return name
        if ":" in name or "/" in name:
            return name
        close = near_miss(name, found_in)
        if close and not full_names(name, config, {}, Path.cwd()):  # Else planning gives those.
            text = f"No model is called {name!r}. Did you mean {close!r}? {built_in_hint(name)}"
            raise UserError(text.strip())
        return name

    models = [located(name) for name in wanted.models]
    if not models:
        models = list(dict.fromkeys(declared + origins))

    stored_targets: dict[str, list[str]] = {}
    for model, target in sorted({(result.model, result.target) for result in stored}):
        stored_targets.setdefault(model, []).append(target)

    return replace(
        wanted,
        models=models,
        pipelines=wanted.pipelines or sorted(pipelines),
        stored_targets=stored_targets,
    )


def _stored_of(model: str, store: Store) -> list[Result]:
    """Returns the results of the argument `model` on any build, oldest build first."""
    builds = queries.stored_builds(store)
    order = {build.label: index for index, build in enumerate(builds)}
    names = {model, model.rpartition(":")[2], Path(model).stem}
    results = []
    for name in names:
        results += queries.results_of(store, builds, Scope(model=name))
    return sorted(latest(results), key=lambda result: order[result.build])


def likeliest_build(
    workspace: Workspace, model: str, pipeline: str | None, other_than: str | None = None
) -> str:
    """Names the latest build on which `model` failed, or else ran, `other_than` that one."""
    left_out = workspace.catalog.expand([other_than]) if other_than else []
    results = []
    for result in _stored_of(model, workspace.store):
        if pipeline in (None, result.pipeline) and not _is_named(result.build, left_out):
            results.append(result)
    failures = [result for result in results if RANK.get(result.outcome)]
    if failures:
        label = failures[-1].build
    elif results:
        label = results[-1].build
    else:
        label = DEFAULT_SPEC
    workspace.reporter.say(f"Using the build {abbreviate(label)}. To choose another, add --build.")
    return label


def different_builds(workspace: Workspace, builds: Sequence[str]) -> list[Spec]:
    specs = workspace.catalog.expand([str(parse_single(text)) for text in builds])
    if len(specs) < len(builds):
        raise UserError(
            f"{builds[0]} and {builds[1]} are the same build. Name two different builds."
        )
    return specs


def one_job(
    workspace: Workspace,
    model: str,
    builds: Sequence[str],
    pipeline: str | None,
    target: str | None,
) -> tuple[Job, list[ResolvedBuild]]:
    """Returns the job of `model` on the first of `builds`, and all of those builds.

    A `pipeline` or `target` that is left open is that of the model's worst stored failure.
    """
    specs = different_builds(workspace, builds)
    on_any_build = _stored_of(model, workspace.store)
    stored = on_any_build + _stored_on(specs, workspace.store)
    names = _completed(JobSelection([model]), stored, workspace.config).models
    failures = []
    for result in on_any_build:
        is_defined = result.pipeline in workspace.config.pipeline_names
        is_wanted = pipeline in (None, result.pipeline) and _is_named(result.build, specs)
        if is_defined and is_wanted and _badness(result):
            failures.append(result)
    if failures:
        worst = max(reversed(failures), key=_badness)  # of equal ones, the latest
        pipeline = worst.pipeline
        target = target or worst.target
    targets = [target] if target else []
    plan = workspace.plan(JobSelection(names, [pipeline or "default"], targets), specs)
    if len(plan.selection.models) > 1:
        several = listing([selected.name for selected in plan.selection.models])
        raise UserError(f"{model} is several models: {several}. Name one, as in {model}:NAME.")
    return plan.jobs[0], plan.builds
