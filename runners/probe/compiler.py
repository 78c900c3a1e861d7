"""The service that runs jobs: one model through one compiler, stage by stage."""

from __future__ import annotations

import ctypes
import hashlib
import importlib
import os
import time
import traceback
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

from .adapter import Adapter, Missing, ModelFile, Program, Skip
from .cases import Value, flatten, read_facts, read_sets
from .checking import KERNEL_FAULT, OutputCheck, note_on
from .compare import Mismatch, Tolerance, compare_outputs
from .factories import load_file
from .references.feeds import GUESSES, check_given, check_settings, make_inputs
from .references.reader import Input, Unfed
from .scripts import copy_script, run_script
from .server import Service
from .timing import thread_count, time_beside_other
from .trace import Trace

MOST_SAMPLES = 10
SAMPLING_SECONDS = 0.2
LONGEST_MESSAGE = 2_000
LONGEST_DIAGNOSTIC = 20_000
_M_PERTURB = -6


def start(options: dict[str, Any]) -> Service:
    adapter_type = _adapter_type(options["adapter"])
    adapter_type.preload()
    if options["warm_up"]:
        # The first compile pays for lazy imports and tables; here, all jobs share that cost.
        # It must not run anything: after a parallel kernel, forked children hang.
        with Path(os.devnull).open("wb") as nowhere:
            adapter = adapter_type(Trace(nowhere.fileno()), options["target"])
            if sample := adapter.sample():
                adapter.compile(sample[0], runnable=True)
            adapter.close()

    def handle(request: dict[str, Any], trace: Trace) -> None:
        if request["do"] == "describe":
            trace.emit("end", **adapter_type.describe(), libraries=_libraries())
            return
        if "timing" in request:
            trace.share_core(request["timing"]["core"])
        adapter = adapter_type(trace, request["target"])
        trace.snapshots.render = adapter.render
        trace.snapshots.wanted = request.get("ir", [])
        trace.snapshots.briefly = request.get("briefly", False)
        trace.snapshots.stop_after = request.get("stop_after")
        action = {"reach": _reach, "self-test": _self_test, "job": _job, "script": _script}[
            request["do"]
        ]
        _report(adapter, lambda: action(adapter, request))

    return Service(handle, adapter_type.after_death)


def _adapter_type(name: str) -> type[Adapter]:
    """One of ours, with its variant after a dash; or a user's, as FILE:CLASS."""
    file, _, class_name = name.rpartition(":")
    module, _, variant = name.partition("-")
    found: type[Adapter] = (
        getattr(load_file(Path(file)), class_name)
        if file
        else importlib.import_module(f"{__package__}.adapters.{module}").pick(variant)
    )
    return found


@contextmanager
def _stage(adapter: Adapter, name: str) -> Iterator[None]:
    with adapter.trace.stage(name), adapter.watching():
        yield


def _libraries() -> list[str]:
    lines = Path("/proc/self/maps").read_text().splitlines()
    return sorted({line.split(maxsplit=5)[-1] for line in lines if ".so" in line})


def _report(adapter: Adapter, action: Callable[[], str | None]) -> None:
    end = adapter.trace.emit
    try:
        try:
            note = action()
        except BaseException as error:
            adapter.trace.unwind_to(error)
            raise
    except Skip as skip:
        end("end", outcome="skipped", message=str(skip))
    except Missing as missing:
        end("end", outcome="untested", message=str(missing))
    except Mismatch as mismatch:
        end(
            "end",
            outcome="mismatch",
            message=str(mismatch),
            max_error=mismatch.error,
            diagnostic=_shorten(traceback.format_exc()) if mismatch.__cause__ else None,
        )
        adapter.trace.snapshots.print_kept(failed=True)
    except _Ours as ours:
        raise ours.args[0] from None
    except BaseException as error:
        outcome, message = adapter.explain(error)
        end(
            "end",
            outcome=outcome,
            message=message[:LONGEST_MESSAGE],
            diagnostic=_shorten(traceback.format_exc()),
        )
        adapter.trace.snapshots.print_kept(failed=outcome != "skipped")
    else:
        notes = filter(None, [note, *adapter.trace.notes])
        end("end", outcome="pass", message=" ".join(notes) or None)
        adapter.trace.snapshots.print_kept(failed=False)


class _Ours(Exception):
    """Carries a fault of our own past the handler that blames the compiler."""


def _ours(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Mismatch:
        raise
    except Exception as error:
        raise _Ours(error) from None


def _shorten(text: str) -> str:
    half = LONGEST_DIAGNOSTIC // 2
    return text if len(text) <= LONGEST_DIAGNOSTIC else f"{text[:half]}\n[cut]\n{text[-half:]}"


def _reach(adapter: Adapter, request: dict[str, Any]) -> str | None:
    return adapter.reach().reason


def _self_test(adapter: Adapter, request: dict[str, Any]) -> str | None:
    sample = adapter.sample()
    if sample is None:
        raise Skip("The adapter has no sample.")
    module, inputs, outputs = sample
    with _stage(adapter, "codegen"):
        compiled = adapter.compile(module, runnable=True)
    with _stage(adapter, "run"):
        program = adapter.bind(compiled, inputs, ["x"])
        actual = flatten(program.read(program.call()))
    compare_outputs(actual, outputs, [Tolerance(1e-5, 1e-5)] * len(outputs))
    return None


def _script(adapter: Adapter, request: dict[str, Any]) -> str | None:
    with adapter.trace.stage("validate"):
        facts = _ours(read_facts, Path(request["case"]))
        adapter.trace.emit("facts", invalid=facts["invalid"])
        if not facts["readable"]:
            return None
        script = _ours(copy_script, Path(request["model"]), request["beside"])
    with _stage(adapter, "run"):
        run_script(script)
    return None


def _job(adapter: Adapter, request: dict[str, Any]) -> str | None:
    """Returns a note on what a job that passed left undone."""
    trace = adapter.trace
    with trace.stage("validate"):
        facts = _ours(read_facts, Path(request["case"]))
        goal, note = adapter.reach()
        if not adapter.accepts(request["pipeline"]):
            raise Skip("This compiler has no such pipeline.")
        timing = request.get("timing")
        # With no reference, the build's own unoptimised run is still something to compare with.
        has_own_run = goal == "compare" and adapter.baseline_is_unoptimised and not facts["invalid"]
        if goal == "compare" and not (request["run"] and (not timing or timing["runs"])):
            goal, note = "codegen", "this model is set to be compiled only"
        elif goal == "compare" and facts["uncompared"]:
            goal, note = "run", facts["uncompared"]
        trace.emit("facts", goal=goal, invalid=facts["invalid"])
        if not facts["readable"]:
            return None
    if request.get("frozen"):
        trace.emit("facts", frozen=True)
    with _stage(adapter, "import"):
        module = imported = adapter.load(_model_file(request, facts))
    dissection = {name: request.get(name, []) for name in ("omit", "disabled")}
    with _stage(adapter, "transform"):
        module = adapter.transform(module, {**request["pipeline"], **dissection})
    if goal == "transform":
        return f"Not compiled or run: {note}."
    with _stage(adapter, "codegen"):
        compiled = adapter.compile(module, runnable=goal != "codegen")
    trace.emit("facts", threads=thread_count())
    with suppress(Exception):
        code = None if timing else adapter.generated_code()
        trace.emit("facts", code=code and hashlib.sha256(code).hexdigest()[:16])
    if goal == "codegen":
        return f"Not run: {note}."
    with _stage(adapter, "run"):
        if facts["unfed"]:
            raise Skip(facts["unfed"])
        sets = _ours(read_sets, Path(request["case"]))
        names = facts["names"]
        if facts["recipe"]:
            names, sets[0]["inputs"] = _made_up(
                adapter.inputs_of(imported), facts, sets[0]["inputs"]
            )
        programs = [adapter.bind(compiled, each["inputs"], names) for each in sets]
        if timing:
            samples = time_beside_other(programs[0], trace, timing["signs"])
            trace.emit("facts", latencies_ms=samples, threads=thread_count())
            return None
        with _poisoned_memory():
            outputs = [program.read(program.call()) for program in programs]
        trace.emit("facts", latencies_ms=_latencies(programs[0]))
    if goal == "run" and not has_own_run:
        return f"Not compared: {note}."
    with trace.stage("compare"):
        comparisons = [OutputCheck(request, facts, index) for index in range(len(sets))]
        for comparison, actual, each in zip(comparisons, outputs, sets):
            baseline = partial(adapter.baseline, imported, each["inputs"], names)
            if not adapter.baseline_is_unoptimised:
                expected = (None if facts["given"] else baseline()) or each["outputs"]
                _ours(comparison.check, actual, expected)
            elif goal == "compare":
                _compare_both(adapter, comparison, actual, each["outputs"], baseline, facts)
            elif (unoptimised := _own_run(baseline)) is None:
                return f"Not compared: {note}."
            else:
                trace.emit("facts", goal="compare")
                _ours(comparison.check_optimised, actual, unoptimised, None, None)
        if errors := [each.max_error for each in comparisons if each.max_error is not None]:
            trace.emit("facts", max_error=max(errors))
    return note_on(comparisons)


def _own_run(baseline: Callable[[], list[Value] | None]) -> list[Value] | None:
    """None if it fails, as it may for the reason that the reference did."""
    try:
        with _poisoned_memory():
            return baseline()
    except Exception:
        return None


def _compare_both(
    adapter: Adapter,
    comparison: OutputCheck,
    actual: list[Value],
    reference: list[Value],
    baseline: Callable[[], list[Value] | None],
    facts: dict[str, Any],
) -> None:
    """With the reference, and with the build's unoptimised run, which tells what is at fault."""
    wrong = _ours(comparison.fault, actual, reference)
    if facts["given"] and not wrong:
        _ours(comparison.check, actual, reference)
        return
    try:
        # Else a kernel that reads unwritten memory would be wrong in the optimised run alone.
        with _poisoned_memory():
            unoptimised = baseline()
    except Exception as error:
        if not wrong:
            raise
        text = f"{wrong}\n{KERNEL_FAULT}: the unoptimised run fails."
        raise Mismatch(text, wrong.error) from error
    inexact = None if facts["given"] else adapter.why_inexact()
    _ours(comparison.check_optimised, actual, unoptimised, reference, inexact)


def _model_file(request: dict[str, Any], facts: dict[str, Any]) -> ModelFile:
    inputs = tuple(Input(name, dtype, shape) for name, dtype, shape in facts["signature"])
    path, case = Path(request["model"]), Path(request["case"])
    return ModelFile(request["format"], path, facts["shapes"], request["function"], inputs, case)


def _made_up(
    specs: list[Input], facts: dict[str, Any], files: list[Value]
) -> tuple[list[str], list[Value]]:
    """The inputs of a model that the reference could not read."""
    given = dict(zip(facts["names"], files))
    try:
        check_settings(specs, facts["recipe"])
        check_given(specs, given, expecting=not facts["uncompared"])
        values = make_inputs(specs, given, facts["recipe"], GUESSES[0], positive=False)
    except Unfed as error:
        raise Skip(str(error)) from error
    return [spec.name for spec in specs], values


@contextmanager
def _poisoned_memory() -> Iterator[None]:
    """Fill new memory with -1.7e38, so that code which reads it is wrong always, not by chance."""
    set_option = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)  # glibc has it
    set_option(_M_PERTURB, 1)
    try:
        yield
    finally:
        set_option(_M_PERTURB, 0)


def _latencies(program: Program) -> list[float]:
    samples: list[float] = []
    while len(samples) < MOST_SAMPLES and sum(samples) < SAMPLING_SECONDS * 1000:
        began = time.perf_counter()
        program.call()
        samples.append((time.perf_counter() - began) * 1000)
    return samples
