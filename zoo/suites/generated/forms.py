"""The choices that any block has: where its operands come from, and what surrounds it."""

from __future__ import annotations

from functools import partial
from typing import Callable

import numpy as np
from onnx import TensorProto, helper

from . import constants
from .blocks import Block, copied, rename_tensors
from .choices import Kind
from .sketch import FLOATS, Operand, require

Form = Callable[[Block], None]
_MOST_EXPOSED = 8
# Steps of about 0.05 span the data, and values seldom fall exactly between two of them.
_SCALE = 0.047


def apply_forms(block: Block, is_pattern: bool) -> None:
    """Offers every form for `block`, and applies those that were taken.

    Optimizers match patterns, so a pattern is covered in more forms than a single operator is.
    """
    extra_kind = Kind.FORM if is_pattern else Kind.RARE

    def choose(topic: str, usual: dict[str, Form], extra: dict[str, Form]) -> None:
        default: dict[str, Form | None] = {"": None}
        usual_form = block.sketch.form(topic, {**default, **usual})
        extra_form = block.sketch.form(topic, {**default, **extra}, extra_kind)
        require(not (usual_form and extra_form))
        form = usual_form or extra_form
        if form:
            form(block)

    _choose_exposed_tensor(block)
    choose(
        "surroundings",
        usual={"qdq_uint8": partial(_quantized, dtype="uint8"), "transposed": _transposed},
        extra={
            "qdq_int8": partial(_quantized, dtype="int8"),
            "between": _between,
            "chained": _chained,
            "twins": _twins,
            "diamond": _diamond,
        },
    )
    _choose_zero_points(block)
    if not is_pattern:
        constants.cross_fed_settings(block)
    constants.choose_sources(block, extra_kind)
    choose(
        "constants",
        usual={
            "folded": constants.folded,
            "constant_nodes": constants.constant_nodes,
            "constant_attributes": constants.constant_attributes,
            "constants_as_inputs": constants.constants_as_inputs,
        },
        extra={},
    )
    bodies: dict[str, Form] = {
        "in_If": _in_if,
        "in_constant_If": _in_constant_if,
        "in_Loop": _in_loop,
    }
    choose("body", usual={}, extra=bodies)
    _choose_symbolic_axes(block)


def _choose_exposed_tensor(block: Block) -> None:
    """Offers to make an inner tensor an output as well, so that no fusion may remove it."""
    inner = []
    for node in block.sketch.nodes:
        for name in node.output:
            if name not in block.outputs and block.dtype_of(name):
                inner.append(name)
    options = {"": ""}
    for name in inner[:_MOST_EXPOSED]:
        node_name = name.partition("_")[0]
        options[f"exposes_{node_name}"] = name
    exposed = block.sketch.form("exposure", options)
    if exposed:
        block.outputs.append(exposed)


def _choose_zero_points(block: Block) -> None:
    """Offers to leave the zero point out of each QuantizeLinear and DequantizeLinear."""
    sketch = block.sketch
    sketch.together("qdq_uint8", "no_zero_points")
    nodes = []
    for node in sketch.nodes:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear") and len(node.input) == 3:
            nodes.append(node)
    if len(nodes) < 2 or not sketch.form("zero points", {"": False, "no_zero_points": True}):
        return
    for node in nodes:
        del node.input[2]
    for name in _float_data(block):  # With no zero point, codes are unsigned and start at zero.
        block.feed(name, np.asarray(np.abs(block.fed[name])))


def _choose_symbolic_axes(block: Block) -> None:
    block.symbolic_axes = max(
        block.sketch.form("sizes", {"": 0, "symbolic": 9}),
        block.sketch.form("sizes", {"": 0, "symbolic_batch": 1}, Kind.RARE),
    )
    if block.symbolic_axes:
        require(block.inputs_with_axes())


def _float_data(block: Block) -> list[str]:
    return [name for name, value in block.fed.items() if value.dtype.name in FLOATS]


def _after(block: Block, step: Callable[[str], str]) -> None:
    """Passes each output of `block` through `step`, which must keep its dtype and its rank."""
    for index, name in enumerate(block.outputs):
        new_output = step(name)
        block.outputs[index] = new_output
        block.types[new_output] = block.types[name]


def _quantized(block: Block, dtype: str) -> None:
    """Rounds the block's data and outputs to `dtype`, and its weights to int8."""
    sketch = block.sketch
    zero = np.array(125 if dtype == "uint8" else -3, dtype)
    tolerance = block.sketch.tolerance
    require(sketch.dtype == "float32" and sketch.is_continuous and _float_data(block))
    require(all(block.dtype_of(name) == "float32" for name in block.outputs))
    sketch.needs(10)
    for name in _float_data(block):
        block.replace_operand(name, len(sketch.nodes), sketch.quantize(name, _SCALE, zero))
    for name, operand in list(sketch.operands.items()):
        if operand.role == "weights" and operand.value.ndim > 1:
            operand.is_named = False
            constants.dequantize(block, name)
    _after(block, lambda name: sketch.quantize(name, _SCALE, zero))
    sketch.tolerance = tolerance  # For a quantized output, the usual one allows for steps.


def _transposed(block: Block) -> None:
    """Puts `block` between Transposes, which optimizers push through it so that they cancel."""
    sketch = block.sketch
    wide = [name for name, value in block.fed.items() if value.ndim > 1]
    require(wide and block.has_tensor_outputs())

    def last_second(rank: int) -> list[int]:
        """Returns the permutation that moves the last axis to second place, or flips a matrix."""
        if rank > 2:
            return [0, rank - 1, *range(1, rank - 1)]
        return list(reversed(range(rank)))

    def back(name: str) -> str:
        undoing = np.argsort(last_second(len(block.shape_of(name)))).tolist()
        if len(undoing) > 1:
            return sketch.op("Transpose", name, perm=undoing)
        return name

    for name in wide:
        perm = last_second(block.fed[name].ndim)
        block.feed(name, block.fed[name].transpose(np.argsort(perm)))
        block.replace_operand(name, len(sketch.nodes), sketch.op("Transpose", name, perm=perm))
    _after(block, back)


def _between(block: Block) -> None:
    """Puts `block` between two Negs, as many rules leave alone what touches an input or output."""
    sketch = block.sketch
    require(_float_data(block) and block.has_float_outputs())
    for name in _float_data(block):
        block.feed(name, np.asarray(-block.fed[name]))
        block.replace_operand(name, len(sketch.nodes), sketch.op("Neg", name))
    _after(block, partial(sketch.op, "Neg"))


def _second_copy(block: Block, roles: tuple[str, ...], new_names: dict[str, str]) -> list[str]:
    """Adds a copy of the block's nodes, and returns the copy's outputs.

    The copy gets other values for its float operands of those `roles`, and reads the tensors in
    `new_names` under their new names. It shares all other operands with the original.
    """
    sketch = block.sketch
    require(not block.has_subgraphs())
    for name, operand in list(sketch.operands.items()):
        if operand.role in roles and name not in new_names and operand.value.dtype.name in FLOATS:
            new_name = f"{name}_again"
            value = np.roll(operand.value, 1, axis=None)
            new_names[name] = new_name
            sketch.operands[new_name] = Operand(value, operand.role, is_named=False)
            if name in block.fed:
                block.fed[new_name] = value
    sketch.nodes += copied(sketch.nodes, new_names, "_again")
    for name in list(block.types):
        block.types[new_names.get(name, name)] = block.types[name]
        if name in sketch.declared:
            sketch.declared[new_names[name]] = sketch.declared[name]
    return [new_names[name] for name in block.outputs]


def _chained(block: Block) -> None:
    """Feeds the block's first output to a second copy of it."""
    sketch = block.sketch
    output = block.outputs[0]
    require(_float_data(block) and sketch.is_continuous and sketch.takes_any_value)
    data = _float_data(block)[0]
    require(block.dtype_of(output) == block.fed[data].dtype.name)
    require(block.shape_of(output) == block.fed[data].shape)
    start = len(sketch.nodes)
    placeholder = "the first output"
    block.outputs = _second_copy(block, roles=("weights",), new_names={data: placeholder})
    rename_tensors(sketch.nodes[start:], {placeholder: output})


def _twins(block: Block) -> None:
    """Puts a copy with other data and weights beside `block`."""
    block.outputs += _second_copy(block, roles=("data", "weights"), new_names={})


def _diamond(block: Block) -> None:
    """Computes `block` twice from the same operands, and adds the results."""
    require(block.has_float_outputs())
    copy_of = dict(zip(block.outputs, _second_copy(block, roles=(), new_names={})))
    _after(block, lambda name: block.sketch.op("Add", name, copy_of[name]))


def _in_if(block: Block, condition: str | None = None) -> None:
    """Moves the block's nodes into both branches of an If. Its constants stay outside."""
    sketch = block.sketch
    require(block.has_tensor_outputs())
    require(not block.has_subgraphs())
    then_branch = block.body([])
    else_branch = block.body([])
    new_names: dict[str, str] = {}
    del else_branch.node[:]
    else_branch.node.extend(copied(sketch.nodes, new_names, "_else"))
    for output in else_branch.output:
        output.name = new_names[output.name]

    sketch.nodes = []
    if condition is None:
        condition = block.feed("condition", np.array(True))
    outputs = sketch.many(
        "If", len(block.outputs), condition, then_branch=then_branch, else_branch=else_branch
    )
    for outer, inner in zip(outputs, block.outputs):
        block.types[outer] = block.types[inner]
    block.outputs = outputs


def _in_constant_if(block: Block) -> None:
    _in_if(block, block.sketch.constant(np.array(False)))


def _in_loop(block: Block) -> None:
    """Moves `block` and its constants into a Loop of two turns, whose outputs are stacked."""
    sketch = block.sketch
    require(block.has_tensor_outputs())
    sketch.needs(11)
    scalar = partial(helper.make_tensor_value_info, shape=[])
    initializers = block.constants()
    body = block.body(
        [scalar("turn", TensorProto.INT64), scalar("goes_on", TensorProto.BOOL)], initializers
    )
    body.node.append(helper.make_node("Identity", ["goes_on"], ["goes_further"]))
    body.output.insert(0, scalar("goes_further", TensorProto.BOOL))
    for tensor in initializers:
        del sketch.operands[tensor.name]
    sketch.nodes = []
    turns = sketch.setting("turns", 2)
    goes = sketch.setting("goes", np.array(True))
    outputs = sketch.many("Loop", len(block.outputs), turns, goes, body=body)
    for stacked, name in zip(outputs, block.outputs):
        code = block.types[name].tensor_type.elem_type
        rank = len(block.shape_of(name))
        block.types[stacked] = helper.make_tensor_type_proto(code, [None] * (rank + 1))
    block.outputs = outputs
