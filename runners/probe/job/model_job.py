"""The job of one model: takes it through one compiler, stage by stage."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from zoowatch_probe.adapter import Adapter, ModelFile, Reach, Skip
from zoowatch_probe.facts import Cause, Stage
from zoowatch_probe.formats.cases import DataSet, Value, read_facts, read_sets
from zoowatch_probe.formats.reader import Input, Unfed
from zoowatch_probe.formats.tflite_signatures import with_first_graph
from zoowatch_probe.gpu.checking import check_gpu_code
from zoowatch_probe.job.assertions import check_assertions
from zoowatch_probe.job.calls import Call, Caller
from zoowatch_probe.job.finished_run import FinishedRun
from zoowatch_probe.job.stages import reach_on, watched_stage
from zoowatch_probe.job.timing import time_calls
from zoowatch_probe.protocol import CaseFacts, Facts, InputSettings, RunJob
from zoowatch_probe.references.feeds import check_given, check_settings, make_inputs
from zoowatch_probe.server.threads import thread_count
from zoowatch_probe.trace import fingerprint_of


def run_model_job(adapter: Adapter, request: RunJob) -> str | None:
    """Do `request` with `adapter`. Returns a note on what a job that passed left undone."""
    trace = adapter.trace
    with trace.stage(Stage.VALIDATE):
        facts = read_facts(Path(request.case))
        reach = reach_on(adapter, request.board)
        check_pipeline(adapter, request)
        goal, why_no_further, lacks_device = _goal(reach, request, facts)
        trace.send(Facts(goal=goal, invalid=facts["invalid"]))
        if lacks_device and request.run:
            trace.send(Facts(outdated=True))
        if not facts["readable"]:
            return None
        if warning := facts.get("warning"):
            trace.notes.append(warning)
        model = model_file(request, facts)
    if request.frozen:
        trace.send(Facts(frozen=True))

    with watched_stage(adapter, Stage.IMPORT):
        imported = adapter.load(model)
        if request.hashes_import:
            _send_imported(adapter, imported)
    if request.only_imports:
        return None
    with watched_stage(adapter, Stage.TRANSFORM):
        transformed = adapter.transform(imported, request.pipeline)
    if goal == Stage.TRANSFORM:
        return f"Not compiled or run: {why_no_further}."

    with watched_stage(adapter, Stage.CODEGEN):
        compiled = adapter.compile(transformed, runnable=goal != Stage.CODEGEN)
        # Code that is run meets the device's own compiler. A scoreboard times the compiler alone.
        if goal == Stage.CODEGEN and not trace.is_timed_alone:
            check_gpu_code(trace, adapter.gpu_code())
    trace.send(Facts(threads=thread_count()))
    if not request.timing:
        _send_code(adapter)
    if goal == Stage.CODEGEN:
        return f"Not run: {why_no_further}."

    with watched_stage(adapter, Stage.RUN):
        names, data_sets = _feeds(adapter, request, facts, imported)
        caller = Caller(adapter, imported, compiled, names, is_on_board=bool(request.board))
        if request.timing:
            program = caller.bind(data_sets[0]["inputs"])
            samples = time_calls(program, trace, request.timing.ready_files)
            trace.send(Facts(latencies_ms=samples, threads=thread_count()))
            return None
        calls: list[Call] = []
        for data in data_sets:
            calls.append(caller.call(data["inputs"], is_timed=not calls))
        trace.send(Facts(latencies_ms=calls[0].latencies_ms))
    finished = FinishedRun(caller, request, facts, data_sets, calls)
    finished.send_summaries()
    finished.send_tokens()
    finished.send_checksums()
    if check_assertions(adapter) and goal == Stage.RUN:
        return None

    # With no reference, the build's own unoptimised run is still something to compare with.
    has_own_run = adapter.baseline_is_unoptimised and not facts["invalid"]
    if goal == Stage.RUN and not (has_own_run and reach.stage == Stage.COMPARE):
        return f"Not compared: {why_no_further}."
    with trace.stage(Stage.COMPARE):
        return finished.compare(has_reference=goal == Stage.COMPARE, why_not=why_no_further)


def compile_together(adapter_type: type[Adapter], jobs: list[RunJob]) -> None:
    """Let `adapter_type` prepare for those of `jobs` that will get as far as compiling."""
    models = []
    for job in jobs:
        facts = read_facts(Path(job.case))
        if facts["readable"] and not facts["invalid"]:
            models.append(model_file(job, facts))
    adapter_type.compile_together(models)


def check_pipeline(adapter: Adapter, request: RunJob) -> None:
    if request.pipeline["flags"] and not adapter.takes_flags:
        raise Skip("This compiler takes no `flags`.", cause=Cause.TAKES_NO_FLAGS)
    if not adapter.accepts(request.pipeline):
        reason = "This compiler has no such pipeline, and cannot apply one like it from the config."
        raise Skip(reason, cause=Cause.NO_SUCH_PIPELINE)


def _goal(reach: Reach, request: RunJob, facts: CaseFacts) -> Reach:
    """Return the job's last stage. The `request` or the case may cut the compiler's `reach`."""
    if reach.stage != Stage.COMPARE:
        return reach
    if not request.run or (request.timing and not request.timing.runs):
        return Reach(Stage.CODEGEN, "this model is set to be compiled only")
    if facts["uncompared"]:
        return Reach(Stage.RUN, facts["uncompared"])
    return reach


def model_file(request: RunJob, facts: CaseFacts) -> ModelFile:
    path = Path(request.model)
    if subgraph := facts.get("subgraph"):
        content = with_first_graph(path.read_bytes(), subgraph)
        path = Path.cwd() / "chosen.tflite"
        path.write_bytes(content)
    return ModelFile(
        format=request.format,
        path=path,
        shapes=facts["shapes"],
        function=request.function,
        inputs=tuple(Input(name, dtype, list(shape)) for name, dtype, shape in facts["signature"]),
        case=Path(request.case),
        entry=request.entry,
        decompose=request.decompose,
        reload=request.reload,
        keep_weights=request.keep_weights,
        may_share_code=request.may_share_code,
        checkpoint=Path(request.checkpoint) if request.checkpoint else None,
        dtype=request.dtype,
        trust=request.trust,
    )


def _send_imported(adapter: Adapter, imported: Any) -> None:
    """Send a hash of the `imported` model. A job without one is never inherited."""
    with adapter.trace.untimed(), suppress(Exception):
        if content := adapter.imported_ir(imported):
            adapter.trace.send(Facts(imported=fingerprint_of(content)))


def _send_code(adapter: Adapter) -> None:
    """Send a hash of the code that `adapter` generated. A job does not fail for want of one."""
    with suppress(Exception):
        if code := adapter.generated_code():
            adapter.trace.send(Facts(code=fingerprint_of(code)))


def _feeds(
    adapter: Adapter, request: RunJob, facts: CaseFacts, imported: Any
) -> tuple[list[str], list[DataSet]]:
    """Return the names of the model's inputs, and its data sets."""
    if facts["unfed"]:
        raise Skip(facts["unfed"])
    data_sets = read_sets(Path(request.case), adapter.takes_stand_ins)
    if not facts["recipe"]:
        return facts["names"], data_sets
    # The reference could not read the model, so only the compiler knows its inputs.
    specs = adapter.inputs_of(imported)
    first = data_sets[0]
    first["inputs"] = _made_up_inputs(specs, facts, facts["recipe"], first["inputs"])
    return [spec.name for spec in specs], data_sets


def _made_up_inputs(
    specs: list[Input], facts: CaseFacts, recipe: InputSettings, from_files: list[Value]
) -> list[Value]:
    """Make a value for each of `specs` by the `recipe`, unless it is among those `from_files`."""
    given = dict(zip(facts["names"], from_files))
    try:
        check_settings(specs, recipe)
        check_given(specs, given, expecting=not facts["uncompared"])
        return make_inputs(specs, given, recipe)
    except Unfed as error:
        raise Skip(str(error)) from error
