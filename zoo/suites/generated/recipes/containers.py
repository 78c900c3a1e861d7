"""Sequences, optionals and control flow. Models begin and end with tensors, as builds need."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ..schemas import Call, call, recipe
from ..sketch import Sketch, code_of, require

_DTYPES = ("float32", "float16", "float64", "int64")


def _sequence(s: Sketch) -> str:
    s.typed(*_DTYPES)
    shape = s.shape(2, least=1, empty=False)
    items = [s.data(f"x{index}", shape) for index in range(3)]
    return s.op("SequenceConstruct", *items)


def _joined(s: Sketch, sequence_call: Call) -> Call:
    """Concatenates the sequence that `sequence_call` returns, so that it can be compared."""
    rank = s.operands["x0"].value.ndim

    def after(y: str) -> str:
        return s.declare(s.op("ConcatFromSequence", y, axis=0), rank)

    return sequence_call._replace(after=after)


@recipe("SequenceConstruct", typed_by=None)
def construct(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    count = s.pick("inputs", 2, 1)
    items = [s.data(f"x{index}", (2, 3)) for index in range(count)]
    return _joined(s, call(*items))


@recipe("SequenceEmpty", typed_by=None)
def empty(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    x = s.data("x", (2, 3))

    def after(y: str) -> str:
        return s.declare(s.op("SequenceAt", s.op("SequenceInsert", y, x), 0), 2)

    return call(dtype=code_of(s.dtype))._replace(after=after)


@recipe("SequenceAt", typed_by=None)
def at(s: Sketch) -> Call:
    return call(_sequence(s), s.pick("position", 1, 0, -1))


@recipe("SequenceErase", typed_by=None)
def erase(s: Sketch) -> Call:
    return _joined(s, call(_sequence(s), s.pick("position", 1, 0, -3)))


@recipe("SequenceInsert", typed_by=None)
def insert(s: Sketch) -> Call:
    sequence = _sequence(s)
    more = s.data("more", s.operands["x0"].value.shape)
    return _joined(s, call(sequence, more, s.pick("position", 1, 0, 3, -1)))


@recipe("SequenceLength", typed_by=None)
def length(s: Sketch) -> Call:
    return call(_sequence(s))


@recipe("ConcatFromSequence", typed_by=None)
def concat(s: Sketch) -> Call:
    return call(_sequence(s), axis=s.pick("axis", 0, -1, 1))


@recipe("SplitToSequence")
def split(s: Sketch) -> Call:
    sizes = s.named("split", list=[1, 3], size=2, none=None, uneven_size=3)
    keepdims = s.pick("keepdims", None, 0) if sizes is None else None
    wanted = call(s.data("x", (4, 4)), sizes, axis=s.pick("axis", None, -1), keepdims=keepdims)

    def after(y: str) -> str:
        return s.declare(s.op("SequenceAt", y, 1), 2 if keepdims is None else 1)

    return wanted._replace(after=after, kept=("split",))


def _body(s: Sketch, nodes: list[Any], inputs: list[Any], outputs: list[str]) -> Any:
    """Makes a subgraph. Each of `inputs` is a declaration, or a name for the sketch's dtype."""
    declared_inputs = []
    for given in inputs:
        if isinstance(given, str):
            declared_inputs.append(helper.make_tensor_value_info(given, code_of(s.dtype), None))
        else:
            declared_inputs.append(given)
    declared_outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return helper.make_graph(nodes, outputs[-1], declared_inputs, declared_outputs)


@recipe("SequenceMap", typed_by=None)
def map_(s: Sketch) -> Call:
    sequence = _sequence(s)
    node = helper.make_node("Mul", ["item", "by"], ["mapped"])
    body = _body(s, [node], inputs=["item", "by"], outputs=["mapped"])
    return _joined(s, call(sequence, s.data("factor", ()), body=body))


@recipe("Optional")
def optional(s: Sketch) -> Call:
    if s.flag("empty"):
        kind = helper.make_tensor_type_proto(code_of(s.dtype), [2])
        return call(type=kind)._replace(after=lambda y: s.op("OptionalHasElement", y))
    wanted = call(s.data("x", (2, 3)))
    return wanted._replace(after=lambda y: s.op("OptionalGetElement", y), kept=("input",))


@recipe("OptionalGetElement OptionalHasElement", typed_by=None)
def of_optional(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    x = s.data("x", (2, 3))
    is_plain = s.flag("of_tensor")
    if is_plain:
        s.needs(18)
        return call(x)
    return call(s.op("Optional", x))


@recipe("If", typed_by=None)
def if_(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    x = s.data("x", s.shape())
    is_true = not s.flag("false")
    node = s.named(
        "else",
        alike=helper.make_node("Abs", [x], ["otherwise"]),
        same=helper.make_node("Identity", [x], ["otherwise"]),
        longer=helper.make_node("Concat", [x, x], ["otherwise"], axis=0),
    )
    s.cross("cond_fed")
    s.together("nested", "two_outputs", "cond_fed")
    has_two = s.flag("two_outputs")

    def branch(first: Any) -> Any:
        nodes = [first]
        if has_two:
            nodes.append(helper.make_node("Add", [x, x], [f"{first.output[0]}_sum"]))
        return _body(s, nodes, [], [step.output[0] for step in nodes])

    then_branch = branch(helper.make_node("Neg", [x], ["then"]))
    if s.flag("own_constant"):
        then_branch = branch(helper.make_node("Mul", [x, "factor"], ["then"]))
        then_branch.initializer.append(numpy_helper.from_array(np.array(3, s.dtype), "factor"))
    if s.flag("optional_parts"):  # an input that is left out, and a second output
        require(not has_two and s.operands[x].value.size > 1)
        s.needs(12)
        steps = [
            helper.make_node("Clip", [x, "", s.constant(1, s.dtype)], ["clipped"]),
            helper.make_node("TopK", ["clipped", s.constant([1])], ["best", "place"]),
            helper.make_node("Sub", [x, "best"], ["then"]),
        ]
        then_branch = _body(s, steps, [], ["then"])
    if s.flag("nested"):
        names = [f"inner_{output.name}" for output in then_branch.output]
        unused = branch(helper.make_node("Abs", [x], ["unused"]))
        condition = s.fed("inner_condition", np.array(False))
        inner = helper.make_node(
            "If", [condition], names, then_branch=unused, else_branch=then_branch
        )
        then_branch = _body(s, [inner], [], names)
    return call(
        np.array([is_true] if s.flag("condition_size1") else is_true),
        then_branch=then_branch,
        else_branch=branch(node),
    )._replace(outputs=1 + has_two)


@recipe("Loop", typed_by=None)
def loop(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    x = s.data("x", s.shape(2, empty=False))
    turns = s.pick("turns", 3, 1, 0)
    nodes = [
        helper.make_node("Add", ["total", x], ["next"]),
        helper.make_node("Identity", ["next"], ["seen"]),
        helper.make_node("Less", ["turn", s.constant(s.pick("stops_after", 4, 1))], ["more"]),
    ]
    if s.opsets[""] < 9:  # Less took no integers.
        nodes[-1] = helper.make_node("Identity", ["going"], ["more"])
        require("no_M" not in s.choices.taken)
    turn = helper.make_tensor_value_info("turn", code_of("int64"), [])
    going = helper.make_tensor_value_info("going", code_of("bool"), [])
    body = _body(s, nodes, inputs=[turn, going, "total"], outputs=["more", "next", "seen"])
    rank = s.operands[x].value.ndim
    taken = set(s.choices.taken)
    require("only_required_inputs" not in taken and not {"no_M", "no_cond"} <= taken)  # or no end
    wanted = call(turns, np.array(True), x, body=body)
    return wanted._replace(outputs=2, ranks=(rank, rank + 1))


@recipe("Scan", typed_by=None)
def scan(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    nodes = [
        helper.make_node("Add", ["total", "item"], ["next"]),
        helper.make_node("Identity", ["next"], ["seen"]),
    ]
    body = _body(s, nodes, ["total", "item"], ["next", "seen"])
    if s.opsets[""] < 9:  # Its operands had a batch axis, and their lengths came first.
        operands = s.data("start", (2, 3)), s.data("x", (2, 4, 3))
        return call(None, *operands, body=body, num_scan_inputs=1)._replace(outputs=2)
    names = ("input_axes", "input_directions", "output_axes", "output_directions")
    return call(
        s.data("start", [3]),
        s.data("x", (3, 3)),
        body=body,
        num_scan_inputs=1,
        **{f"scan_{name}": s.pick(name, None, [1]) for name in names},
    )._replace(outputs=2)
