"""Jobs as workers need them: each a request for the probe, and the files that it names."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from zoowatch.runners.builds.checkout_files import FileInCheckout
from zoowatch.runners.builds.packages.pins import package_name
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.demands import Demand
from zoowatch.runners.cluster.jobs import JobRequest, untested
from zoowatch.runners.compilers.boards import board_of
from zoowatch.runners.host.file_sets import FileInFlag, FileInSet, FileSet
from zoowatch.runners.sweep.code_files import lent_file, own_file, sets_of
from zoowatch.runners.sweep.conversions import Conversion
from zoowatch.runners.sweep.references import case_file, file_set_of, given_file_set
from zoowatch.zoo.config.pipelines import Passes, Pipeline
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.formats import FORMATS
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.records.manifests import Manifest, gpu_tools
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest, file_digest
from zoowatch.zoo.support.python_files import defines_tests, imported_packages
from zoowatch_probe.facts import Cause, Phase, Stage
from zoowatch_probe.formats.cases import read_facts
from zoowatch_probe.protocol import (
    CaseFacts,
    FactoryCall,
    File,
    Metric,
    PipelineOptions,
    RunJob,
    Variation,
)

# What scripts and tests get beside a build that lacks it.
USUAL_IMPORTS = ("onnx", "onnxruntime", "pytest")
UNFITTING_DATA = "A data set does not fit the model. Mend it, or take it out of `data`:"


# What went wrong on our side: with a case by its `case_id`, and with a conversion by that and
# the format.
Failures = dict[object, Untestable]


def settled(job: Job, usable: UsableBuild, failures: Failures) -> Attempt | None:
    """Returns the attempt of `job`, if that is clear without running the compiler of `usable`.

    The job's model must have been prepared, and `failures` has what went wrong with that.
    """
    model = job.model
    to = route(model, usable)
    if model.problem:
        return untested(job.key, model.problem)
    if to is None:
        message = f"This build has no {model.format} frontend."
        return Attempt(job.key, Outcome.SKIPPED, Stage.IMPORT, message=message)
    failure = failures.get(model.case_id) or failures.get((model.case_id, to))
    if failure:
        return untested(job.key, failure.message, failure.log)
    if model.settings.data and (mistake := facts_of(model).get("mistake")):
        message = f"{UNFITTING_DATA} {mistake}"
        return Attempt(job.key, Outcome.UNTESTED, message=message, cause=Cause.UNFITTING_DATA)
    if model.format == "pretrained" and (reason := facts_of(model)["unfed"]):
        if model.settings.signature != Phase.DECODE:  # Only the config can leave it unfed.
            return untested(job.key, reason)
        return Attempt(job.key, Outcome.SKIPPED, Stage.VALIDATE, message=reason)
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
    """Returns the request that runs `job` on `usable`. The job must not be `settled`."""
    model = job.model
    to = route(model, usable)
    assert to
    conversion = None if to == model.format else Conversion(model, to)
    request = _job_request(job, usable, conversion, variation)
    if to == "script":
        requires = (*request.requires, *lacking_in(usable, _usual_imports_of(model)))
        return replace(request, requires=requires, pattern=model.settings.fails_if_it_prints)
    # A model may need the very package that is under test.
    under_test = usable.compiler.package
    requires = tuple(text for text in request.requires if package_name(text) != under_test)
    requires += usable.compiler.adapter.manifest.packages_for(to)
    return replace(request, requires=requires)


def demand_of(job: Job) -> Demand:
    """Returns what `job` needs of the cluster.

    A tracker hands out its boards itself. A single server gets one job at a time.
    """
    server = job.board.server if job.board else None
    return _demand(tuple(job.demand.items()), tuple(job.target_labels.items()), server)


@cache
def _demand(
    resources: tuple[tuple[str, float], ...],
    labels: tuple[tuple[str, str], ...],
    server: str | None,
) -> Demand:
    """Is cached so that the many jobs with equal needs share one object."""
    return replace(Demand.of(dict(resources), dict(labels)), exclusive=server)


def lacking_in(build: UsableBuild, packages: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in packages if name not in build.info.packages)


def _usual_imports_of(script: Model) -> Sequence[str]:
    if script.test is not None or script.in_checkout:
        return USUAL_IMPORTS
    imported = imported_packages(script.path)
    # tvm.testing imports pytest.
    if defines_tests(script.path) or b"tvm.testing" in script.path.read_bytes():
        imported.add("pytest")
    return [name for name in USUAL_IMPORTS if name in imported]


def facts_of(model: Model) -> CaseFacts:
    return read_facts(case_file(model))


def route(model: Model, usable: UsableBuild) -> str | None:
    """Returns the format in which `usable` gets `model`, or None if it reads none that would do."""
    for name in (model.format, *FORMATS[model.format].converts_to):
        if name == "script" or name in usable.info.formats:
            return name
    return None


def _job_request(
    job: Job, usable: UsableBuild, conversion: Conversion | None, variation: Variation
) -> JobRequest:
    model, pipeline = job.model, job.pipeline
    if conversion:
        path = conversion.file
        beside = conversion.external
        case = conversion.case
        content = conversion.folder.name
        requires = FORMATS[conversion.format].requires
    else:
        path = model.file
        beside = model.external
        case = case_file(model) if model.test is None else path  # A test's is never read.
        content = model.case_id
        # The job of a file that did not load must find what the listing of its tests found.
        requires = () if model.test == "" else model.requires
    if model.test is not None:
        # The tests of one file must find it in one place, as they share its collection.
        content = digest([file_digest(file) for file in [path, *beside]], model.folder_state)
    model_files = file_set_of(content, [path, *beside], model, model.test_folder)
    case_files = file_set_of(content, [case])
    file_sets = [model_files, case_files]
    model_file: File = FileInSet(model_files, path)
    checkpoint: File | None = None
    if model.checkpoint and model.function and not conversion:
        file_sets.append(given_file_set(model))
        checkpoint = FileInSet(file_sets[-1], model.checkpoint)
    test_folder: File | None = None
    if model.test_folder:
        test_folder = FileInSet(model_files, model.test_folder)
    if in_checkout := _script_in_checkout(model, usable, content):
        file_sets += sets_of(in_checkout)
        model_file = in_checkout
        test_folder = replace(in_checkout, path=".")
        if model.test_folder:  # It lies as many folders above the file as in the working tree.
            depth = len(path.relative_to(model.test_folder).parts)
            test_folder = replace(in_checkout, path=str(Path(in_checkout.path).parents[depth - 1]))
    steps = _factory_calls(model.passes, usable, file_sets)
    steps += _factory_calls(pipeline.passes, usable, file_sets)
    metric = _metric(model, usable, file_sets)
    for_probe = RunJob(
        model=model_file,
        beside=[os.path.relpath(file, path.parent) for file in beside],
        format=conversion.format if conversion else model.format,
        function=None if conversion else model.function,
        case=FileInSet(case_files, case),
        frozen=bool(conversion and conversion.has_fixed_sizes),
        run=model.settings.run,
        rtol=model.settings.rtol,
        atol=model.settings.atol,
        target=job.compiler_target,
        board=board_of(job.target, job.board, job.timeout),
        pipeline=PipelineOptions(
            variant=pipeline.variant,
            steps=steps,
            flags=_flags(pipeline, usable),
            composite=pipeline.composite,
            patterns=pipeline.patterns,
            opt_level=pipeline.opt_level,
            omit=variation.omit,
            disabled=variation.disabled,
        ),
        variation=variation,
        metric=metric,
        entry=None if conversion or model.is_repository else model.settings.signature,
        decompose=model.settings.decompose,
        reload=model.settings.reload,
        keep_weights=model.settings.keep_weights,
        checkpoint=checkpoint,
        dtype=model.settings.dtype,
        trust=model.settings.trust,
        hashes_import=bool(job.build.backend),
        test=model.test,
        test_content=content,
        test_folder=test_folder,
    )
    adapter = usable.compiler.adapter
    is_for_gpu = model.settings.gpu and job.target != adapter.default_target
    imports = adapter.manifest.gpu_imports if is_for_gpu else ()
    if for_probe.format == "pretrained":
        imports = (*imports, "zoowatch_probe.pretrained.modules")
    return JobRequest(
        key=job.key,
        for_probe=for_probe,
        timeout=job.timeout,
        memory=job.memory,
        file_sets=file_sets,
        requires=requires,
        imports=imports,
        gpu_tools=_gpu_tools(job, adapter.manifest),
        conversion=str(conversion) if conversion else None,
        demand=demand_of(job),
        may_batch=model.settings.batch,
        is_listed=usable.build.label in model.listed_on,
    )


def _gpu_tools(job: Job, manifest: Manifest) -> tuple[str, ...]:
    """Returns the tools for `job`'s probe. A GPU model's usual targets have one probe for all."""
    if not job.model.settings.gpu or job.target not in manifest.gpu_targets:
        return job.gpu_tools
    pins: list[str] = []
    for target in manifest.gpu_targets:
        pins += gpu_tools(manifest, target)
    return tuple(dict.fromkeys(pins))


def _script_in_checkout(model: Model, usable: UsableBuild, content: str) -> FileInCheckout | None:
    """Returns the file of `model`, if it is a script or a test that runs in a checkout."""
    if model.in_checkout:
        return own_file(usable, model.in_checkout)
    if model.format != "script" or usable.commit_source is None:
        return None
    if model.test is None and not model.external:  # It runs on a copy, and needs nothing more.
        return None
    return lent_file(
        usable,
        model.path,
        replacing=[model.path],
        needs=model.external,
        content=content,
        owner=model,
    )


def _flags(pipeline: Pipeline, build: UsableBuild) -> list[Any]:
    """Returns the flags of `pipeline`. The files that they name travel with its passes' sources."""
    passes = pipeline.passes
    flags: list[Any] = []
    for flag in pipeline.flags:
        name, _, _ = flag.partition("=")
        if flag in pipeline.flags_in_checkout:
            flags.append(own_file(build, pipeline.flags_in_checkout[flag], prefix=f"{name}="))
        elif flag in pipeline.flag_files:
            sources = file_set_of(passes.id, passes.sources, passes)
            flags.append(FileInFlag(sources, pipeline.flag_files[flag], name))
        else:
            flags.append(flag)
    return flags


def _factory_calls(
    passes: Passes, usable: UsableBuild, file_sets: list[FileSet]
) -> list[FactoryCall]:
    """Returns the calls that make `passes` in a probe, and adds their sources to `file_sets`."""
    if passes.sources:
        sources = file_set_of(passes.id, passes.sources, passes)
        file_sets.append(sources)
    loose = [step.file for step in passes.steps if step.file and not step.in_checkout]
    calls = []
    for step in passes.steps:
        file: File | None = None
        if step.in_checkout:
            file = own_file(usable, step.in_checkout)
        elif step.file:
            lent = lent_file(
                usable,
                step.file,
                replacing=loose,
                needs=passes.sources,
                content=digest(passes.id, passes.folder_states),
                owner=passes,
            )
            if lent:
                file_sets += sets_of(lent)
            file = lent or FileInSet(sources, step.file)
        calls.append(FactoryCall(function=step.function, module=step.module, file=file))
    return calls


def _metric(model: Model, usable: UsableBuild, file_sets: list[FileSet]) -> Metric | None:
    """Returns the metric of `model`, if it has one, and adds its sources to `file_sets`."""
    if not model.settings.metric:
        return None
    # A built-in metric has no call, and the user's has one.
    calls = _factory_calls(model.metric, usable, file_sets)
    return Metric(
        function=model.settings.metric.rpartition(":")[2],
        file=calls[0]["file"] if calls else None,
        threshold=model.settings.threshold or 0.0,
    )
