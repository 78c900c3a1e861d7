"""Jobs as workers need them: each a request for the probe, and the files that it names."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from runners.builds.ready import Ready
from runners.cluster.parcels import Packed, Parcel
from runners.cluster.worker import Order, untested
from runners.conversions import Conversion, convert
from runners.references import case_file, prepare_cases
from runners.reporter import Reporter
from zoo.errors import Untestable
from zoo.hashing import digest
from zoo.jobs import Job
from zoo.models.formats import FORMATS
from zoo.models.model import Model
from zoo.outcomes import Outcome
from zoo.results import Attempt
from zoo.store.recorder import Recorder


class Preparer:
    """Makes what jobs need on this machine first: references, and conversions."""

    def __init__(self, recorder: Recorder, reporter: Reporter, workers: int) -> None:
        self._recorder = recorder
        self._reporter = reporter
        self._workers = workers
        self._failures: dict[object, Untestable] = {}
        self._recorded: set[str] = set()

    def prepare(self, jobs: Sequence[tuple[Job, Ready]], record: bool = True) -> None:
        """What a commit can read is known only once it is built, so call this again then."""
        routes = [(job.model, route(job.model, ready)) for job, ready in jobs if ready.findings]
        routes = [(model, to) for model, to in routes if to and not model.problem]
        models = {
            model.id: model
            for model, _ in routes
            if model.id not in self._recorded and model.id not in self._failures
        }
        if missing := [model for model in models.values() if not case_file(model).exists()]:
            with self._reporter.progress("References", len(missing)) as advance:
                self._failures.update(prepare_cases(missing, self._workers, advance))
        if record and (prepared := [m for m in models.values() if m.id not in self._failures]):
            self._recorder.add_models([(model, _facts(model)) for model in prepared])
            self._recorded |= models.keys()

        wanted: dict[str, dict[str, Model]] = defaultdict(dict)
        for model, to in routes:
            failed = {model.id, (model.id, to)} & self._failures.keys()
            if (
                to
                and to != model.format
                and not failed
                and not Conversion(model, to).is_done
                and not _facts(model)["invalid"]
            ):
                wanted[to][model.id] = model
        for to, group in wanted.items():
            with self._reporter.progress(f"Conversions to {to}", len(group)) as advance:
                failures = convert(list(group.values()), to, self._workers, advance)
            self._failures.update({(key, to): error for key, error in failures.items()})

    def order_for(self, job: Job, ready: Ready) -> Order | Attempt:
        """Or its result, where that is settled without the compiler."""
        model, to = job.model, route(job.model, ready)
        if model.problem:
            return untested(job.key, model.problem)
        if to is None:
            message = f"This build has no {model.format} frontend."
            return Attempt(job.key, Outcome.SKIPPED, "import", message=message)
        if failure := self._failures.get(model.id) or self._failures.get((model.id, to)):
            return untested(job.key, failure.message, failure.log)
        if to == model.format:
            return _order(job, None)
        if reason := _facts(model)["invalid"]:
            unreadable = not _facts(model)["readable"]
            return Attempt(
                job.key, Outcome.INVALID, "validate", message=str(reason), unreadable=unreadable
            )
        conversion = Conversion(model, to)
        if fault := conversion.fault:
            return Attempt(
                job.key, Outcome.SKIPPED, "validate", message=fault, conversion=str(conversion)
            )
        return _order(job, conversion)


def _facts(model: Model) -> dict[str, object]:
    from runners.probe.cases import read_facts  # It imports NumPy.

    return read_facts(case_file(model))


def _has_dynamic_inputs(model: Model) -> bool:
    from runners.probe.cases import has_dynamic_inputs

    return has_dynamic_inputs(_facts(model))


def route(model: Model, ready: Ready) -> str | None:
    """The format in which this build gets the model."""
    assert ready.findings
    ways = (model.format, *FORMATS[model.format].converts_to)
    return next((way for way in ways if way in ("script", *ready.findings.formats)), None)


def _order(job: Job, conversion: Conversion | None) -> Order:
    model, pipeline = job.model, job.pipeline
    if conversion:
        path, beside, case = conversion.file, [], conversion.case
        content, requires = conversion.folder.name, FORMATS[conversion.format].requires
    else:
        path, beside, case = model.path, model.external, case_file(model)
        content, requires = model.id, model.requires
    parcels, steps = [_parcel(content, [path, *beside]), _parcel(content, [case])], []
    for passes in (model.passes, pipeline.passes):
        parcels += [_parcel(passes.id, passes.sources)] if passes.sources else []
        for step in passes.steps:
            steps.append(vars(step) | {"file": step.file and Packed(parcels[-1], step.file)})
    request = {
        "do": "script" if model.format == "script" else "job",
        "model": Packed(parcels[0], path),
        "beside": [str(file.relative_to(path.parent)) for file in beside],
        "format": conversion.format if conversion else model.format,
        "function": None if conversion else model.function,
        "case": Packed(parcels[1], case),
        "frozen": bool(conversion) and _has_dynamic_inputs(model),  # A conversion fixes all sizes.
        "run": model.settings.run,
        "rtol": model.settings.rtol,
        "atol": model.settings.atol,
        "target": job.target,
        "pipeline": {
            "composite": pipeline.composite,
            "patterns": pipeline.patterns,
            "opt_level": pipeline.opt_level,
            "variant": pipeline.variant,
            "steps": steps,
        },
    }
    converted = str(conversion) if conversion else None
    return Order(
        job.key, request, job.timeout, job.memory, parcels, requires, converted, demand=job.demand
    )


def _parcel(content: str, files: list[Path]) -> Parcel:
    root = Path(os.path.commonpath([file.parent for file in files]))
    # The names count too, as ids leave them out.
    return Parcel(digest(content, [str(f.relative_to(root)) for f in files]), root, tuple(files))
