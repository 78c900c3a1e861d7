"""Jobs as workers need them: each a request for the probe, and the files that it names."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runners.builds.resolved import UsableBuild
from runners.cluster.worker import JobRequest, untested
from runners.host.file_sets import FileInSet, FileSet
from runners.probe.cases import has_dynamic_inputs, is_whole, read_facts
from runners.probe.protocol import (
    CaseFacts,
    FactoryCall,
    Metric,
    PipelineOptions,
    RunJob,
    Variation,
)
from runners.sweep.conversions import Conversion, convert
from runners.sweep.references import case_file, prepare_cases
from runners.sweep.reporter import Reporter
from zoo.errors import Untestable
from zoo.hashing import digest, file_digest
from zoo.jobs import Job
from zoo.models.formats import FORMATS
from zoo.models.model import Model
from zoo.outcomes import Outcome
from zoo.python_files import defines_tests, imported_packages
from zoo.results import Attempt
from zoo.store.recorder import Recorder

# What scripts and tests get beside a build that lacks it.
USUAL_IMPORTS = ("onnx", "onnxruntime", "pytest")
UNFITTING_DATA = "A data set does not fit the model. Mend it, or take it out of `data`:"


class Preparer:
    """Makes what jobs need on this machine first: references, and conversions."""

    def __init__(self, recorder: Recorder, reporter: Reporter, workers: int) -> None:
        self._recorder = recorder
        self._reporter = reporter
        self._workers = workers
        self._failures: dict[object, Untestable] = {}
        self._recorded: set[str] = set()

    def prepare(self, jobs: Sequence[tuple[Job, UsableBuild]], record: bool = True) -> None:
        routes = [(job.model, route(job.model, usable)) for job, usable in jobs]
        routes = [(model, to) for model, to in routes if to and not model.problem]
        routes = [(model, to) for model, to in routes if model.test is None]  # It needs no case.
        models = {
            model.id: model
            for model, _ in routes
            if model.id not in self._recorded and model.id not in self._failures
        }
        if missing := [model for model in models.values() if not is_whole(case_file(model))]:
            with self._reporter.progress("References", len(missing)) as advance:
                self._failures.update(prepare_cases(missing, self._workers, advance))
        if record and (prepared := [m for m in models.values() if m.id not in self._failures]):
            self._recorder.add_models(
                (m, facts["operators"], facts["dtypes"]) for m in prepared if (facts := _facts(m))
            )
            self._recorded |= models.keys()

        wanted: dict[str, dict[str, Model]] = defaultdict(dict)
        for model, to in routes:
            failed = {model.id, (model.id, to)} & self._failures.keys()
            if (
                to
                and to != model.format
                and not failed
                and not Conversion(model, to).is_done
                and not (_facts(model)["invalid"] or _facts(model).get("mistake"))
            ):
                wanted[to][model.id] = model
        for to, group in wanted.items():
            with self._reporter.progress(f"Conversions to {to}", len(group)) as advance:
                failures = convert(list(group.values()), to, self._workers, advance)
            self._failures.update({(key, to): error for key, error in failures.items()})

    def job_request(
        self, job: Job, usable: UsableBuild, variation: Variation
    ) -> JobRequest | Attempt:
        """Or its result, where that is settled without the compiler."""
        model, to = job.model, route(job.model, usable)
        if model.problem:
            return untested(job.key, model.problem)
        if to is None:
            message = f"This build has no {model.format} frontend."
            return Attempt(job.key, Outcome.SKIPPED, "import", message=message)
        if failure := self._failures.get(model.id) or self._failures.get((model.id, to)):
            return untested(job.key, failure.message, failure.log)
        if model.settings.data and (mistake := _facts(model).get("mistake")):
            return untested(job.key, f"{UNFITTING_DATA} {mistake}")
        if to == model.format:
            request = _job_request(job, None, variation)
            if to != "script":
                return request
            more = lacking_in(usable, _usual_imports_of(model))
            pattern = model.settings.fails_if_it_prints
            return replace(request, requires=(*request.requires, *more), pattern=pattern)
        if reason := _facts(model)["invalid"]:
            unreadable = not _facts(model)["readable"]
            return Attempt(
                job.key, Outcome.INVALID, "validate", message=reason, unreadable=unreadable
            )
        conversion = Conversion(model, to)
        if fault := conversion.fault:
            return Attempt(
                job.key, Outcome.SKIPPED, "validate", message=fault, conversion=str(conversion)
            )
        return _job_request(job, conversion, variation)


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


def _facts(model: Model) -> CaseFacts:
    return read_facts(case_file(model))


def route(model: Model, usable: UsableBuild) -> str | None:
    """The format in which this build gets the model."""
    ways = (model.format, *FORMATS[model.format].converts_to)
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
    sets = [_file_set(shared, [path, *beside], model.test_folder), _file_set(shared, [case])]
    steps = []
    for passes in (model.passes, pipeline.passes):
        sets += [_file_set(passes.id, passes.sources)] if passes.sources else []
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
        sets.append(_file_set(model.metric.id, model.metric.sources))
        metric["file"] = FileInSet(sets[-1], step.file)
    for_probe = RunJob(
        model=FileInSet(sets[0], path),
        beside=[os.path.relpath(file, path.parent) for file in beside],
        format=conversion.format if conversion else model.format,
        function=None if conversion else model.function,
        case=FileInSet(sets[1], case),
        frozen=bool(conversion) and has_dynamic_inputs(_facts(model)),  # It fixes all sizes.
        run=model.settings.run,
        rtol=model.settings.rtol,
        atol=model.settings.atol,
        target=job.target,
        pipeline=PipelineOptions(
            variant=pipeline.variant,
            steps=steps,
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
        job.key, for_probe, job.timeout, job.memory, sets, requires, converted, demand=job.demand
    )


def _file_set(content: str, files: list[Path], top: Path | None = None) -> FileSet:
    root = Path(os.path.commonpath([top or files[0].parent, *(file.parent for file in files)]))
    # The names count too, as ids leave them out.
    return FileSet(digest(content, [str(f.relative_to(root)) for f in files]), root, tuple(files))
