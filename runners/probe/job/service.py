"""The service that runs jobs: one model through one compiler, stage by stage."""

from __future__ import annotations

import importlib
import os
import shlex
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Iterator

from zoowatch_probe.adapter import Adapter, Missing, ModelFile, Reach, Skip
from zoowatch_probe.factories import load_file
from zoowatch_probe.facts import Cause, Stage
from zoowatch_probe.formats.cases import Value, flatten, read_facts, read_sets
from zoowatch_probe.formats.reader import Input, Unfed
from zoowatch_probe.formats.tflite_signatures import with_first_graph
from zoowatch_probe.job.endings import run_and_report
from zoowatch_probe.job.finished_run import FinishedRun
from zoowatch_probe.job.memory import poisoned_memory
from zoowatch_probe.job.our_faults import ours
from zoowatch_probe.job.pytest_jobs import PytestJobs
from zoowatch_probe.job.scripts import copy_script, run_script, skips_before_running
from zoowatch_probe.job.timing import sample_calls, time_calls
from zoowatch_probe.job.wrong_passes import naming_the_failure
from zoowatch_probe.outputs.compare import Tolerance, compare_outputs
from zoowatch_probe.protocol import (
    Board,
    CaseFacts,
    CheckTarget,
    CollectTests,
    Describe,
    Described,
    Facts,
    InputSettings,
    Inventory,
    Options,
    Request,
    RunJob,
    SelfTest,
    TakeInventory,
)
from zoowatch_probe.references.feeds import GUESSES, check_given, check_settings, make_inputs
from zoowatch_probe.server.fork_server import Service
from zoowatch_probe.server.threads import thread_count
from zoowatch_probe.trace import Trace, fingerprint_of


def start(options: Options) -> Service:
    adapter_type = _adapter_type(options.adapter)
    adapter_type.preload()
    if options.warm_up:
        # The first compile pays for lazy imports and tables; here, all jobs share that cost.
        # It must not run anything: after a parallel kernel, forked children hang.
        with Path(os.devnull).open("wb") as nowhere:
            adapter = adapter_type(Trace(nowhere.fileno()), options.warm_up)
            if sample := adapter.sample():
                adapter.compile(sample[0], runnable=True)
            adapter.close()

    tests = PytestJobs(options.checkout)

    def handle(request: Request, trace: Trace) -> None:
        if isinstance(request, CollectTests):
            tests.list_tests(request, trace)
            return
        if isinstance(request, Describe):
            trace.send(Described(adapter_type.describe(), _libraries()))
            return
        if isinstance(request, TakeInventory):
            trace.send(Inventory(adapter_type.known_operators(), adapter_type.known_passes()))
            return
        assert isinstance(request, (CheckTarget, SelfTest, RunJob))
        if isinstance(request, RunJob):
            trace.snapshots.variation = request.variation
            if request.timing:
                trace.only_time(request.timing.core)
        adapter = adapter_type(trace, request.target)
        trace.snapshots.render = adapter.render
        if isinstance(request, RunJob) and request.test is not None:
            run_and_report(adapter, partial(tests.run, adapter, request))
        else:
            run_and_report(adapter, partial(_serve, adapter, request))

    return Service(handle, adapter_type.after_death, tests.group_of, tests.load)


def _serve(adapter: Adapter, request: CheckTarget | SelfTest | RunJob) -> str | None:
    if isinstance(request, RunJob):
        return (_script if request.format == "script" else _job)(adapter, request)
    return _self_test(adapter) if isinstance(request, SelfTest) else _reach(adapter, request).reason


def _reach(adapter: Adapter, request: CheckTarget | RunJob) -> Reach:
    if request.board:
        adapter.use_board(request.board)
    return adapter.reach()


def _adapter_type(name: str) -> type[Adapter]:
    file, _, class_name = name.rpartition(":")
    module, _, variant = name.partition("-")
    found: type[Adapter] = (
        getattr(load_file(Path(file)), class_name)
        if file
        else importlib.import_module(f"zoowatch_probe.adapters.{module}").pick(variant)
    )
    return found


@contextmanager
def _stage(adapter: Adapter, name: Stage) -> Iterator[None]:
    with adapter.trace.stage(name), adapter.watching():
        yield


def _libraries() -> list[str]:
    lines = Path("/proc/self/maps").read_text().splitlines()
    return sorted({line.split(maxsplit=5)[-1] for line in lines if ".so" in line})


def _self_test(adapter: Adapter) -> str | None:
    sample = adapter.sample()
    if sample is None:
        raise Skip("The adapter has no sample.")
    module, inputs, outputs = sample
    with _stage(adapter, Stage.CODEGEN):
        compiled = adapter.compile(module, runnable=True)
    with _stage(adapter, Stage.RUN):
        program = adapter.bind(compiled, inputs, ["x"])
        actual = flatten(program.read(program.call()))
    compare_outputs(actual, outputs, [Tolerance(1e-5, 1e-5)] * len(outputs))
    return None


def _script(adapter: Adapter, request: RunJob) -> str | None:
    with adapter.trace.stage(Stage.VALIDATE):
        facts = ours(read_facts, Path(request.case))
        adapter.trace.send(Facts(invalid=facts["invalid"]))
        if not facts["readable"]:
            return None
        script = ours(copy_script, Path(request.model), request.beside)
    if request.board:
        os.environ.update(_variables_of(request.board))
    with skips_before_running(adapter.trace), _stage(adapter, Stage.RUN):
        run_script(script)
    return None


def _variables_of(board: Board) -> dict[str, str]:
    """For repro.py, the only script with a board. It may be published, so it holds no address."""
    return {
        "BOARD_TRACKER" if board.is_tracker else "BOARD_SERVER": board.address,
        "BOARD_KEY": board.key,
        "CROSS_COMPILER": shlex.join(board.cross_compiler),
    }


def _job(adapter: Adapter, request: RunJob) -> str | None:
    """Returns a note on what a job that passed left undone."""
    trace = adapter.trace
    with trace.stage(Stage.VALIDATE):
        facts = ours(read_facts, Path(request.case))
        goal, note = _reach(adapter, request)
        if request.pipeline["flags"] and not adapter.takes_flags:
            raise Skip("This compiler takes no `flags`.", cause=Cause.TAKES_NO_FLAGS)
        if not adapter.accepts(request.pipeline):
            raise Skip("This compiler has no such pipeline.", cause=Cause.NO_SUCH_PIPELINE)
        timing = request.timing
        # With no reference, the build's own unoptimised run is still something to compare with.
        has_own_run = (
            goal == Stage.COMPARE and adapter.baseline_is_unoptimised and not facts["invalid"]
        )
        if goal == Stage.COMPARE and not (request.run and (not timing or timing.runs)):
            goal, note = Stage.CODEGEN, "this model is set to be compiled only"
        elif goal == Stage.COMPARE and facts["uncompared"]:
            goal, note = Stage.RUN, facts["uncompared"]
        trace.send(Facts(goal=goal, invalid=facts["invalid"]))
        if not facts["readable"]:
            return None
        trace.notes += filter(None, [facts.get("warning")])
        model = ours(_model_file, request, facts)
    if request.frozen:
        trace.send(Facts(frozen=True))
    with _stage(adapter, Stage.IMPORT):
        module = imported = adapter.load(model)
    with _stage(adapter, Stage.TRANSFORM):
        module = adapter.transform(module, request.pipeline)
    if goal == Stage.TRANSFORM:
        return f"Not compiled or run: {note}."
    with _stage(adapter, Stage.CODEGEN):
        compiled = adapter.compile(module, runnable=goal != Stage.CODEGEN)
    trace.send(Facts(threads=thread_count()))
    with suppress(Exception):
        code = None if timing else adapter.generated_code()
        trace.send(Facts(code=fingerprint_of(code) if code else None))
    if goal == Stage.CODEGEN:
        return f"Not run: {note}."
    with _stage(adapter, Stage.RUN):
        if facts["unfed"]:
            raise Skip(facts["unfed"])
        sets = ours(read_sets, Path(request.case))
        names = facts["names"]
        if facts["recipe"]:
            names, sets[0]["inputs"] = _made_up(
                adapter.inputs_of(imported), facts, facts["recipe"], sets[0]["inputs"]
            )
        programs = [adapter.bind(compiled, each["inputs"], names) for each in sets]
        if request.board and not all(each.measure for each in programs):
            raise Missing("The adapter took the board, but its `bind` would run on this machine.")
        if timing:
            samples = time_calls(programs[0], trace, timing.ready_files)
            trace.send(Facts(latencies_ms=samples, threads=thread_count()))
            return None
        outputs = []
        for program, each in zip(programs, sets):
            with naming_the_failure(adapter, imported, each["inputs"], names), poisoned_memory():
                outputs.append(program.read(program.call()))
        trace.send(Facts(latencies_ms=sample_calls(programs[0])))
    finished = FinishedRun(adapter, request, facts, imported, names, sets, outputs)
    ours(finished.send_summaries)
    if goal == Stage.RUN and not has_own_run:
        return f"Not compared: {note}."
    with trace.stage(Stage.COMPARE):
        return finished.compare(has_reference=goal == Stage.COMPARE, why_not=note)


def _model_file(request: RunJob, facts: CaseFacts) -> ModelFile:
    inputs = tuple(Input(name, dtype, list(shape)) for name, dtype, shape in facts["signature"])
    path, case = Path(request.model), Path(request.case)
    if subgraph := facts.get("subgraph"):
        content, path = with_first_graph(path.read_bytes(), subgraph), Path.cwd() / "chosen.tflite"
        path.write_bytes(content)
    return ModelFile(request.format, path, facts["shapes"], request.function, inputs, case)


def _made_up(
    specs: list[Input], facts: CaseFacts, recipe: InputSettings, files: list[Value]
) -> tuple[list[str], list[Value]]:
    """The inputs of a model that the reference could not read."""
    given = dict(zip(facts["names"], files))
    try:
        check_settings(specs, recipe)
        check_given(specs, given, expecting=not facts["uncompared"])
        values = make_inputs(specs, given, recipe, GUESSES[0], positive=False)
    except Unfed as error:
        raise Skip(str(error)) from error
    return [spec.name for spec in specs], values
