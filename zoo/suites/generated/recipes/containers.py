"""Sequences, optionals and control flow. Models begin and end with tensors, as builds need."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper

from ..schemas import Call, call, recipe
from ..sketch import Sketch, code_of

_DTYPES = ("float32", "float16", "float64", "int64")


def _sequence(s: Sketch) -> str:
    s.typed(*_DTYPES)
    shape = s.shape(2, least=1, empty=False)
    return s.op("SequenceConstruct", *(s.data(f"x{n}", shape) for n in range(3)))


def _joined(s: Sketch, made: Call, rank: int | None = None) -> Call:
    rank = s.operands["x0"].value.ndim if rank is None else rank
    return made._replace(after=lambda y: s.declare(s.op("ConcatFromSequence", y, axis=0), rank))


@recipe("SequenceConstruct", typed_by=None)
def construct(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    return _joined(s, call(*(s.data(f"x{n}", (2, 3)) for n in range(s.pick("inputs", 2, 1)))))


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
    return call(_sequence(s), axis=s.pick("axis", 0, -1))


@recipe("SplitToSequence")
def split(s: Sketch) -> Call:
    sizes = s.named("split", list=[1, 3], size=2, none=None)
    keepdims = s.pick("keepdims", None, 0) if sizes is None else None
    made = call(s.data("x", (4, 4)), sizes, axis=s.pick("axis", None, -1), keepdims=keepdims)

    def after(y: str) -> str:
        return s.declare(s.op("SequenceAt", y, 1), 2 if keepdims is None else 1)

    return made._replace(after=after, kept=("split",))


def _body(s: Sketch, nodes: list[Any], inputs: list[Any], outputs: list[str]) -> Any:
    """An input is a name of the chosen dtype, or a whole declaration."""
    typed = [
        helper.make_tensor_value_info(each, code_of(s.dtype), None)
        if isinstance(each, str)
        else each
        for each in inputs
    ]
    results = list(map(helper.make_empty_tensor_value_info, outputs))
    return helper.make_graph(nodes, outputs[-1], typed, results)


@recipe("SequenceMap", typed_by=None)
def map_(s: Sketch) -> Call:
    sequence = _sequence(s)
    body = _body(
        s, [helper.make_node("Mul", ["item", "by"], ["mapped"])], ["item", "by"], ["mapped"]
    )
    return _joined(s, call(sequence, s.data("factor", ()), body=body))


@recipe("Optional")
def optional(s: Sketch) -> Call:
    if s.flag("empty"):
        kind = helper.make_tensor_type_proto(code_of(s.dtype), [2])
        return call(type=kind)._replace(after=lambda y: s.op("OptionalHasElement", y))
    made = call(s.data("x", (2, 3)))
    return made._replace(after=lambda y: s.op("OptionalGetElement", y), kept=("input",))


@recipe("OptionalGetElement OptionalHasElement", typed_by=None)
def of_optional(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    x, is_plain = s.data("x", (2, 3)), s.flag("of_tensor")
    s.needs(18 if is_plain else 1)
    return call(x if is_plain else s.op("Optional", x))


@recipe("If", typed_by=None)
def if_(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    x, is_true = s.data("x", s.shape()), not s.flag("false")
    other = s.named("else", alike=("Abs", [x]), same=("Identity", [x]), longer=("Concat", [x, x]))
    node = helper.make_node(*other, ["otherwise"], axis=0 if other[0] == "Concat" else None)
    return call(
        np.array([is_true] if s.flag("condition_size1") else is_true),
        then_branch=_body(s, [helper.make_node("Neg", [x], ["then"])], [], ["then"]),
        else_branch=_body(s, [node], [], ["otherwise"]),
    )._replace(outputs=1)


@recipe("Loop", typed_by=None)
def loop(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    x, turns = s.data("x", s.shape(2, empty=False)), s.pick("turns", 3, 1, 0)
    nodes = [
        helper.make_node("Add", ["total", x], ["next"]),
        helper.make_node("Identity", ["next"], ["seen"]),
        helper.make_node("Less", ["turn", s.constant(s.pick("stops_after", 4, 1))], ["more"]),
    ]
    scalars = [("turn", "int64"), ("going", "bool")]
    inputs = [helper.make_tensor_value_info(n, code_of(dtype), []) for n, dtype in scalars]
    body, rank = (
        _body(s, nodes, [*inputs, "total"], ["more", "next", "seen"]),
        s.operands[x].value.ndim,
    )
    s.needs(9)
    made = call(turns, np.array(True), x, body=body)
    return made._replace(outputs=2, ranks=(rank, rank + 1))


@recipe("Scan", typed_by=None)
def scan(s: Sketch) -> Call:
    s.typed(*_DTYPES)
    s.needs(9)
    nodes = [
        helper.make_node("Add", ["total", "item"], ["next"]),
        helper.make_node("Identity", ["next"], ["seen"]),
    ]
    names = ("input_axes", "input_directions", "output_axes", "output_directions")
    return call(
        s.data("start", [3]),
        s.data("x", (3, 3)),
        body=_body(s, nodes, ["total", "item"], ["next", "seen"]),
        num_scan_inputs=1,
        **{f"scan_{name}": s.pick(name, None, [1]) for name in names},
    )._replace(outputs=2)
