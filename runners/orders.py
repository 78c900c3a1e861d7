"""A job as a worker needs it: a request for the probe, and the files that it names."""

import os
from pathlib import Path

from runners.cluster.parcels import Packed, Parcel
from runners.cluster.worker import Order
from runners.references import case_file
from zoo.hashing import digest
from zoo.jobs import Job


def order_for(job: Job) -> Order:
    model, pipeline = job.model, job.pipeline
    files = _parcel(model.id, [model.path, *model.external])
    case = _parcel(model.id, [case_file(model)])
    parcels, steps = [files, case], []
    for passes in (model.passes, pipeline.passes):
        parcels += [_parcel(passes.id, passes.sources)] if passes.sources else []
        for step in passes.steps:
            steps.append(vars(step) | {"file": step.file and Packed(parcels[-1], step.file)})
    request = {
        "do": "script" if model.format == "script" else "job",
        "model": Packed(files, model.path),
        "beside": [str(file.relative_to(model.path.parent)) for file in model.external],
        "format": model.format,
        "function": model.function,
        "case": Packed(case, case_file(model)),
        "run": model.settings.run,
        "rtol": model.settings.rtol,
        "atol": model.settings.atol,
        "target": job.target,
        "pipeline": {
            "composite": pipeline.composite,
            "patterns": pipeline.patterns,
            "opt_level": pipeline.opt_level,
            "steps": steps,
        },
    }
    return Order(job.key, request, job.timeout, job.memory, parcels)


def _parcel(content: str, files: list[Path]) -> Parcel:
    root = Path(os.path.commonpath([file.parent for file in files]))
    # The names count too, as ids leave them out.
    return Parcel(digest(content, [str(f.relative_to(root)) for f in files]), root, tuple(files))
