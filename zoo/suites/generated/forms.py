"""The choices that any block has: where its operands come from, and what surrounds it."""

from __future__ import annotations

from functools import partial
from typing import Callable

import numpy as np
from onnx import TensorProto, helper

from .blocks import Block, copied
from .choices import Kind, Offer
from .sketch import FLOATS, WEIGHT_ONLY_TOLERANCE, Operand, require
from .values import quantized

Form = Callable[[Block], None]
_MOST_EXPOSED = 8
# Steps of about 0.05 span the data, and values seldom fall exactly between two of them.
_SCALE = 0.047


def apply_forms(block: Block, is_pattern: bool) -> None:
    """Optimizers match patterns, so those get more of the forms than single operators do."""
    sketch = block.sketch
    more = Kind.FORM if is_pattern else Kind.RARE

    def choose(topic: str, usual: dict[str, Form], others: dict[str, Form]) -> None:
        nothing: dict[str, Form | None] = {"": None}
        chosen = [
            sketch.form(topic, {**nothing, **usual}),
            sketch.form(topic, {**nothing, **others}, more),
        ]
        require(not all(chosen))
        for form in filter(None, chosen):
            form(block)

    inner = [n for node in sketch.nodes for n in node.output if n not in block.outputs]
    inner = [name for name in inner if block.dtype_of(name)][:_MOST_EXPOSED]
    exposing = {"": "", **{f"exposes_{name.partition('_')[0]}": name for name in inner}}
    if exposed := sketch.form("exposure", exposing):
        block.outputs.append(exposed)
    qdq = {f"qdq_{name}": partial(_quantized, dtype=name) for name in ("uint8", "int8")}
    choose(
        "surroundings",
        {"qdq_uint8": qdq.pop("qdq_uint8"), "transposed": _transposed},
        {**qdq, "between": _between, "chained": _chained, "twins": _twins, "diamond": _diamond},
    )
    for name, operand in list(sketch.operands.items()):
        if operand.is_named and operand.role != "data":
            _choose_source(block, name, more)
    choose("constants", {"folded": _folded}, {"constant_nodes": _constant_nodes})
    choose("body", {}, {"in_If": _in_if, "in_constant_If": _in_constant_if, "in_Loop": _in_loop})
    block.symbolic_axes = max(
        sketch.form("sizes", {"": 0, "symbolic": 9}),
        sketch.form("sizes", {"": 0, "symbolic_batch": 1}, Kind.RARE),
    )
    require(not block.symbolic_axes or any(value.ndim for value in block.fed.values()))


def _choose_source(block: Block, name: str, more: Kind) -> None:
    sketch, value = block.sketch, block.sketch.operands[name].value
    others = {"": ""}
    if value.dtype == np.float32 and value.size:
        others[f"{name}_dequantized"] = "dequantized"
    if value.dtype == np.int64 and any(each.ndim for each in block.fed.values()):
        others[f"{name}_from_shape"] = "from_shape"
    topic = f"source of {name}"
    source = sketch.choices.among(Offer(topic, Kind.FORM, name), {"": "", f"{name}_fed": "fed"})
    source += sketch.choices.among(Offer(topic, more, name), others)
    start = len(sketch.nodes)
    if source == "fed":
        block.fed[name] = value
    elif source == "dequantized":
        _dequantize(block, name)
    elif source == "from_shape":
        data, array = next(each for each in block.fed.items() if each[1].ndim)
        size = sketch.op("Gather", sketch.op("Shape", data), 0)
        block.replace_operand(name, start, sketch.op("Add", size, value - array.shape[0]))


def _dequantize(block: Block, name: str) -> None:
    sketch, start = block.sketch, len(block.sketch.nodes)
    sketch.needs(10)
    codes, scale = quantized(sketch.operands[name].value)
    is_matrix = codes.ndim == 2 and sketch.operands[name].role == "weights"
    if is_matrix and any(node.op_type in ("MatMul", "Gemm") for node in sketch.nodes):
        sketch.tolerance = sketch.tolerance or WEIGHT_ONLY_TOLERANCE
    block.replace_operand(name, start, sketch.op("DequantizeLinear", codes, scale, np.int8(0)))


def _float_data(block: Block) -> list[str]:
    return [name for name, value in block.fed.items() if value.dtype.name in FLOATS]


def _after(block: Block, step: Callable[[str], str]) -> None:
    """`step` keeps the dtype and the rank of each output."""
    for index, name in enumerate(block.outputs):
        block.outputs[index] = step(name)
        block.types[block.outputs[index]] = block.types[name]


def _quantized(block: Block, dtype: str) -> None:
    sketch, zero, tolerance = (
        block.sketch,
        np.array(125 if dtype == "uint8" else -3, dtype),
        block.sketch.tolerance,
    )
    require(sketch.dtype == "float32" and sketch.is_continuous and _float_data(block))
    require(all(block.dtype_of(name) == "float32" for name in block.outputs))
    sketch.needs(10)
    for name in _float_data(block):
        block.replace_operand(name, len(sketch.nodes), sketch.quantize(name, _SCALE, zero))
    for name, operand in list(sketch.operands.items()):
        if operand.role == "weights" and operand.value.ndim > 1:
            operand.is_named = False
            _dequantize(block, name)
    _after(block, lambda name: sketch.quantize(name, _SCALE, zero))
    sketch.tolerance = tolerance  # The usual one allows for steps, now that there are some.


def _transposed(block: Block) -> None:
    """Optimizers push a Transpose through the block, to cancel it against another."""
    sketch, wide = block.sketch, [name for name, value in block.fed.items() if value.ndim > 1]
    require(wide and all(map(block.dtype_of, block.outputs)))

    def last_second(rank: int) -> list[int]:
        return [0, rank - 1, *range(1, rank - 1)] if rank > 2 else list(range(rank))[::-1]

    def back(name: str) -> str:
        undoing = np.argsort(last_second(len(block.shape_of(name)))).tolist()
        return sketch.op("Transpose", name, perm=undoing) if len(undoing) > 1 else name

    for name in wide:
        perm = last_second(block.fed[name].ndim)
        block.feed(name, block.fed[name].transpose(np.argsort(perm)))
        block.replace_operand(name, len(sketch.nodes), sketch.op("Transpose", name, perm=perm))
    _after(block, back)


def _between(block: Block) -> None:
    """Many rules leave alone what touches the graph's inputs or outputs."""
    sketch = block.sketch
    require(_float_data(block) and all(block.dtype_of(name) in FLOATS for name in block.outputs))
    for name in _float_data(block):
        block.feed(name, np.asarray(-block.fed[name]))
        block.replace_operand(name, len(sketch.nodes), sketch.op("Neg", name))
    _after(block, partial(sketch.op, "Neg"))


def _second_copy(block: Block, roles: tuple[str, ...], names: dict[str, str]) -> list[str]:
    """Its operands of those roles have other values. It shares the rest with the first."""
    sketch = block.sketch
    require(not any(attribute.HasField("g") for n in sketch.nodes for attribute in n.attribute))
    for name, operand in list(sketch.operands.items()):
        if operand.role in roles and name not in names and operand.value.dtype.name in FLOATS:
            names[name], value = f"{name}_again", np.roll(operand.value, 1, axis=None)
            sketch.operands[names[name]] = Operand(value, operand.role, is_named=False)
            if name in block.fed:
                block.fed[names[name]] = value
    sketch.nodes += copied(sketch.nodes, names, "_again")
    for name in list(block.types):
        block.types[names.get(name, name)] = block.types[name]
        if name in sketch.declared:
            sketch.declared[names[name]] = sketch.declared[name]
    return [names[name] for name in block.outputs]


def _chained(block: Block) -> None:
    sketch, output = block.sketch, block.outputs[0]
    require(_float_data(block) and sketch.is_continuous and sketch.takes_any_value)
    name = _float_data(block)[0]
    require(block.dtype_of(output) == block.fed[name].dtype.name)
    require(block.shape_of(output) == block.fed[name].shape)
    first = len(sketch.nodes)
    names = {name: "the first output"}
    block.outputs = _second_copy(block, ("weights",), names)
    for node in sketch.nodes[first:]:
        node.input[:] = [output if each == names[name] else each for each in node.input]


def _twins(block: Block) -> None:
    block.outputs += _second_copy(block, ("data", "weights"), {})


def _diamond(block: Block) -> None:
    require(all(block.dtype_of(name) in FLOATS for name in block.outputs))
    others = dict(zip(block.outputs, _second_copy(block, (), {})))
    _after(block, lambda name: block.sketch.op("Add", name, others[name]))


def _folded(block: Block) -> None:
    require(block.fed)
    block.fed.clear()


def _constant_nodes(block: Block) -> None:
    constants, sketch = block.constants(), block.sketch
    require(constants)
    sketch.nodes[:0] = [helper.make_node("Constant", [], [c.name], value=c) for c in constants]
    for each in constants:
        del sketch.operands[each.name]


def _in_if(block: Block, condition: str | None = None) -> None:
    """Its constants stay outside."""
    sketch, names = block.sketch, dict[str, str]()
    require(all(map(block.dtype_of, block.outputs)))
    require(not any(attribute.HasField("g") for n in sketch.nodes for attribute in n.attribute))
    then_branch, else_branch = block.body([]), block.body([])
    del else_branch.node[:]
    else_branch.node.extend(copied(sketch.nodes, names, "_else"))
    for each in else_branch.output:
        each.name = names[each.name]
    sketch.nodes = []
    made = sketch.many(
        "If",
        len(block.outputs),
        condition or block.feed("condition", np.array(True)),
        then_branch=then_branch,
        else_branch=else_branch,
    )
    block.types.update(zip(made, map(block.types.__getitem__, block.outputs)))
    block.outputs = made


def _in_constant_if(block: Block) -> None:
    _in_if(block, block.sketch.constant(np.array(False)))


def _in_loop(block: Block) -> None:
    """Two turns, whose outputs are stacked. Its constants go inside."""
    sketch = block.sketch
    require(all(map(block.dtype_of, block.outputs)))
    sketch.needs(11)
    scalar = partial(helper.make_tensor_value_info, shape=[])
    constants = block.constants()
    body = block.body(
        [scalar("turn", TensorProto.INT64), scalar("goes_on", TensorProto.BOOL)], constants
    )
    body.node.append(helper.make_node("Identity", ["goes_on"], ["goes_further"]))
    body.output.insert(0, scalar("goes_further", TensorProto.BOOL))
    for each in constants:
        del sketch.operands[each.name]
    sketch.nodes = []
    turns, goes = sketch.setting("turns", 2), sketch.setting("goes", np.array(True))
    made = sketch.many("Loop", len(block.outputs), turns, goes, body=body)
    for stacked, name in zip(made, block.outputs):
        code, rank = block.types[name].tensor_type.elem_type, len(block.shape_of(name))
        block.types[stacked] = helper.make_tensor_type_proto(code, [None] * (rank + 1))
    block.outputs = made
