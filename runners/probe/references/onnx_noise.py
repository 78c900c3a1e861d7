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
_TAKE_SETTINGS = ("Resize", "Upsample", "Range", "RoiAlign")  # as floats, which decide places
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
    """Add noise around each operator of the widened `model` that rounds. `types` are its own."""
    writer = _NoiseWriter(model, types)
    # The innermost come first, as a graph's nodes are copied when it is rewritten.
    for graph in reversed(list(graphs(model.graph))):
        writer.nodes = []
        for node in graph.node:
            writer.write(node)
        rewritten = helper.make_graph(writer.nodes, "", [], [])
        graph.ClearField("node")
        graph.node.extend(rewritten.node)
    model.graph.initializer.extend(writer.constants.values())
    model.graph.input.append(helper.make_tensor_value_info(DRAWS, _FLOAT, [_DRAWN]))
    model.ir_version = max(model.ir_version, 4)  # Before that, each constant is an input too.


def _wide(dtype: int) -> int:
    return _FLOAT if dtype in _HALVES else dtype


def _unit_of(dtype: int) -> float:
    return noise.unit_of([helper.tensor_dtype_to_np_dtype(dtype).name])


def _reach(unit: float) -> float:
    return noise.GAIN * noise.REACH * unit


def _constant_shapes(model: Any) -> dict[str, Sequence[int]]:
    shapes: dict[str, Sequence[int]] = {}
    for graph in graphs(model.graph):
        shapes.update({tensor.name: list(tensor.dims) for tensor in graph.initializer})
        for node in graph.node:
            if node.op_type == "Constant":
                shapes[node.output[0]] = list(node.attribute[0].t.dims)
    return shapes


class _NoiseWriter:
    """Writes a model's nodes with noise around them, in operators that opset 10 has."""

    def __init__(self, model: Any, types: dict[str, int]) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}  # that the noise needs
        self._types = types
        self._own_constants = _constant_shapes(model)
        # The values that have their noise. Inputs of 16 bits come with it.
        self._noisy = {value.name for value in model.graph.input if types[value.name] in _HALVES}
        self._noisy -= self._own_constants.keys()
        self._count = 0
        self._places = np.random.RandomState(0)

    def write(self, node: Any) -> None:
        if noise.is_exact_operator(node.op_type):
            self.nodes.append(node)
            if self._noisy.intersection(node.input):
                self._noisy.update(node.output)
            return
        result = node.output[0]
        if result and result not in self._types:
            raise NoReference(f"onnx cannot infer the type of {node.op_type}")
        is_folded = self._own_constants.keys() >= set(node.input)
        if not result or self._types[result] in _FLOATS:
            self._disturb_operands(node, is_folded)
        self.nodes.append(node)

        quantizes_data = ROUNDING_OPERATORS.fullmatch(node.op_type) and not is_folded
        for index, name in enumerate(node.output):
            source = f"{name} before noise"
            if self._types.get(name) in _FLOATS:
                node.output[index] = source
                self._round_float(source, name, node)
            elif self._types.get(name) in _QUANTIZED and quantizes_data and index == 0:
                node.output[index] = source
                self._round_integer(source, name, self._types[name])

    def _disturb_operands(self, node: Any, is_folded: bool) -> None:
        """Give `node` noisy operands, so that a result which cancels has the error of its terms.

        That includes biases and scales, which a compiler may fold and round anew. Weights are left.
        """
        for index, name in enumerate(node.input):
            is_setting = index > 0 and node.op_type in _TAKE_SETTINGS
            long_axes = [length for length in self._own_constants.get(name, ()) if length > 1]
            is_weight = len(long_axes) > 1 and not is_folded
            if self._lacks_noise(name, node.op_type) and not is_setting and not is_weight:
                dtype = self._types[name]
                shares = self._draws(name, _reach(_unit_of(dtype)), dtype)
                if not noise.is_mixing(node.op_type):
                    shares = self._sparing_integers(shares, name, dtype)
                node.input[index] = self._moved_by(shares, name, dtype)

    def _lacks_noise(self, name: str, operator: str) -> bool:
        dtype = self._types.get(name)
        if dtype not in _FLOATS:
            return False
        # Its noise may have spared integers. Only in 16 bits is a second one too much.
        return name not in self._noisy or (noise.is_mixing(operator) and dtype not in _HALVES)

    def _round_float(self, source: str, name: str, node: Any) -> None:
        """Make `name` from `source`, which `node` gives."""
        dtype = self._types[name]
        unit = _unit_of(dtype)
        shares = self._draws(source, _reach(unit), dtype)
        if noise.is_summing(node.op_type):
            shares = self._op("Add", shares, self._error_of_sum(node.input[0], dtype))
        result = self._moved_by(self._sparing_integers(shares, source, dtype), source, dtype)
        if absolute := noise.absolute_unit(node.op_type, unit):
            self._op("Add", result, self._draws(source, _reach(absolute), dtype))
        self.nodes[-1].output[0] = name
        if node.op_type != "Cast":  # That may give integers.
            self._noisy.add(name)

    def _moved_by(self, shares: str, values: str, dtype: int) -> str:
        return self._op("Mul", values, self._op("Add", shares, self._constant(1, dtype)))

    def _sparing_integers(self, shares: str, values: str, dtype: int) -> str:
        """Zero the `shares` of those `values` that are integers, as a size may be in floats."""
        if _wide(dtype) != _FLOAT:
            values = self._op("Cast", values, to=_FLOAT)
        is_inexact = self._op("Greater", values, self._op("Floor", values))
        return self._op("Mul", shares, self._op("Cast", is_inexact, to=_wide(dtype)))

    def _error_of_sum(self, terms: str, dtype: int) -> str:
        """Return one random share, of the size by which a sum of all the `terms` is off."""
        count = self._op("Cast", self._op("Size", terms), to=_wide(dtype))
        root = self._op("Sqrt", count)
        return self._op("Mul", root, self._draws(root, _reach(noise.SUM_UNIT), dtype))

    def _round_integer(self, source: str, name: str, dtype: int) -> None:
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
        if _wide(dtype) != _FLOAT:
            values = self._op("Cast", values, to=dtype)
        return self._op("Mul", values, self._constant(reach, dtype))

    def _integers(self, value: int) -> str:
        return self._constant(value, TensorProto.INT64, [1])

    def _constant(self, value: float, dtype: int, shape: Sequence[int] = ()) -> str:
        dtype = _wide(dtype)
        name = f"noise {value} {dtype}"
        if name not in self.constants:
            self.constants[name] = helper.make_tensor(name, dtype, shape, [value])
        return name

    def _op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self._count += 1
        name = f"noise {self._count}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name
