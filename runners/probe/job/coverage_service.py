"""The service behind `coverage --code`, which imports and lowers models under coverage.py."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from zoowatch_probe.adapter import Adapter, Skip
from zoowatch_probe.facts import Stage
from zoowatch_probe.formats.cases import read_facts
from zoowatch_probe.job.code_areas import CodeAreas
from zoowatch_probe.job.endings import run_and_report
from zoowatch_probe.job.model_job import check_pipeline, model_file
from zoowatch_probe.job.service import adapter_named
from zoowatch_probe.job.stages import watched_stage
from zoowatch_probe.protocol import CodeListed, CodeRun, ListCode, Options, Request, RunJob
from zoowatch_probe.server.fork_server import Service
from zoowatch_probe.trace import Trace


def start(options: Options) -> Service:
    adapter_type = adapter_named(options.adapter)
    adapter_type.preload()
    areas = CodeAreas(adapter_type.module, adapter_type.code_areas)
    if options.warm_up:
        with areas.measuring("warm-up"):
            _lower_sample(adapter_type, options.warm_up)

    def handle(request: Request, trace: Trace) -> None:
        if isinstance(request, ListCode):
            trace.send(CodeListed(areas.functions(request.arcs)))
            return
        assert isinstance(request, RunJob)
        adapter = adapter_type(trace, request.target)
        trace.snapshots.render = lambda subject: ""  # Nobody reads the IR of a failure.
        with areas.measuring("model"):
            run_and_report(adapter, partial(_lower_model, adapter, request))
        trace.send(CodeRun(areas.arcs("model")))

    return Service(handle)


def _lower_sample(adapter_type: type[Adapter], target: str) -> None:
    """Lower the adapter's sample, so that no model pays for lazy imports and tables."""
    with Path(os.devnull).open("wb") as nowhere:
        adapter = adapter_type(Trace(nowhere.fileno()), target)
        if sample := adapter.sample():
            adapter.lower(sample[0])
        adapter.close()


def _lower_model(adapter: Adapter, request: RunJob) -> None:
    """Do the job `request` up to the point from which it would run none of the `code_areas`."""
    facts = read_facts(Path(request.case))
    if not facts["readable"]:
        raise Skip(facts["invalid"])
    reach = adapter.reach()
    check_pipeline(adapter, request)
    with watched_stage(adapter, Stage.IMPORT):
        imported = adapter.load(model_file(request, facts))
    with watched_stage(adapter, Stage.TRANSFORM):
        transformed = adapter.transform(imported, request.pipeline)
    if reach.stage != Stage.TRANSFORM:
        with watched_stage(adapter, Stage.CODEGEN):
            adapter.lower(transformed)
