"""Jobs as workers need them: each a request for the probe, and the files that it names."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from zoowatch.runners.builds.packages.pins import package_name
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.demands import Demand
from zoowatch.runners.cluster.jobs import JobRequest, untested
from zoowatch.runners.compilers.boards import board_of
from zoowatch.runners.host.file_sets import FileInSet
from zoowatch.runners.sweep.conversions import Conversion
from zoowatch.runners.sweep.flags import flags_for_probe
from zoowatch.runners.sweep.references import case_file, file_set_of
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.formats import FORMATS
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest, file_digest
from zoowatch.zoo.support.python_files import defines_tests, imported_packages
from zoowatch_probe.facts import Cause, Stage
from zoowatch_probe.formats.cases import has_dynamic_inputs, read_facts
from zoowatch_probe.protocol import (
    CaseFacts,
    FactoryCall,
    Metric,
    PipelineOptions,
    RunJob,
    Variation,
)

# What scripts and tests get beside a build that lacks it.
USUAL_IMPORTS = ("onnx", "onnxruntime", "pytest")
UNFITTING_DATA = "A data set does not fit the model. Mend it, or take it out of `data`:"


# What went wrong on our side: with a case by its model's id, and with a conversion by that and
# the format.
Failures = dict[object, Untestable]


def settled(job: Job, usable: UsableBuild, failures: Failures) -> Attempt | None:
    """Its result, where that needs no compiler. Its model has been prepared."""
    model, to = job.model, route(job.model, usable)
    if model.problem:
        return untested(job.key, model.problem)
    if to is None:
        message = f"This build has no {model.format} frontend."
        return Attempt(job.key, Outcome.SKIPPED, Stage.IMPORT, message=message)
    if failure := failures.get(model.id) or failures.get((model.id, to)):
        return untested(job.key, failure.message, failure.log)
    if model.settings.data and (mistake := facts_of(model).get("mistake")):
        message = f"{UNFITTING_DATA} {mistake}"
        return Attempt(job.key, Outcome.UNTESTED, message=message, cause=Cause.UNFITTING_DATA)
    if to == model.format:
        return None
    if reason := facts_of(model)["invalid"]:
        unreadable = not facts_of(model)["readable"]
        return Attempt(
            job.key, Outcome.INVALID, Stage.VALIDATE, message=reason, unreadable=unreadable
        )
    conversion = Conversion(model, to)
    if fault := conversion.fault:
        return Attempt(
            job.key, Outcome.SKIPPED, Stage.VALIDATE, message=fault, conversion=str(conversion)
        )
    return None


def job_request(job: Job, usable: UsableBuild, variation: Variation) -> JobRequest:
    """For a job that is not `settled`."""
    model, to = job.model, route(job.model, usable)
    assert to
    request = _job_request(job, None if to == model.format else Conversion(model, to), variation)
    if to != "script":  # A model may need the very package that is under test.
        others = (r for r in request.requires if package_name(r) != usable.compiler.package)
        return replace(request, requires=tuple(others))
    more = lacking_in(usable, _usual_imports_of(model))
    pattern = model.settings.fails_if_it_prints
    return replace(request, requires=(*request.requires, *more), pattern=pattern)


def demand_of(job: Job) -> Demand:
    """A tracker hands out its boards itself. A single server gets one job at a time."""
    server = job.board.server if job.board else None
    return _demand(tuple(job.demand.items()), tuple(job.target_labels.items()), server)


@cache
def _demand(
    resources: tuple[tuple[str, float], ...],
    labels: tuple[tuple[str, str], ...],
    server: str | None,
) -> Demand:
    """Many jobs share one."""
    return replace(Demand.of(dict(resources), dict(labels)), exclusive=server)


def lacking_in(build: UsableBuild, packages: Sequence[str]) -> tuple[str, ...]:
    return tuple(each for each in packages if each not in build.info.packages)


def _usual_imports_of(script: Model) -> Sequence[str]:
    if script.test is not None:
        return USUAL_IMPORTS
    imported = imported_packages(script.path)
    # tvm.testing imports pytest.
    if defines_tests(script.path) or b"tvm.testing" in script.path.read_bytes():
        imported.add("pytest")
    return [each for each in USUAL_IMPORTS if each in imported]


def facts_of(model: Model) -> CaseFacts:
    return read_facts(case_file(model))


def route(model: Model, usable: UsableBuild) -> str | None:
    """The format in which this build gets the model."""
    ways = (model.format, *FORMATS[model.format].converts_to)
    if model.checkpoint:  # Only the reference has that, so no build can call its builder.
        ways = ways[1:]
    return next((way for way in ways if way in ("script", *usable.info.formats)), None)


def _job_request(job: Job, conversion: Conversion | None, variation: Variation) -> JobRequest:
    model, pipeline = job.model, job.pipeline
    if conversion:
        path, beside, case = conversion.file, [], conversion.case
        content, requires = conversion.folder.name, FORMATS[conversion.format].requires
    else:
        path, beside = model.path, model.external
        case = case_file(model) if model.test is None else path  # A test's is never read.
        content, requires = model.id, model.requires
    # The tests of one file must find it in one place, as they share its collection.
    shared = content if model.test is None else digest(list(map(file_digest, [path, *beside])))
    sets = [
        file_set_of(shared, [path, *beside], model, model.test_folder),
        file_set_of(shared, [case]),
    ]
    steps = []
    for passes in (model.passes, pipeline.passes):
        sets += [file_set_of(passes.id, passes.sources, passes)] if passes.sources else []
        for step in passes.steps:
            file = FileInSet(sets[-1], step.file) if step.file else None
            steps.append(FactoryCall(function=step.function, module=step.module, file=file))
    metric = None
    if model.settings.metric:
        metric = Metric(
            function=model.settings.metric.rpartition(":")[2],
            file=None,
            threshold=model.settings.threshold or 0.0,
        )
    for step in model.metric.steps:
        assert metric and step.file
        sets.append(file_set_of(model.metric.id, model.metric.sources, model.metric))
        metric["file"] = FileInSet(sets[-1], step.file)
    for_probe = RunJob(
        model=FileInSet(sets[0], path),
        beside=[os.path.relpath(file, path.parent) for file in beside],
        format=conversion.format if conversion else model.format,
        function=None if conversion else model.function,
        case=FileInSet(sets[1], case),
        frozen=bool(conversion) and has_dynamic_inputs(facts_of(model)),  # It fixes all sizes.
        run=model.settings.run,
        rtol=model.settings.rtol,
        atol=model.settings.atol,
        target=job.compiler_target,
        board=board_of(job.target, job.board, job.timeout),
        pipeline=PipelineOptions(
            variant=pipeline.variant,
            steps=steps,
            flags=flags_for_probe(pipeline),
            composite=pipeline.composite,
            patterns=pipeline.patterns,
            opt_level=pipeline.opt_level,
            omit=variation.omit,
            disabled=variation.disabled,
        ),
        variation=variation,
        metric=metric,
        test=model.test,
        in_checkout=model.in_checkout,
        test_content=shared,
        test_folder=FileInSet(sets[0], model.test_folder) if model.test_folder else None,
    )
    converted = str(conversion) if conversion else None
    return JobRequest(
        job.key,
        for_probe,
        job.timeout,
        job.memory,
        sets,
        requires,
        converted,
        demand=demand_of(job),
    )
