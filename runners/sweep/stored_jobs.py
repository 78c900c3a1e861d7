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
    """What the user leaves open is all that has been run on either end, and the config's models."""
    return _completed(wanted, _stored_on(ends, store), config)


def _stored_on(specs: Sequence[Spec], store: Store) -> list[Result]:
    builds = [b for b in queries.stored_builds(store) if any(s.names(b.label) for s in specs)]
    return [each for each in latest(queries.results_of(store, builds)) if not each.removed]


def _completed(wanted: JobSelection, stored: list[Result], config: Config) -> JobSelection:
    declared = [name for name, settings in config.models.items() if settings.declares]
    origins = [argument_for(result.origin, config) for result in stored if result.origin]
    pipelines = {result.pipeline for result in stored} & {*config.pipeline_names}
    # A model may be named as the results name it.
    found_in = {r.model: r.origin for r in stored if r.origin and not r.origin.startswith("hf:")}

    def located(name: str) -> str:
        if name in (*declared, *config.suites) or Path(name).exists():
            return name
        if name in found_in:
            return f"{argument_for(found_in[name], config)}:{glob.escape(name)}"
        if built_in_suite(name):
            return name
        if not {":", "/"} & set(name) and (close := near_miss(name, found_in)):
            raise UserError(f"No model is called {name!r}. Did you mean {close!r}?")
        return name

    return replace(
        wanted,
        models=list(map(located, wanted.models)) or list(dict.fromkeys([*declared, *origins])),
        pipelines=wanted.pipelines or sorted(pipelines),
        targets=wanted.targets or sorted({result.target for result in stored}),
    )


def _stored_of(model: str, store: Store) -> list[Result]:
    """The results of a MODEL argument on any build, oldest build first."""
    builds = queries.stored_builds(store)
    order = {build.label: index for index, build in enumerate(builds)}
    names = {model, model.rpartition(":")[2], Path(model).stem}
    found = [r for name in names for r in queries.results_of(store, builds, Scope(model=name))]
    return sorted(latest(found), key=lambda result: order[result.build])


def likeliest_build(
    workspace: Workspace, model: str, pipeline: str | None, other_than: str | None = None
) -> str:
    """The latest on which a model failed, or else on which it ran."""
    left_out = workspace.catalog.expand([other_than] if other_than else [])
    own = [
        each
        for each in _stored_of(model, workspace.store)
        if pipeline in (None, each.pipeline)
        and not any(spec.names(each.build) for spec in left_out)
    ]
    failed = [each for each in own if RANK.get(each.outcome, 0)]
    label = (failed or own)[-1].build if own else DEFAULT_SPEC
    workspace.reporter.say(f"Using the build {abbreviate(label)}. To choose another, add --build.")
    return label


def one_job(
    workspace: Workspace,
    model: str,
    builds: Sequence[str],
    pipeline: str | None,
    target: str | None,
) -> tuple[Job, list[ResolvedBuild]]:
    """The job on the first build. What is left open is taken from a stored failure."""
    specs = workspace.catalog.expand([str(parse_single(text)) for text in builds])
    if len(specs) < len(builds):
        raise UserError(
            f"{builds[0]} and {builds[1]} are the same build. Name two different builds."
        )
    anywhere = _stored_of(model, workspace.store)
    stored = [*anywhere, *_stored_on(specs, workspace.store)]
    names = _completed(JobSelection([model]), stored, workspace.config).models
    own = [
        each
        for each in anywhere
        if any(spec.names(each.build) for spec in specs)
        and each.pipeline in workspace.config.pipeline_names
        and pipeline in (None, each.pipeline)
    ]
    for worst in sorted(own, key=lambda each: RANK.get(each.outcome, 0))[-1:]:
        if RANK.get(worst.outcome, 0):
            pipeline, target = worst.pipeline, target or worst.target
    plan = workspace.plan(
        JobSelection(names, [pipeline or "default"], list(filter(None, [target]))), specs
    )
    if len(plan.selection.models) > 1:
        found = listing([each.name for each in plan.selection.models])
        raise UserError(f"{model} is several models: {found}. Name one, as in {model}:NAME.")
    return plan.jobs[0], plan.builds
