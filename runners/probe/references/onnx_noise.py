"""Rewrites an ONNX model to compute at higher precision, and to add noise where it would round."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import onnx.inliner
from onnx import TensorProto, helper, numpy_helper, shape_inference

from zoowatch_probe.formats.onnx_files import declared_types, graphs
from zoowatch_probe.formats.reader import ROUNDING_OPERATORS, NoReference
from zoowatch_probe.outputs import noise

_FLOAT = TensorProto.FLOAT
_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_FLOATS = (*_HALVES, _FLOAT, TensorProto.DOUBLE)
_QUANTIZED = (TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16)
_DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
# A noisy model has this input more. ONNX Runtime has no random operators for the newer opsets.
DRAWS = "noise draws"
_DRAWN = 16_381  # A prime, so that no row or channel gets the same draws as the next.


def new_draws(random: Any) -> Any:
    return random.uniform(-1, 1, _DRAWN).astype(np.float32)


def widened(model: Any, is_noisy: bool) -> Any:
    """Return a copy of `model` that has float32 for each float of 16 bits, and perhaps noise."""
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    copy = shape_inference.infer_shapes(model)
    types = declared_types(copy)
    _widen(copy)
    if is_noisy:
        _add_noise(copy, types)
    return copy


def _widen(model: Any) -> None:
    for graph in graphs(model.graph):
        tensors = list(graph.initializer)
        for node in graph.node:
            for attribute in node.attribute:
                tensors.append(attribute.t)
                if attribute.name in _DTYPE_ATTRIBUTES and attribute.i in _HALVES:
                    attribute.i = _FLOAT
        for tensor in tensors:
            if tensor.data_type in _HALVES:
                values = numpy_helper.to_array(tensor).astype(np.float32)
                tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        for value in [*graph.input, *graph.value_info, *graph.output]:
            for declared in (value.type, value.type.sequence_type.elem_type):
                if declared.tensor_type.elem_type in _HALVES:
                    declared.tensor_type.elem_type = _FLOAT


def _add_noise(model: Any, types: dict[str, int]) -> None:
    """Add noise after each operator of the widened `model` that rounds. `types` are its own."""
    writer = _NoiseWriter()
    vectors = _constant_vectors(model)
    # The innermost come first, as a graph's nodes are copied when it is rewritten.
    for graph in reversed(list(graphs(model.graph))):
        constants = {tensor.name for tensor in graph.initializer}
        writer.nodes = []
        for node in graph.node:
            if noise.is_exact_operator(node.op_type):
                writer.nodes.append(node)
                continue
            if node.output[0] and node.output[0] not in types:
                raise NoReference(f"onnx cannot infer the type of {node.op_type}")
            quantizes_data = ROUNDING_OPERATORS.fullmatch(node.op_type)
            if constants.issuperset(node.input):
                quantizes_data = None
            for index, name in enumerate(node.input):
                if name in vectors and types.get(name) in _HALVES:
                    node.input[index] = f"{name} for {node.output[0]} {index}"
                    writer.round_float(name, node.input[index], types[name], "")
            writer.nodes.append(node)
            for index, name in enumerate(node.output):
                dtype = types.get(name)
                source = f"{name} before noise"
                if dtype in _FLOATS:
                    node.output[index] = source
                    writer.round_float(source, name, dtype, node.op_type)
                elif dtype in _QUANTIZED and quantizes_data and index == 0:
                    node.output[index] = source
                    writer.round_integer(source, name, dtype)
        rewritten = helper.make_graph(writer.nodes, "", [], [])
        graph.ClearField("node")
        graph.node.extend(rewritten.node)
    model.graph.initializer.extend(writer.constants.values())
    model.graph.input.append(helper.make_tensor_value_info(DRAWS, _FLOAT, [_DRAWN]))
    model.ir_version = max(model.ir_version, 4)  # Before that, each constant is an input too.


def _constant_vectors(model: Any) -> set[str]:
    """Return the constants of `model` that hold one value, or one for each channel.

    A compiler may fold these and round them anew, which moves many values in the same way.
    """
    dims = {}
    for graph in graphs(model.graph):
        dims.update({tensor.name: tensor.dims for tensor in graph.initializer})
        for node in graph.node:
            if node.op_type == "Constant":
                dims[node.output[0]] = node.attribute[0].t.dims
    return {name for name in dims if sum(length > 1 for length in dims[name]) <= 1}


class _NoiseWriter:
    """Writes nodes that add noise. They use only what every opset from 10 on has."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}
        self._count = 0
        self._places = np.random.RandomState(0)

    def round_float(self, source: str, name: str, dtype: int, operator: str) -> None:
        """Make `name` from `source`, which that `operator` gives in `dtype`."""
        unit = noise.unit_of([helper.tensor_dtype_to_np_dtype(dtype).name])
        wide = _FLOAT if dtype in _HALVES else dtype
        reach = noise.GAIN * noise.REACH * unit
        draws = self._draws(source, reach, wide)
        # Integers stay exact, for a model may compute a shape in floats. So do infinities.
        single = source if wide == _FLOAT else self._op("Cast", source, to=_FLOAT)
        is_inexact = self._op("Greater", single, self._op("Floor", single))
        shares = self._op("Mul", draws, self._op("Cast", is_inexact, to=wide))
        result = self._op("Mul", source, self._op("Add", shares, self._constant(1, wide)))
        if noise.is_approximated(operator):
            self._op("Add", result, self._draws(source, reach, wide))
        self.nodes[-1].output[0] = name

    def round_integer(self, source: str, name: str, dtype: int) -> None:
        limits = np.iinfo(helper.tensor_dtype_to_np_dtype(dtype))
        codes = self._op("Cast", source, to=_FLOAT)
        moved = self._op("Add", codes, self._draws(codes, noise.GAIN / 2, _FLOAT))
        rounded = self._op("Floor", self._op("Add", moved, self._constant(0.5, _FLOAT)))
        rounded = self._op("Max", rounded, self._constant(limits.min, _FLOAT))
        rounded = self._op("Min", rounded, self._constant(limits.max, _FLOAT))
        self.nodes.append(helper.make_node("Cast", [rounded], [name], to=dtype))

    def _draws(self, like: str, reach: float, dtype: int) -> str:
        """Return random values within `reach`, shaped `like` that, from a new place in DRAWS."""
        start = self._integers(self._places.randint(_DRAWN))
        end = self._op("Add", start, self._op("Size", like))
        repeats = self._op("Div", end, self._integers(_DRAWN))
        table = self._op("Tile", DRAWS, self._op("Add", repeats, self._integers(1)))
        values = self._op("Reshape", self._op("Slice", table, start, end), self._op("Shape", like))
        if dtype != _FLOAT:
            values = self._op("Cast", values, to=dtype)
        return self._op("Mul", values, self._constant(reach, dtype))

    def _integers(self, value: int) -> str:
        return self._constant(value, TensorProto.INT64, [1])

    def _constant(self, value: float, dtype: int, shape: Sequence[int] = ()) -> str:
        name = f"noise {value} {dtype}"
        if name not in self.constants:
            self.constants[name] = helper.make_tensor(name, dtype, shape, [value])
        return name

    def _op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self._count += 1
        name = f"noise {self._count}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name
