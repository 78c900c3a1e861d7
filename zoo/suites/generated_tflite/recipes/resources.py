"""Variables and hash tables, which a graph that runs only once sets up."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ...tflite_graph import type_code
from ..sketch import Sketch
from ..templates import Outputs, recipe
from ..tensors import Tensor


def _handle(s: Sketch, operator: str, **fields: Any) -> Tensor:
    shape = (1,) if operator == "HASHTABLE" else ()
    handle = Tensor(s.graph.tensor(shape, "resource"), np.zeros(shape, np.int32), "resource")
    s.connect(operator, [], [handle], **fields)
    return handle


def _call_once(s: Sketch, set_up: Callable[[], None]) -> None:
    def build() -> list[Tensor]:
        set_up()
        return []

    s.connect("CALL_ONCE", [], [], initSubgraphIndex=s.subgraph(build)[0])


@recipe("CALL_ONCE")
def call_once(s: Sketch) -> Outputs:
    _call_once(s, lambda: None)
    return s.op("NEG", s.data("x", (3, 4)))


@recipe("READ_VARIABLE", "ASSIGN_VARIABLE")
def variable(s: Sketch) -> Outputs:
    """No call reads what an earlier one has written, so that each gives the same result."""
    s.typed("float32", "int32")
    x = s.data("x", s.form("shape", {"": (3, 4), "rank0": ()}))
    names = s.named(
        "variables",
        one=[("", "v")],
        two=[("", "v"), ("", "w")],
        in_containers=[("a", "v"), ("b", "v")],
    )

    def handles() -> list[Tensor]:
        return [_handle(s, "VAR_HANDLE", container=box, sharedName=name) for box, name in names]

    def set_up() -> None:
        for number, handle in enumerate(handles()):
            first_value = s.constant(s.values(f"v{number}", x.shape))
            s.connect("ASSIGN_VARIABLE", [handle, first_value], [])

    _call_once(s, set_up)
    result = x
    for handle in handles():
        if s.name == "ASSIGN_VARIABLE":
            s.connect("ASSIGN_VARIABLE", [handle, s.op("MUL", result, x)], [])
        (value,) = s.computed("READ_VARIABLE", [handle], [x.value])
        result = s.op("SUB", value, result)
    return result


@recipe("HASHTABLE_FIND", "HASHTABLE_SIZE")
def hash_table(s: Sketch) -> Outputs:
    words = np.array(["ant", "Bee", "cat dog", "", "eel"], object)
    numbers = np.array([30, -2, 7, 11, 5], np.int64)
    keys, values = s.named("keys", words=(words, numbers), numbers=(numbers, words))
    fields = {
        "tableId": 1,
        "keyDtype": type_code(keys.dtype.name),
        "valueDtype": type_code(values.dtype.name),
    }

    def set_up() -> None:
        entries = [s.constant(keys[:4]), s.constant(values[:4])]
        s.connect("HASHTABLE_IMPORT", [_handle(s, "HASHTABLE", **fields), *entries], [])

    _call_once(s, set_up)
    table = _handle(s, "HASHTABLE", **fields)
    if s.name == "HASHTABLE_SIZE":
        return s.computed(s.name, [table], [np.array([4], np.int64)])
    # The last key is not in the table, and its value is the default.
    places = np.array(s.named("wanted", vector=[2, 4, 0, 3], matrix=[[1, 4], [4, 0]]))
    if s.form("wanted", {"": False, "wanted_fed": True}):
        wanted = s.fed("wanted", keys[places])
    else:
        wanted = s.constant(keys[places])
    return s.computed(s.name, [table, wanted, s.constant(values[4:])], [values[places]])
