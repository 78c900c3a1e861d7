"""TFLite models: TensorFlow's interpreter, with its reference kernels where it has them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tflite

from zoowatch_probe.formats.cases import Value, are_identical
from zoowatch_probe.formats.reader import (
    Builder,
    Input,
    Invalid,
    NoReference,
    Reader,
    Rejected,
    Unfed,
    Unreadable,
)
from zoowatch_probe.formats.tflite_runs import bound
from zoowatch_probe.formats.tflite_signatures import with_first_graph
from zoowatch_probe.outputs.compare import Mismatch, compare_with_rounding
from zoowatch_probe.outputs.noise import tflite_coarseness
from zoowatch_probe.outputs.rounding import Precision, measure_outside
from zoowatch_probe.references.tflite_shapes import shape_fault

_LACKS = re.compile(
    r"unresolved custom op|Didn't find op|Flex|Select TensorFlow op|not (currently )?supported"
    r"|unsupported|not implemented|newer version",
    re.IGNORECASE,
)
# The first of these sets of kernels that suits a model is its reference. The next one checks it.
_REFERENCE = tf.lite.experimental.OpResolverType.BUILTIN_REF
_OPTIMISED = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
_WITH_XNNPACK = tf.lite.experimental.OpResolverType.BUILTIN
_KEEPS_VALUES = {"CAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE"}
# The operator, and the positions of its table and its indices.
_LOOKUPS = {"GATHER": (0, 1), "EMBEDDING_LOOKUP": (1, 0)}


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if isinstance(code, int)}


def _vector(table: Any, field: str) -> list[Any]:
    """List the items of the vector `field` of a flatbuffer's `table`."""
    length = getattr(table, f"{field}Length")()
    return list(map(getattr(table, field), range(length)))


class TfliteReader(Reader):
    def __init__(
        self, path: Path, builder: Builder | None = None, signature: str | None = None
    ) -> None:
        content = self._with_signature(path.read_bytes(), signature)
        self._interpreter: Any = None
        self._trouble: Exception | None = None
        self._content = content
        try:
            self._interpreter, self._second_kernels = _reference_for(content)
        except (ValueError, RuntimeError) as error:
            if content[4:8] != b"TFL3" or "valid Flatbuffer" in str(error):
                raise Unreadable(
                    f"The file is truncated, corrupt or not TFLite ({str(error).strip()}). "
                    "Copy or convert it again."
                ) from error
            self._trouble = _meaning(error, Invalid)

        model = tflite.Model.GetRootAsModel(content, 0)
        if not model.SubgraphsLength():
            raise Unreadable("The file holds no graph.")
        self._graph = graph = model.Subgraphs(0)
        known = _names(tflite.BuiltinOperator)
        names = []
        for code in _vector(model, "OperatorCodes"):
            names.append(known.get(code.BuiltinCode(), str(code.BuiltinCode())))
        self._operators = []
        for operator in _vector(graph, "Operators"):
            self._operators.append((names[operator.OpcodeIndex()], operator))
        tensors = _vector(graph, "Tensors")
        self.operators = sorted(set(names))
        self.dtypes = sorted(set(map(_dtype_name, tensors)))
        self.inputs = [self._describe(index) for index in _vector(graph, "Inputs")]
        self.quantized = any(map(_scale, tensors))
        self.output_steps = [self._step(index) for index in _vector(graph, "Outputs")]
        if self._interpreter and self._reference_kernels_are_wrong():
            self._interpreter = _interpreter_for(content, _OPTIMISED)
            self._second_kernels = _WITH_XNNPACK

    def _reference_kernels_are_wrong(self) -> bool:
        """Say whether only the optimised kernels follow the spec on one of the operators.

        The reference kernel of LOCAL_RESPONSE_NORMALIZATION leaves out the last channel of each
        window. That of SUM ignores the scales of int8 and int16.
        """
        if "LOCAL_RESPONSE_NORMALIZATION" in self.operators:
            return True
        return self.quantized and "SUM" in self.operators

    def _with_signature(self, content: bytes, wanted: str | None) -> bytes:
        """Return `content` with the graph of the `wanted` signature, or the default one, first."""
        try:
            model = tflite.Model.GetRootAsModel(content, 0)
            graphs = {}
            for signature in _vector(model, "SignatureDefs"):
                graphs[signature.SignatureKey().decode()] = signature.SubgraphIndex()
        except Exception:  # The interpreter says what is wrong with the file.
            return content
        if wanted and wanted not in graphs:
            known = ", ".join(graphs) or "none"
            raise Unfed(f"The config names the signature {wanted!r}. The model has: {known}.")
        if len(graphs) < 2:
            return content
        if wanted:
            key = wanted
        elif "serving_default" in graphs:
            key = "serving_default"
        else:
            key = min(graphs, key=lambda name: graphs[name])
        self.subgraph = graphs[key]
        if not wanted:
            self.warning = (
                f"Of its signatures ({', '.join(graphs)}), only {key} was run. "
                "For another, set `signature`."
            )
        if self.subgraph:
            return with_first_graph(content, self.subgraph)
        return content

    def check(self) -> None:
        if fault := shape_fault(self._graph, self._operators):
            raise Invalid(fault)
        if isinstance(self._trouble, Invalid):
            raise self._trouble

    def run(self, inputs: list[Value]) -> list[Value]:
        if self._trouble:
            raise self._trouble
        try:
            return bound(self._interpreter, inputs)()
        except (ValueError, RuntimeError) as error:
            raise _meaning(error, Rejected) from error

    def cross_check(self, inputs: list[Value], outputs: list[Value]) -> list[Value] | None:
        """Confirm `outputs` if other kernels pass the check that a compiler must pass."""
        try:
            second = bound(_interpreter_for(self._content, self._second_kernels), inputs)()
        except (ValueError, RuntimeError) as error:
            raise NoReference("only one set of TFLite's kernels runs this model") from error
        if not are_identical(second, outputs):
            precision = Precision(self.dtypes, self.quantized, self.output_steps)
            roundings = measure_outside(self.run, inputs, outputs, precision)
            try:
                compare_with_rounding(second, outputs, roundings)
            except Mismatch as mismatch:
                raise NoReference("TFLite's own kernels disagree on this model") from mismatch
        return None

    def _describe(self, index: int) -> Input:
        tensor = self._graph.Tensors(index)
        shape: list[int | str] = _vector(tensor, "Shape")
        for axis in range(min(tensor.ShapeSignatureLength(), len(shape))):
            if tensor.ShapeSignature(axis) < 0:
                shape[axis] = ""
        name = _dtype_name(tensor)
        if name == "string":
            name = "object"
        dtype = np.dtype(name) if name in np.sctypeDict else None
        return Input((tensor.Name() or b"").decode(), dtype, shape, self._bound(index))

    def _bound(self, index: int) -> int | None:
        """Return the size of the smallest table that the input tensor `index` indexes."""
        carriers = {index}
        bounds = []
        for name, operator in self._operators:
            if name in _KEEPS_VALUES and operator.Inputs(0) in carriers:
                carriers.add(operator.Outputs(0))
            elif name in _LOOKUPS:
                table_position, indices_position = _LOOKUPS[name]
                if operator.Inputs(indices_position) not in carriers:
                    continue
                table = self._graph.Tensors(operator.Inputs(table_position))
                rank = table.ShapeLength()
                if rank:
                    bounds.append(table.Shape(_lookup_axis(name, operator) % rank))
        return min(bounds, default=None)

    def _step(self, index: int) -> float | None:
        """Return the step to which the output `index` is rounded, if it is quantized."""
        tensor = self._graph.Tensors(index)
        if _scale(tensor):
            return tflite_coarseness(self.operators, _dtype_name(tensor))
        for name, operator in self._operators:
            if name == "DEQUANTIZE" and operator.Outputs(0) == index:
                tensor = self._graph.Tensors(operator.Inputs(0))
                if scale := _scale(tensor):
                    return scale * tflite_coarseness(self.operators, _dtype_name(tensor))
        return None


def _interpreter_for(content: bytes, kernels: Any) -> Any:
    return tf.lite.Interpreter(
        model_content=content, num_threads=1, experimental_op_resolver_type=kernels
    )


def _reference_for(content: bytes) -> tuple[Any, Any]:
    """Return an interpreter for the model `content`, and the kernels that are to check it."""
    try:
        return _interpreter_for(content, _REFERENCE), _OPTIMISED
    except ValueError:  # The reference kernels lack some operators, such as CEIL and ELU.
        return _interpreter_for(content, _OPTIMISED), _WITH_XNNPACK


def _lookup_axis(name: str, operator: Any) -> int:
    if name != "GATHER":
        return 0
    raw = operator.BuiltinOptions()
    if not raw:
        return 0
    options = tflite.GatherOptions()
    options.Init(raw.Bytes, raw.Pos)
    return int(options.Axis())


def _dtype_name(tensor: Any) -> str:
    return _names(tflite.TensorType).get(tensor.Type(), "unknown").lower()


def _scale(tensor: Any) -> float | None:
    quantization = tensor.Quantization()
    if quantization and quantization.ScaleLength():
        return float(quantization.Scale(0))
    return None


def _meaning(error: Exception, refusal: type[Exception]) -> Exception:
    """Turn `error` into NoReference if TFLite lacks something, and else into a `refusal`."""
    text = " ".join(str(error).split())
    if _LACKS.search(text):
        return NoReference(f"TFLite's interpreter cannot run the model ({text})")
    return refusal(f"TFLite's interpreter rejects the model: {text}")
