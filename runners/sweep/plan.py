"""Turns the models, builds, pipelines and targets that the user named into jobs."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.examine import launch_of
from zoowatch.runners.builds.resolved import PlannedBuild, ResolvedBuild, UsableBuild
from zoowatch.runners.cluster.opening import available_cpus
from zoowatch.runners.cluster.stream import TaskStream
from zoowatch.runners.compilers.boards import board_of
from zoowatch.runners.host.supervisor import Probe
from zoowatch.runners.sweep import suite_generation
from zoowatch.runners.sweep.own_code import OwnCode, tracked_but_from_disk, tracked_only_by_head
from zoowatch.runners.sweep.pytest_collection import collect_tests
from zoowatch.runners.sweep.pytest_listing import Lister
from zoowatch.runners.sweep.reporter import Reporter
from zoowatch.zoo.config import Config, ModelSettings, TargetSettings, WatchSettings
from zoowatch.zoo.config.pipelines import Pipeline, find_pipeline, nothing_is_own
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.model import Model, Source, identify
from zoowatch.zoo.models.pytest_suites import Place
from zoowatch.zoo.models.selection import Selection, select_models
from zoowatch.zoo.records.manifests import Manifest, gpu_tools, nightly_suites
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.records.specs import Spec, parse_single
from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.python_files import folder_state
from zoowatch.zoo.support.words import listing
from zoowatch_probe.protocol import CheckTarget, JobEnded

_PLAIN_TARGET = TargetSettings()


@dataclass(frozen=True)
class JobSelection:
    """The jobs that are wanted, in the user's words. An empty list means the default."""

    models: Sequence[str] = ()
    pipelines: Sequence[str] = ()
    targets: Sequence[str] = ()
    tags: Sequence[str] = ()
    # If there are no `targets`, these go before each model's default. They are by its name.
    stored_targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    cases: Collection[Case] = ()  # If there are any, only these jobs are made.
    findings: Path | None = None  # a folder of models that join the others
    pattern: str | None = None  # Only scripts are run, and they fail if they print this.
    is_watched: bool = False  # by a gate or a round, which judge the commits as they are

    def as_watched(self, watch: WatchSettings) -> "JobSelection":
        """Returns a copy in which what was left open is as in `watch`."""
        return replace(
            self,
            models=self.models or watch.models,
            pipelines=self.pipelines or watch.pipelines,
            targets=self.targets or watch.targets,
            is_watched=True,
        )


@dataclass(frozen=True)
class Plan:
    builds: list[ResolvedBuild]
    jobs: list[Job]
    selection: Selection
    deleted: list[Job] = field(default_factory=list)  # on the base, tests that were since deleted
    # In a gate or a round, the head's files that both builds take from the disk.
    from_disk: list[str] = field(default_factory=list)
    models_without_a_base: set[str] = field(default_factory=set)  # Only the head tracks them.


def make_plan(
    wanted: JobSelection,
    specs: Sequence[Spec],
    catalog: Catalog,
    config: Config,
    reporter: Reporter,
    tasks: TaskStream,
    stored: Mapping[str, str],
    lister: Lister,
    base: ResolvedBuild | None = None,
    renewed: Callable[[Sequence[ResolvedBuild]], list[ResolvedBuild]] = list,
) -> Plan:
    """Finds the `wanted` models and the builds of `specs`, and returns the jobs that join them.

    `stored` has the file that each model's name in the store meant last. The tests of `base`,
    with which the builds are to be compared, are wanted too. The builds pass through `renewed`
    before any is built.
    """
    bases = [base] if base else []
    ends = [parse_single(resolved.build.label) for resolved in bases]
    own_code = OwnCode.of([*ends, *specs], catalog, is_exploring=not wanted.is_watched)
    own_path = own_code.path_of if own_code else nothing_is_own
    names = dict.fromkeys(wanted.pipelines or ["default"])
    pipelines = [find_pipeline(name, config, own_path) for name in names]
    pool = ThreadPoolExecutor(available_cpus())

    @cache
    def resolving() -> list[Future[ResolvedBuild]]:
        return [pool.submit(catalog.resolve, spec) for spec in specs]

    def start_resolving() -> None:
        """Builds mostly wait for the network, so they go on while the suites are made."""
        tasks.connect()  # First, as Ray's start changes this process's environment for a moment.
        resolving()

    @cache
    def resolved_builds() -> list[ResolvedBuild]:
        return renewed([future.result() for future in resolving()])

    unlisted: list[Untestable] = []

    def collect(place: Place, test: str) -> list[Source]:
        sources, failures = collect_tests(
            place, test, [*bases, *resolved_builds()], own_code, lister
        )
        unlisted.extend(failures)
        return sources

    try:
        generate = partial(suite_generation.generate, tasks, reporter.say, before=start_resolving)
        selection = select_models(
            wanted.models,
            config,
            generate,
            tags=wanted.tags,
            stored=stored,
            findings=wanted.findings,
            collect=collect,
            own_path=own_path,
            nightly=_nightly_suites(specs, catalog),
            say=reporter.say,
            names={model for model, _, _ in wanted.cases},
        )
        selection.failures += unlisted
        if wanted.pattern:
            selection.models = _following(wanted.pattern, selection.models)
        if not selection.models:
            if selection.failures:
                raise selection.failures[0]
            raise UserError("\n".join(selection.mistakes))
        _check_size(len(selection.models), len(specs), len(pipelines), len(wanted.targets) or 1)
        for note in selection.notes:
            reporter.say(note)
        for mistake in selection.mistakes:
            reporter.say(f"Going on without: {mistake}")
        # Two SPECs may spell one release differently.
        by_label = {resolved.build.label: resolved for resolved in resolved_builds()}
        builds = list(by_label.values())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    for target in wanted.targets:
        _check_target(target, builds, config)
    jobs = []
    for resolved in builds:
        jobs += jobs_on(resolved, selection.models, pipelines, wanted, config)
    if own_code and any(job.uses_checkout for job in jobs) and own_code.uncommitted:
        reporter.say(
            "Commits run their own files, without the uncommitted edits to "
            f"{listing(own_code.uncommitted)}."
        )
    deleted = []
    if base:
        models = [model for model in selection.models if model.is_deleted]
        deleted = jobs_on(base, models, pipelines, wanted, config)
    from_disk = []
    without_a_base = set()
    if base and wanted.is_watched and (head := OwnCode.of(specs, catalog, is_exploring=False)):
        from_disk = tracked_but_from_disk(jobs, head, base.build.commit)
        without_a_base = tracked_only_by_head(selection.models, head, base.build.commit)
    return Plan(builds, jobs, selection, deleted, from_disk, without_a_base)


def _nightly_suites(specs: Sequence[Spec], catalog: Catalog) -> list[str]:
    """Returns the built-in suites that the compiler of any of `specs` reads."""
    names: list[str] = []
    for compiler in dict.fromkeys(spec.compiler for spec in specs):
        names += nightly_suites(catalog.compiler(compiler).adapter.manifest)
    return list(dict.fromkeys(names))


def _following(pattern: str, models: Sequence[Model]) -> list[Model]:
    """Returns the scripts among `models`, set to fail if they print `pattern`.

    They get names of their own, as they are other jobs than the scripts' usual ones.
    """
    failing_on_pattern = ModelSettings(fails_if_it_prints=pattern)
    scripts = []
    for model in models:
        if model.format == "script":
            name = f"{model.name} /{pattern}/"
            settings = model.settings.overlaid_with(failing_on_pattern)
            scripts.append(identify(replace(model, name=name, settings=settings)))
    if models and not scripts:
        raise UserError("--pattern is for what a script prints, and no MODEL is a script.")
    return scripts


def jobs_on(
    resolved: ResolvedBuild,
    models: Sequence[Model],
    pipelines: Sequence[Pipeline],
    wanted: JobSelection,
    config: Config,
) -> list[Job]:
    """Returns a job on `resolved` for each of `models` and `pipelines`, and each `wanted` target.

    A script chooses its own passes and target, so it has one job. Those come last.
    """
    adapter = resolved.compiler.adapter

    @cache
    def path_states() -> tuple[str, ...]:
        entries = resolved.compiler.env_in(None).get("PYTHONPATH", "").split(os.pathsep)
        return tuple(folder_state(Path(entry)) for entry in entries if entry)

    def job(model: Model, pipeline: Pipeline, target: str) -> Job:
        steps = [*model.passes.steps, *pipeline.passes.steps]
        settings = config.targets.get(target, _PLAIN_TARGET)
        board = None if model.format == "script" else config.board(target)
        return Job(
            model=model,
            build=resolved.build,
            pipeline=pipeline,
            target=target,
            limits=config.limits,
            adapter=adapter.id,
            target_needs=settings.resources,
            target_labels=settings.labels,
            board=board,
            gpu_tools=gpu_tools(adapter.manifest, board.target if board else target),
            path_states=path_states() if any(step.module for step in steps) else (),
        )

    default_pipeline = find_pipeline("default", config)
    model_jobs, script_jobs = [], []
    for model in models:
        if resolved.build.label in model.deleted_on:
            continue
        if model.format == "script":
            script_jobs.append(job(model, default_pipeline, adapter.default_target))
            continue
        targets = wanted.targets or wanted.stored_targets.get(model.name)
        for pipeline in pipelines:
            for target in dict.fromkeys(targets or _default_targets(model, adapter.manifest)):
                if not wanted.cases or (model.name, pipeline.name, target) in wanted.cases:
                    model_jobs.append(job(model, pipeline, target))
    return model_jobs + script_jobs


def _default_targets(model: Model, manifest: Manifest) -> Sequence[str]:
    """Returns the targets of `model`, if none is named. Only the CPU is sure to check values."""
    cpu = manifest.targets[:1]
    if not (model.settings.gpu and manifest.gpu_targets):
        return cpu
    if model.settings.run:
        return (*cpu, *manifest.gpu_targets)
    return manifest.gpu_targets


def _check_size(*factors: int) -> None:
    if math.prod(factors) > limits.JOBS:
        product = " × ".join(f"{factor:,}" for factor in factors)
        raise UserError(
            f"Models × builds × pipelines × targets is {product}, which is too many: "
            f"one command takes {limits.JOBS:,} jobs. Use --every, or run the builds in parts."
        )


def _check_target(target: str, builds: list[ResolvedBuild], config: Config) -> None:
    """Refuses a `target` that all `builds` lack, as a typo. One that some lack is skipped there."""
    board = config.board(target)
    compiler_target = board.target if board else target
    request = CheckTarget(compiler_target, board_of(target, board, config.limits.timeout))
    refusal = None
    for resolved in builds:
        if target == resolved.compiler.adapter.default_target:
            return
        if isinstance(resolved, PlannedBuild):  # It is not built for this alone.
            return
        if isinstance(resolved, UsableBuild):
            launch = launch_of(resolved.compiler, resolved.source.realize(), warm_up=False)
            with Probe(launch) as probe:
                answer = probe.answer(request, JobEnded)
            if answer.outcome != "skipped":
                return
            refusal = answer.message
    if refusal:
        raise UserError(refusal)
