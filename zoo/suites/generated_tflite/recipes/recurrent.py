"""Recurrent layers. Their states are variable tensors, which start at zero unless they are fed.

None of them is quantized.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...generated.choices import require
from ...tflite_graph import schema
from ..sketch import Shape, Sketch
from ..templates import Outputs, recipe
from ..tensors import Tensor
from ..weights import weights

_BATCH = 3
_WIDTH = 5
_UNITS = 4


def _matrix(s: Sketch, name: str, shape: Shape) -> Tensor:
    return weights(s, name, shape, 0, ("constant", "fed"))


def _vector(s: Sketch, name: str, size: int = _UNITS) -> Tensor:
    return s.constant(s.values(name, (size,), -1, 1))


def _state(s: Sketch, name: str, size: int = _UNITS) -> Tensor:
    if s.pick("state", "fed", "zero") == "fed":
        return s.fed(name, s.values(name, (_BATCH, size), -1, 1), isVariable=True)
    return s.tensor(np.zeros((_BATCH, size), np.float32), isVariable=True)


def _activation(s: Sketch) -> dict[str, Any]:
    names = ["tanh", "relu", "relu6"]
    if "LSTM" not in s.name:  # With none, its kernel reads a stale buffer for the cell's state.
        names.append("none")
    name = s.pick("activation", *names)
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, name.upper())}


def _input(s: Sketch) -> tuple[Tensor, dict[str, Any]]:
    """Adds one step or a sequence, as the operator takes it. Returns it and the options for it."""
    fields = _activation(s)
    if "SEQUENCE" not in s.name:
        return s.data("x", (_BATCH, _WIDTH)), fields
    steps = s.pick("steps", 2, 1)
    fields["timeMajor"] = s.flag("time_major", about="layout")
    if fields["timeMajor"]:
        return s.data("x", (steps, _BATCH, _WIDTH)), fields
    return s.data("x", (_BATCH, steps, _WIDTH)), fields


def _both_ways(s: Sketch, inputs: list[Tensor | None], fields: dict[str, Any]) -> Outputs:
    is_merged = s.flag("merged", about="layout")
    # The LSTM's kernel leaves a part of a merged output unwritten if the batch comes first.
    require(fields["timeMajor"] or not is_merged or s.name.endswith("RNN"))
    dtypes = ["float32"] * (1 if is_merged else 2)
    return s.many(s.name, inputs, dtypes, mergeOutputs=is_merged, **fields)


def _rnn_cell(s: Sketch, name: str) -> list[Tensor | None]:
    return [
        _matrix(s, f"{name}_input", (_UNITS, _WIDTH)),
        _matrix(s, f"{name}_recurrent", (_UNITS, _UNITS)),
        _vector(s, f"{name}_bias"),
        _state(s, f"{name}_state"),
    ]


@recipe("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(s: Sketch) -> Outputs:
    x, fields = _input(s)
    return s.op(s.name, x, *_rnn_cell(s, "cell"), **fields)


@recipe("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(s: Sketch) -> Outputs:
    x, fields = _input(s)
    inputs = [x, *_rnn_cell(s, "forward"), *_rnn_cell(s, "backward")]
    if s.flag("auxiliary"):
        inputs.append(s.data("auxiliary", x.shape))
        inputs.append(_matrix(s, "forward_auxiliary", (_UNITS, _WIDTH)))
        inputs.append(_matrix(s, "backward_auxiliary", (_UNITS, _WIDTH)))
    else:
        inputs += [None] * 3
    return _both_ways(s, inputs, fields)


class _LstmCell:
    """The operands of an LSTM in one direction. By default it has none of the optional ones."""

    def __init__(self, s: Sketch, name: str) -> None:
        self._has_input_gate = s.flag("input_gate", about="gates")
        is_projected = s.flag("projected")
        size = 2 if is_projected else _UNITS
        self.clips = {"cellClip": s.pick("cell_clip", 0.0, 0.4)}

        self.weights = self.per_gate(lambda gate: _matrix(s, f"{name}_w{gate}", (_UNITS, _WIDTH)))
        self.weights += self.per_gate(lambda gate: _matrix(s, f"{name}_r{gate}", (_UNITS, size)))
        if s.flag("peepholes", about="gates"):
            self.weights += self.per_gate(lambda gate: _vector(s, f"{name}_p{gate}"), "ifo")
        else:
            self.weights += [None] * 3
        self.weights += self.per_gate(lambda gate: _vector(s, f"{name}_b{gate}"))
        if is_projected:
            self.weights.append(_matrix(s, f"{name}_projection", (size, _UNITS)))
            self.weights.append(_vector(s, f"{name}_projection_bias", size))
            self.clips["projClip"] = s.pick("projection_clip", 0.0, 0.4)
        else:
            self.weights += [None] * 2
        self.states = [_state(s, f"{name}_output", size), _state(s, f"{name}_cell")]

    def per_gate(self, make: Any, gates: str = "ifco") -> list[Tensor | None]:
        """Returns what `make` gives for each of `gates`. The first is the input gate."""
        first = make(gates[0]) if self._has_input_gate else None
        return [first, *map(make, gates[1:])]


@recipe("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(s: Sketch) -> Outputs:
    x, fields = _input(s)
    cell = _LstmCell(s, "lstm")
    norms = s.pick("norms", "absent", "omitted", "given")
    inputs = [x, *cell.weights, *cell.states]
    if norms == "given":
        inputs += cell.per_gate(lambda gate: _vector(s, f"norm_{gate}"))
    elif norms == "absent":
        inputs += [None] * 4
    return s.op(s.name, *inputs, **fields, **cell.clips)


@recipe("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(s: Sketch) -> Outputs:
    x, fields = _input(s)
    forward = _LstmCell(s, "forward")
    backward = _LstmCell(s, "backward")
    inputs = [x, *forward.weights, *backward.weights, *forward.states, *backward.states]
    return _both_ways(s, inputs + [None] * 9, {**fields, **forward.clips})


@recipe("SVDF")
def svdf(s: Sketch) -> Outputs:
    x, fields = _input(s)
    rank = s.pick("rank", 1, 2)
    memory = s.pick("memory", 3, 1)
    return s.op(
        s.name,
        x,
        _matrix(s, "features", (_UNITS * rank, _WIDTH)),
        _matrix(s, "time", (_UNITS * rank, memory)),
        None if s.flag("bias_absent") else _vector(s, "bias"),
        _state(s, "state", _UNITS * rank * memory),
        rank=rank,
        **fields,
    )
