"""Moving tensors in and out of TVM's runtime, and finding out where code can run."""

from __future__ import annotations

import platform
import re
from functools import partial
from typing import Any, Callable

import numpy as np
import tvm

from zoowatch_probe.adapter import Program, Reach, Skip
from zoowatch_probe.adapters.tvm.gpu_code import modules_in
from zoowatch_probe.adapters.tvm.moved_names import find, to_tensor
from zoowatch_probe.facts import Stage
from zoowatch_probe.formats.cases import Value
from zoowatch_probe.job import console
from zoowatch_probe.trace import Trace

# Comments and debugging metadata, which name the build.
_REMARKS = re.compile(r"^[;!].*", re.MULTILINE)


def parse_target(text: str) -> Any:
    try:
        return find("target.create", "target.Target")(text)
    except Exception as error:
        raise Skip(f"This build does not accept the target {text}: {error}") from error


def is_gpu(text: str) -> bool:
    return "gpu" in map(str, parse_target(text).keys)


def device_for(target: Any, session: Any = None) -> Any:
    """Return the device for `target`: on this machine, or at the other end of an RPC `session`."""
    if session is None:
        device = find("device", "context")
    else:
        device = getattr(session, "device", None) or session.context
    if hasattr(target, "get_target_device_type"):
        return device(target.get_target_device_type(), 0)
    return device(_kind(target), 0)


def _kind(target: Any) -> str:
    if hasattr(target, "kind"):
        return str(target.kind.name)
    return str(target.target_name)


def _attribute(target: Any, name: str) -> Any:
    attributes = dict(getattr(target, "attrs", {}).items())
    return attributes.get(name, "")


def program(call: Callable[[], Any], device: Any, inputs: list[Any] | None = None) -> Program:
    """Return a program that makes `call` on `device`. `inputs` are the tensors that it reads."""

    def finished() -> Any:
        output = call()
        device.sync()
        return output

    read_back = partial(from_runtime, inputs) if inputs else None
    return Program(finished, lambda output: [from_runtime(output)], inputs=read_back)


def machine_code(library: Any, plan: str) -> bytes | None:
    """Return the text of every module in `library`, with the `plan` that calls them.

    Returns None if a module is a device's or a vendor's, as we cannot vouch for its text.
    """
    texts = []
    for kind, source_of in modules_in(library):
        if kind == "llvm":
            texts.append(_REMARKS.sub("", source_of("ll")))
        elif "Executable" not in kind:
            return None
    return "\n".join([plan, *texts]).encode()


def _can_generate(kind: str) -> bool:
    names = (f"target.build.{kind}", f"codegen.build_{kind}")
    return any(tvm.get_global_func(name, allow_missing=True) for name in names)


def reach_of(text: str, on_board: bool = False) -> Reach:
    """Return the last stage that can run for the target `text`, here or `on_board`."""
    if "llvm" in text and not _can_generate("llvm"):
        return Reach(Stage.TRANSFORM, "this build has no LLVM")
    target = parse_target(text)
    kind = _kind(target)
    if not _can_generate(kind):
        return Reach(Stage.TRANSFORM, f"this build has no code generator for {kind}")
    if on_board:
        return Reach(Stage.COMPARE)
    machine = str(_attribute(target, "mtriple")).partition("-")[0]
    if kind == "c" or machine not in ("", platform.machine()):
        return Reach(Stage.CODEGEN, "this machine cannot run the target's code")
    if not device_for(target).exist:
        return Reach(Stage.CODEGEN, f"this machine has no {kind} device", lacks_device=True)
    return Reach(Stage.COMPARE)


def check_processor(text: str, trace: Trace) -> None:
    """Raise Skip if the target `text` has an `mcpu` that the build's LLVM lacks.

    TVM itself only logs an error, and compiles for a generic processor.
    """
    target = parse_target(text)
    name = _attribute(target, "mcpu")
    # Any function that sets LLVM up for the target logs that error. This one is quick.
    set_up = tvm.get_global_func("target.llvm_get_cpu_archlist", allow_missing=True)
    if not name or not set_up or _kind(target) != "llvm":
        return
    logged: list[console.LogLine] = []
    with console.captured(trace, logged.extend):
        set_up(target)
    if any("using default `-mcpu=" in line.text for line in logged):
        raise Skip(
            f"This build's LLVM has no processor {name} for the target's triple, and would "
            "compile for a generic one. Check `mcpu` and `mtriple`."
        )


def to_runtime(value: Value, device: Any) -> Any:
    if not isinstance(value, np.ndarray):
        kind = "an empty optional" if value is None else "a sequence"
        raise Skip(f"We cannot hand TVM {kind} as an input.")
    try:
        return to_tensor(value, device)
    except MemoryError:
        raise
    except Exception as error:
        if _is_plain(value.dtype.name):
            raise
        raise Skip(f"We cannot hand TVM a tensor of {value.dtype.name}.") from error


def from_runtime(value: Any) -> Value:
    if value is None:
        return None
    if isinstance(value, (bool, int, float)):
        return np.asarray(value)
    if type(value).__name__ in ("Shape", "ShapeTuple"):
        return np.array(list(value), dtype=np.int64)
    read = getattr(value, "numpy", None) or getattr(value, "asnumpy", None)
    if read is None:
        return [from_runtime(item) for item in value]
    try:
        return read()
    except Exception as error:
        if _is_plain(str(value.dtype)):
            raise
        raise Skip(f"We cannot read a tensor of {value.dtype} back from TVM.") from error


def _is_plain(dtype: str) -> bool:
    """Say whether failing to copy a tensor of `dtype` is the compiler's fault.

    The other dtypes need packing, which we do not do.
    """
    return dtype == "bool" or (dtype[-2:] in ("t8", "16", "32", "64") and dtype[0] in "fiu")
