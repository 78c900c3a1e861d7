"""The choices about a block's constants: where each comes from, and how the model holds them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from .blocks import Block
from .choices import Kind, Offer
from .sketch import WEIGHT_ONLY_TOLERANCE, require
from .values import Array, quantized

# An operand with one of these in its name holds places, and no exporter computes those from sizes.
_PLACES = ("axes", "axis", "indices", "position")
_LARGEST_SIZE = 32
_ATTRIBUTES = {"float32": "value_float", "int64": "value_int"}


def choose_sources(block: Block, extra_kind: Kind) -> None:
    """Offers another source for each named constant of `block`, and to feed all of them."""
    sketch = block.sketch
    names = []
    for name, operand in sketch.operands.items():
        if operand.is_named and operand.role != "data":
            names.append(name)
    if len(names) > 1 and sketch.form("sources", {"": False, "all_fed": True}):
        for name in names:
            block.fed[name] = sketch.operands[name].value
        return
    for name in names:
        _choose_source(block, name, extra_kind)


def cross_fed_settings(block: Block) -> None:
    """Crosses feeding the sizes, axes and indices, as converters then take another path."""
    sketch = block.sketch
    settings = []
    for name, operand in sketch.operands.items():
        if operand.is_named and operand.role == "setting" and operand.value.dtype == np.int64:
            settings.append(name)
    if len(settings) == 1:
        sketch.cross(f"{settings[0]}_fed")
    elif settings:
        sketch.cross("all_fed")


def _choose_source(block: Block, name: str, extra_kind: Kind) -> None:
    """Offers to feed the constant `name`, to dequantize it, or to compute it from a shape."""
    sketch = block.sketch
    value = sketch.operands[name].value
    usual = {"": "", f"{name}_fed": "fed"}
    extra = {"": ""}
    if value.dtype == np.float32 and value.size:
        extra[f"{name}_dequantized"] = "dequantized"
    if value.dtype == np.int64 and block.inputs_with_axes():
        extra[f"{name}_from_shape"] = "from_shape"
    if _may_be_sizes(name, value):
        usual[f"{name}_of_sizes"] = "of_sizes"
        sketch.together(f"{name}_of_sizes", "symbolic")
    topic = f"source of {name}"
    source = sketch.choices.among(Offer(topic, Kind.FORM, name), usual)
    source += sketch.choices.among(Offer(topic, extra_kind, name), extra)

    start = len(sketch.nodes)
    if source == "fed":
        block.fed[name] = value
    elif source == "dequantized":
        dequantize(block, name)
    elif source == "of_sizes":
        block.replace_operand(name, start, _read_from_sizes(block, name, value))
    elif source == "from_shape":
        sketch.needs(7)
        data = block.inputs_with_axes()[0]
        first_size = sketch.op("Gather", sketch.op("Shape", data), 0)
        computed = sketch.op("Add", first_size, value - block.fed[data].shape[0])
        block.replace_operand(name, start, computed)


def _sizes_in(value: Array) -> list[int]:
    return [number for number in value.ravel().tolist() if 0 < number <= _LARGEST_SIZE]


def _may_be_sizes(name: str, value: Array) -> bool:
    if value.dtype != np.int64 or value.ndim > 1 or any(word in name for word in _PLACES):
        return False
    sizes = _sizes_in(value)
    return bool(sizes) and math.prod(sizes) <= _LARGEST_SIZE**2


def _read_from_sizes(block: Block, name: str, value: Array) -> str:
    """Computes `value` as exporters do: from the sizes of a new input, with constants between."""
    sketch = block.sketch
    sketch.needs(10)
    sizes = _sizes_in(value)
    shape = sketch.op("Shape", block.feed(f"like_{name}", np.zeros(sizes, np.float32)))
    if value.ndim == 0:
        return sketch.op("Gather", shape, 0)
    if len(sizes) == value.size:
        return shape
    parts: list[Any] = []
    for number in value.tolist():
        if number in sizes:
            axis = sizes.index(number)
            parts.append(sketch.op("Slice", shape, [axis], [axis + 1]))
        else:
            parts.append([number])
    return sketch.op("Concat", *parts, axis=0)


def dequantize(block: Block, name: str) -> None:
    sketch = block.sketch
    start = len(block.sketch.nodes)
    sketch.needs(10)
    codes, scale = quantized(sketch.operands[name].value)
    is_matrix = codes.ndim == 2 and sketch.operands[name].role == "weights"
    if is_matrix and any(node.op_type in ("MatMul", "Gemm") for node in sketch.nodes):
        sketch.tolerance = sketch.tolerance or WEIGHT_ONLY_TOLERANCE
    block.replace_operand(name, start, sketch.op("DequantizeLinear", codes, scale, np.int8(0)))


def folded(block: Block) -> None:
    """Makes all of the block's inputs constants."""
    require(block.fed)
    block.fed.clear()


def constant_nodes(block: Block) -> None:
    constants = block.constants()
    require(constants)
    _replace_with_nodes(block, {tensor.name: {"value": tensor} for tensor in constants})


def constant_attributes(block: Block) -> None:
    """Makes Constant nodes of the numbers and lists that an attribute can hold with no tensor."""
    attributes = {}
    for tensor in block.constants():
        value = numpy_helper.to_array(tensor)
        if value.dtype.name in _ATTRIBUTES and value.ndim <= 1 and value.size:
            key = _ATTRIBUTES[value.dtype.name] + "s" * value.ndim
            attributes[tensor.name] = {key: value.tolist()}
    require(attributes)
    block.sketch.needs(12)
    _replace_with_nodes(block, attributes)


def _replace_with_nodes(block: Block, attributes: dict[str, dict[str, Any]]) -> None:
    """Replaces each constant that is a key of `attributes` with a Constant node that has them."""
    sketch = block.sketch
    nodes = []
    for name, given in attributes.items():
        nodes.append(helper.make_node("Constant", [], [name], **given))
        del sketch.operands[name]
    sketch.nodes[:0] = nodes


def constants_as_inputs(block: Block) -> None:
    """Lists the initializers among the inputs as well, as old exporters do. They are not fed."""
    require(block.constants())
    block.lists_constants = True
