"""TFLite models: TensorFlow's interpreter, with its reference kernels."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tflite

from zoowatch_probe.formats.cases import Value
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
from zoowatch_probe.references.tflite_shapes import shape_fault

_LACKS = re.compile(
    r"unresolved custom op|Didn't find op|Flex|Select TensorFlow op|not (currently )?supported"
    r"|unsupported|not implemented|newer version",
    re.IGNORECASE,
)
_KEEPS_VALUES = {"CAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE"}
# The operator, and the positions of its table and its indices.
_LOOKUPS = {"GATHER": (0, 1), "EMBEDDING_LOOKUP": (1, 0)}


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if isinstance(code, int)}


class TfliteReader(Reader):
    def __init__(
        self, path: Path, builder: Builder | None = None, signature: str | None = None
    ) -> None:
        content = self._with_signature(path.read_bytes(), signature)
        self._interpreter: Any = None
        self._trouble: Exception | None = None
        try:
            self._interpreter = tf.lite.Interpreter(
                model_content=content,
                num_threads=1,
                experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF,
            )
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
        codes = [model.OperatorCodes(i) for i in range(model.OperatorCodesLength())]
        names = [known.get(code.BuiltinCode(), str(code.BuiltinCode())) for code in codes]
        operators = [graph.Operators(i) for i in range(graph.OperatorsLength())]
        self._operators = [(names[each.OpcodeIndex()], each) for each in operators]
        self.operators = sorted(set(names))
        self.dtypes = sorted({_dtype_name(graph.Tensors(i)) for i in range(graph.TensorsLength())})
        self.inputs = [self._describe(graph.Inputs(i)) for i in range(graph.InputsLength())]
        self.quantized = any(_scale(graph.Tensors(i)) for i in range(graph.TensorsLength()))
        self.output_steps = [self._step(graph.Outputs(i)) for i in range(graph.OutputsLength())]

    def _with_signature(self, content: bytes, wanted: str | None) -> bytes:
        try:
            model = tflite.Model.GetRootAsModel(content, 0)
            found = map(model.SignatureDefs, range(model.SignatureDefsLength()))
            graphs = {each.SignatureKey().decode(): each.SubgraphIndex() for each in found}
        except Exception:  # The interpreter says what is wrong with the file.
            return content
        if wanted and wanted not in graphs:
            known = ", ".join(graphs) or "none"
            raise Unfed(f"The config names the signature {wanted!r}. The model has: {known}.")
        if len(graphs) < 2:
            return content
        key = wanted or min(graphs, key=lambda each: (each != "serving_default", graphs[each]))
        self.subgraph = graphs[key]
        if not wanted:
            self.warning = (
                f"Of its signatures ({', '.join(graphs)}), only {key} was run. "
                "For another, set `signature`."
            )
        return with_first_graph(content, self.subgraph) if self.subgraph else content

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

    def _describe(self, index: int) -> Input:
        tensor = self._graph.Tensors(index)
        shape: list[int | str] = [tensor.Shape(i) for i in range(tensor.ShapeLength())]
        for axis in range(min(tensor.ShapeSignatureLength(), len(shape))):
            if tensor.ShapeSignature(axis) < 0:
                shape[axis] = ""
        name = _dtype_name(tensor)
        name = "object" if name == "string" else name
        dtype = np.dtype(name) if name in np.sctypeDict else None
        return Input((tensor.Name() or b"").decode(), dtype, shape, self._bound(index))

    def _bound(self, index: int) -> int | None:
        carriers, bounds = {index}, []
        for name, operator in self._operators:
            if name in _KEEPS_VALUES and operator.Inputs(0) in carriers:
                carriers.add(operator.Outputs(0))
            elif name in _LOOKUPS and operator.Inputs(_LOOKUPS[name][1]) in carriers:
                table = self._graph.Tensors(operator.Inputs(_LOOKUPS[name][0]))
                axis = 0
                if name == "GATHER" and (raw := operator.BuiltinOptions()):
                    options = tflite.GatherOptions()
                    options.Init(raw.Bytes, raw.Pos)
                    axis = options.Axis()
                bounds += [table.Shape(axis % table.ShapeLength())] if table.ShapeLength() else []
        return min(bounds, default=None)

    def _step(self, index: int) -> float | None:
        if _scale(self._graph.Tensors(index)):
            return 1.0
        for name, operator in self._operators:
            if name == "DEQUANTIZE" and operator.Outputs(0) == index:
                return _scale(self._graph.Tensors(operator.Inputs(0)))
        return None


def _dtype_name(tensor: Any) -> str:
    return _names(tflite.TensorType).get(tensor.Type(), "unknown").lower()


def _scale(tensor: Any) -> float | None:
    quantization = tensor.Quantization()
    return float(quantization.Scale(0)) if quantization and quantization.ScaleLength() else None


def _meaning(error: Exception, refusal: type[Exception]) -> Exception:
    text = " ".join(str(error).split())
    if _LACKS.search(text):
        return NoReference(f"TFLite's interpreter cannot run the model ({text})")
    return refusal(f"TFLite's interpreter rejects the model: {text}")
