"""Operators that run other graphs of the file."""

from __future__ import annotations

from functools import partial
from typing import Any, Sequence

import numpy as np
from flatbuffers import flexbuffers

from ..sketch import Sketch
from ..templates import Outputs, recipe
from ..tensors import Tensor


def _body(s: Sketch, operator: str, x: Tensor, y: Tensor) -> list[Tensor]:
    """Adds what a branch or a function computes. `operator` tells one from another."""
    result = s.op(operator, x, y)
    kind = s.pick("body", "plain", "constant", "two_results", "passing_on", "nested")
    if kind == "constant":
        return [s.op("MUL", result, s.constant(s.values(operator, x.shape[-1:])))]
    if kind == "two_results":
        return [result, s.op(operator, result, x)]
    if kind == "passing_on":
        return [result, y]
    if kind == "nested":
        return _if(s, s.constant(np.array(False)), [result, y], _plain_body)
    return [result]


def _plain_body(s: Sketch, operator: str, x: Tensor, y: Tensor) -> list[Tensor]:
    return [s.op(operator, x, y)]


def _operands(s: Sketch) -> list[Tensor]:
    s.typed("float32", "int32")
    shape = s.form("shape", {"": (3, 4), "vector": (1,)})
    return [s.data("x", shape), s.data("y", shape)]


def _call(
    s: Sketch, operator: str, inputs: list[Tensor], results: Sequence[Tensor], **fields: Any
) -> list[Tensor]:
    """Adds `operator`, which returns what the tensors `results` of another graph hold."""
    return s.computed(operator, inputs, [result.value for result in results], **fields)


def _if(s: Sketch, condition: Tensor, operands: list[Tensor], body: Any) -> list[Tensor]:
    then_index, then_results = s.subgraph(partial(body, s, "ADD"), *operands)
    else_index, else_results = s.subgraph(partial(body, s, "SUB"), *operands)
    results = then_results if condition.value.all() else else_results
    inputs = [condition, *operands]
    return _call(
        s, "IF", inputs, results, thenSubgraphIndex=then_index, elseSubgraphIndex=else_index
    )


@recipe("IF")
def if_(s: Sketch) -> Outputs:
    operands = _operands(s)
    value = np.array(s.named("condition", true=True, false=False, vector=[True]))
    if s.flag("condition_constant"):
        return _if(s, s.constant(value), operands, _body)
    return _if(s, s.fed("condition", value), operands, _body)


@recipe("STABLEHLO_CASE")
def case(s: Sketch) -> Outputs:
    operands = _operands(s)
    index = s.fed("index", np.array(s.pick("index", 1, 0, 7, -1), np.int32))
    branches = []
    for operator in ("ADD", "SUB", "MUL"):
        branch, results = s.subgraph(partial(_plain_body, s, operator), *operands)
        branches.append(branch)
    return _call(s, s.name, [index, *operands], results, branchSubgraphIndices=branches)


@recipe("CALL", "STABLEHLO_COMPOSITE")
def call(s: Sketch) -> Outputs:
    operands = _operands(s)
    index, results = s.subgraph(partial(_body, s, "SUB"), *operands)
    fields: dict[str, Any]
    if s.name == "CALL":
        s.has_kernels = False
        fields = {"subgraph": index}
    else:
        fields = {"name": "zoo.difference", "decompositionSubgraphIndex": index}
        fields["compositeAttributes"] = s.named(
            "attributes", none=[], empty=list(flexbuffers.Dumps({}))
        )
    outputs = _call(s, s.name, operands, results, **fields)
    if s.flag("twice"):
        again = outputs[0].value - operands[1].value
        return s.computed(s.name, [outputs[0], operands[1]], [again], **fields)
    return outputs


@recipe("WHILE", "STABLEHLO_WHILE")
def while_(s: Sketch) -> Outputs:
    """It adds a step to a total, as many times as a counter takes to reach a limit."""
    total, step = _operands(s)
    trips = s.pick("trips", 3, 0, 1)
    shape = s.pick("counter", (), (1,)) if s.name == "WHILE" else ()
    counter = s.setting("counter", np.full(shape, 2))

    def condition(count: Tensor, *_: Tensor) -> list[Tensor]:
        return [s.op("LESS", count, s.constant(2 + trips), dtype="bool")]

    def body(count: Tensor, total: Tensor, step: Tensor) -> list[Tensor]:
        return [s.op("ADD", count, s.constant(1), dtype="int32"), s.op("ADD", total, step), step]

    state = [counter, total, step]
    final = [counter.value + trips, total.value + trips * step.value, step.value]
    s.has_kernels = s.name == "WHILE"
    results = s.computed(
        s.name,
        state,
        final,
        condSubgraphIndex=s.subgraph(condition, *state)[0],
        bodySubgraphIndex=s.subgraph(body, *state)[0],
    )
    return results[1] if s.flag("one_result") else results[:2]
