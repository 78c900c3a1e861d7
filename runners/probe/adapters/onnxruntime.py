"""ONNX Runtime's graph optimiser, against the same build's unoptimised outputs."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import onnxruntime

from .. import console
from ..adapter import Adapter, Failure, ModelFile, Program, Skip
from ..cases import Value
from ..console import Line, LoggedPass
from ..trace import Inspection, Trace

_LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]
_BEGINS = re.compile(r"Applying graph transformer (\S+) on step")
_ENDS = re.compile(r"GraphTransformer (\S+) modified: \d+ with status: (.*)")
_NOISE = re.compile(r"\[ONNXRuntimeError\] : \d+ : |/\S+\.(?:cc|h):\d+ .*?\)(?: const)? ")
_ILL_TYPED = re.compile(r"InferenceError|Type Error|Type parameter|INVALID_GRAPH")


def pick(variant: str | None) -> type[Adapter]:
    return OnnxRuntimeAdapter


def _sample(size: int) -> bytes:
    """Adds two floats to `size` floats. Written by hand, as the build need not have onnx."""

    def part(number: int, *content: bytes) -> bytes:
        return bytes([number << 3 | 2, sum(map(len, content))]) + b"".join(content)

    def floats(role: int, name: bytes, count: int) -> bytes:
        shape = part(2, part(1, bytes([8, count])))
        return part(role, part(1, name), part(2, part(1, b"\x08\x01", shape)))

    node = part(1, part(1, b"a"), part(1, b"b"), part(2, b"y"), part(4, b"Add"))
    graph = part(
        7, node, part(2, b"g"), floats(11, b"a", 2), floats(11, b"b", size), floats(12, b"y", 2)
    )
    return b"\x08\x07" + part(8, b"\x10\x0d") + graph  # IR version 7, opset 13


def _session(model: Path | bytes, level: int, provider: str, verbose: bool = False) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, _LEVELS[level])
    options.intra_op_num_threads = 1
    options.log_severity_level = 0 if verbose else 4
    source = model if isinstance(model, bytes) else str(model)
    return onnxruntime.InferenceSession(source, options, [provider], enable_fallback=False)


def transformers_in(lines: list[Line], finished: bool) -> list[LoggedPass]:
    """After a change it infers all types again, and stops if that fails. So going on is an ok."""
    passes: list[LoggedPass] = []
    previous = 0.0
    for line in lines:
        begins, ends = _BEGINS.search(line.text), _ENDS.search(line.text)
        if begins:
            passes.append(LoggedPass(begins[1], line.at))
        elif ends and not (passes and passes[-1].end is None):  # Older ones log only the end.
            passes.append(LoggedPass(ends[1], previous or line.at))
        if ends and ends[2] == "OK":
            passes[-1].end = line.at
        previous = line.at
    if passes and not finished and not any("Saving initialized" in line.text for line in lines):
        passes[-1].end = None
    ended = [each for each in passes if each.end is not None]
    return ended + [each for each in passes[-1:] if each.end is None]


class OnnxRuntimeAdapter(Adapter):
    module = "onnxruntime"
    targets = tuple(sorted(onnxruntime.get_available_providers(), key=lambda n: n[:3] != "CPU"))
    pipelines = ("basic", "extended", "all")
    unsupported = (
        r"NOT_IMPLEMENTED|not (a )?registered|No Op registered|not (yet )?(support|implement)"
        r"|unsupported|only (\*guarantees\* )?support"
    )

    @classmethod
    @lru_cache(maxsize=None)
    def trusted_checkers(cls) -> list[str]:
        def accepts(size: int) -> bool:
            try:
                return bool(_session(_sample(size), 0, "CPUExecutionProvider"))
            except Exception:
                return False

        return ["onnx"] if accepts(2) and not accepts(3) else []

    def accepts(self, pipeline: dict[str, Any]) -> bool:
        return super().accepts({**pipeline, "opt_level": None})

    def load(self, model: ModelFile) -> Any:
        began = self.trace.clock()
        plain = _session(model.path, 0, self.target)
        self.trace.imported("load", began, self._inspection)
        return model.path, plain

    def transform(self, module: Any, pipeline: dict[str, Any]) -> Any:
        level = {"basic": 1, "extended": 2}.get(pipeline["variant"], pipeline["opt_level"])
        made: list[Any] = []

        def read(lines: list[Line]) -> None:
            with self.trace.untimed():
                passes, inspection = transformers_in(lines, bool(made)), self._inspection()
                for each in passes:
                    each.inspection = inspection
                console.report(self.trace, passes)

        with console.captured(self.trace, read):
            made.append(
                _session(module[0], 3 if level is None else min(level, 3), self.target, True)
            )
        return made[0]

    def compile(self, module: Any, runnable: bool) -> Any:
        return module  # Its kernels are prebuilt.

    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        ends = [*compiled.get_inputs(), *compiled.get_outputs()]
        if odd := [
            each.type for each in ends if re.search(r"map|bfloat|float[468]\D|int[24]\)", each.type)
        ]:
            raise Skip(f"We cannot hand ONNX Runtime a {odd[0]}, or read one back.")
        quiet = onnxruntime.RunOptions()
        quiet.log_severity_level = 4
        feeds = dict(zip(names, inputs))
        return Program(lambda: compiled.run(None, feeds, quiet))

    def baseline(self, imported: Any, inputs: list[Value], names: list[str]) -> list[Value] | None:
        return list(self.bind(imported[1], inputs, names).call())

    @classmethod
    def after_death(cls, trace: Trace) -> None:
        console.report(trace, transformers_in(console.left_behind(), finished=False))

    def explain(self, error: BaseException) -> Failure:
        outcome, message = super().explain(error)
        ill_typed = outcome == "error" and _ILL_TYPED.search(message)
        message = re.sub(r"Load model from .*? failed:", "", _NOISE.sub("", message))
        return Failure("ill-typed" if ill_typed else outcome, message)

    def _inspection(self) -> Inspection:
        return Inspection(dict.fromkeys(self.trusted_checkers(), ""))
