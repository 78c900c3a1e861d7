"""ONNX Runtime, against the reference and against the same build's unoptimised outputs."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from ... import console
from ...adapter import Failure, Missing, ModelFile, Program, Skip
from ...cases import Value, read_facts
from ...console import LoggedPass, LogLine
from ...protocol import CaseFacts, PipelineOptions
from ...trace import Inspection, Trace
from .manifest import Manifest

_CPU = "CPUExecutionProvider"
_LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]
_BEGINS = re.compile(r"Applying graph transformer (\S+) on step")
_ENDS = re.compile(r"GraphTransformer (\S+) modified: \d+ with status: (.*)")
_PLACED = re.compile(r"placed on \[(\w+)\]\. Number of nodes: (\d+)")
# Older releases give no number. For a mixed graph they list each provider's nodes.
_ALL_PLACED = re.compile(r"All nodes have been placed on \[(\w+)\]")
_LISTED = re.compile(r"^ ?Provider: \[(\w+)\]: \[(.*)")
_NOISE = re.compile(r"\[ONNXRuntimeError\] : \d+ : |/\S+\.(?:cc|h):\d+ .*?\)(?: const)? ")
_ILL_TYPED = re.compile(r"InferenceError|Type Error|Type parameter|INVALID_GRAPH")


def _part(number: int, *content: bytes) -> bytes:
    """A short field of a protobuf. Models are written by hand, as the build need not have onnx."""
    return bytes([number << 3 | 2, sum(map(len, content))]) + b"".join(content)


def _one_node(operator: bytes, *tensors: tuple[int, list[int]]) -> bytes:
    """y = operator(a, b). `tensors` are their dtypes, by ONNX's codes, and their shapes."""
    fields = [_part(1, _part(1, b"a"), _part(1, b"b"), _part(2, b"y"), _part(4, operator))]
    for role, name, (dtype, sizes) in zip((11, 11, 12), (b"a", b"b", b"y"), tensors):
        shape = _part(2, *(_part(1, bytes([8, size])) for size in sizes))
        fields.append(_part(role, _part(1, name), _part(2, _part(1, bytes([8, dtype]), shape))))
    graph = _part(7, *fields, _part(2, b"g"))
    return b"\x08\x07" + _part(8, b"\x10\x0d") + graph  # IR version 7, opset 13


def _sample(size: int) -> bytes:
    """Adds two floats to `size` floats."""
    return _one_node(b"Add", (1, [2]), (1, [size]), (1, [2]))


def _saturates() -> bool:
    """Whether uint8 × int8 products overflow here, as they do on x86 without VNNI."""
    model = _one_node(b"MatMulInteger", (2, [4, 16]), (3, [16, 16]), (6, [4, 16]))
    feeds = {"a": np.full((4, 16), 255, np.uint8), "b": np.full((16, 16), 127, np.int8)}
    try:
        (sums,) = _session(model, 0, _CPU).run(None, feeds)
    except Exception:
        return False
    # Each of 8 pairs of products is cut to 16 bits. Any other wrong sum would be a fault.
    return bool((sums == 8 * (2**15 - 1)).all())


def _may_multiply_uint8_by_int8(facts: CaseFacts) -> bool:
    """In an operator whose weights the reference shifts; see references/onnx_saturation.py."""
    operators, dtypes = set(facts["operators"]), facts["dtypes"]
    products = operators & {"MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv"}
    # Without a zero point, which the QLinear operators require, QuantizeLinear makes uint8.
    unnamed = "QuantizeLinear" in operators and any("Integer" in name for name in products)
    has_uint8 = "uint8" in dtypes or "DynamicQuantizeLinear" in operators or unnamed
    return bool(products) and "int8" in dtypes and has_uint8


def _session(model: Path | bytes, level: int, provider: str, verbose: bool = False) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, _LEVELS[level])
    options.intra_op_num_threads = 1
    options.log_severity_level = 0 if verbose else 4
    source = model if isinstance(model, bytes) else str(model)
    session = onnxruntime.InferenceSession(source, options, [provider], enable_fallback=False)
    # Older releases ignore that keyword, and would repeat a failed run on the CPU.
    session.disable_fallback()
    if provider not in session.get_providers():
        raise RuntimeError(f"ONNX Runtime dropped {provider}, and went on with the CPU.")
    return session


def placements_in(lines: list[LogLine]) -> Counter[str]:
    """How many nodes each provider was given. A whole graph of unknown size counts as one."""
    placed: Counter[str] = Counter()
    for line in lines:
        if counted := _PLACED.search(line.text):
            placed[counted[1]] += int(counted[2])
        elif whole := _ALL_PLACED.search(line.text):
            placed[whole[1]] += 1
        elif listed := _LISTED.search(line.text):
            placed[listed[1]] += listed[2].count("), ")
    return placed


class _NoNodes(NotImplementedError):
    """The provider loads, and takes none of the model's nodes."""


def transformers_in(lines: list[LogLine], finished: bool) -> list[LoggedPass]:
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


class OnnxRuntimeAdapter(Manifest):
    targets = tuple(sorted(onnxruntime.get_available_providers(), key=lambda n: n[:3] != "CPU"))
    baseline_is_unoptimised = True
    unsupported = (
        r"NOT_IMPLEMENTED|not (a )?registered|No Op registered|not (yet )?(support|implement)"
        r"|unsupported|only (\*guarantees\* )?support"
    )

    _case: Path | None = None
    _level = 3

    @classmethod
    @lru_cache(maxsize=None)
    def trusted_checkers(cls) -> list[str]:
        def accepts(size: int) -> bool:
            try:
                return bool(_session(_sample(size), 0, _CPU))
            except Exception:
                return False

        return ["onnx"] if accepts(2) and not accepts(3) else []

    def accepts(self, pipeline: PipelineOptions) -> bool:
        return super().accepts({**pipeline, "opt_level": None})

    def load(self, model: ModelFile) -> Any:
        began = self.trace.clock()
        self._case = model.case
        try:
            plain = _session(model.path, 0, self.target)
        except Exception:
            self._check_provider_loads()
            raise
        self.trace.imported("load", began, self._inspection)
        return model.path, plain

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        level = {"basic": 1, "extended": 2}.get(pipeline["variant"] or "", pipeline["opt_level"])
        self._level = 3 if level is None else min(level, 3)
        made: list[Any] = []
        placed: Counter[str] = Counter()

        def read(lines: list[LogLine]) -> None:
            with self.trace.untimed():
                placed.update(placements_in(lines))
                passes, inspection = transformers_in(lines, bool(made)), self._inspection()
                for each in passes:
                    each.inspection = inspection
                console.report(self.trace, passes)

        with console.captured(self.trace, read):
            made.append(_session(module[0], self._level, self.target, True))
        if self.target != _CPU:
            self._check_placement(placed)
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
        return list(self.bind(imported[1], inputs, names).call()) if self._level else None

    def why_inexact(self) -> str | None:
        if self._case and _may_multiply_uint8_by_int8(read_facts(self._case)) and _saturates():
            return "ONNX Runtime's uint8 × int8 kernels saturate on this processor"
        return None

    @classmethod
    def after_death(cls, trace: Trace) -> None:
        console.report(trace, transformers_in(console.left_behind(), finished=False))

    def explain(self, error: BaseException) -> Failure:
        if isinstance(error, _NoNodes):
            return Failure("unsupported", str(error))
        outcome, message = super().explain(error)
        ill_typed = outcome == "error" and _ILL_TYPED.search(message)
        message = re.sub(r"Load model from .*? failed:", "", _NOISE.sub("", message))
        return Failure("ill-typed" if ill_typed else outcome, message)

    def _check_provider_loads(self) -> None:
        """A provider that fails on any model is this machine's trouble, and not the model's."""
        if self.target == _CPU:
            return
        logged: list[LogLine] = []
        try:
            with console.captured(self.trace, logged.extend):
                _session(_sample(2), 0, self.target)
        except Missing:
            raise
        except Exception as error:
            causes = [line.text for level in "EW" for line in logged if line.level == level]
            cause = re.sub(r"^FAIL : ", "", _NOISE.sub("", [*causes, str(error)][0]).strip())
            raise Missing(
                f"{self.target} does not load on this machine: {cause[:1000].rstrip('.')}. "
                "Install its driver and libraries, name their folder as LD_LIBRARY_PATH under "
                "`env` in the compiler's config, or run on a node that has them."
            ) from error

    def _check_placement(self, placed: Counter[str]) -> None:
        """The CPU runs whatever the asked-for provider does not take, and nothing else says so."""
        total, own = sum(placed.values()), placed[self.target]
        others = ", ".join(sorted(name for name in placed if name != self.target))
        if not placed:
            raise Missing(
                f"This build's log does not say which nodes {self.target} was given, so the CPU "
                "may run them all. Use a build with verbose logging."
            )
        if not total:
            raise Skip(f"The optimised model has no node left for {self.target} to run.")
        if not own:
            raise _NoNodes(
                f"{self.target} takes none of the model's nodes; {others} would run them."
            )
        if own < total:
            self.trace.notes.append(
                f"{self.target} was given {own} of {total} nodes, and {others} the rest."
            )

    def _inspection(self) -> Inspection:
        return Inspection(dict.fromkeys(self.trusted_checkers(), ""))
