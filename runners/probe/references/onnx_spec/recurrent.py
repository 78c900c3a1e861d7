"""RNN, GRU and LSTM. onnx's ignore `sequence_lens`, `clip`, `activations` and `input_forget`."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, NamedTuple

import numpy as np

from zoowatch_probe.references.onnx_spec.operator import Array, Operator, padded


class _Direction(NamedTuple):
    """The parameters of one direction. Each has its gates along the first axis."""

    w: Array
    r: Array
    w_bias: Array
    r_bias: Array
    peepholes: Array
    activations: list[Callable[[Array], Array]]

    def gate(self, index: int, x: Array, hidden: Array) -> Array:
        bias = self.w_bias[index] + self.r_bias[index]
        return x @ self.w[index].T + hidden @ self.r[index].T + bias


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
}


def _hard_sigmoid(alpha: float, beta: float, x: Array) -> Array:
    return np.clip(alpha * x + beta, 0, 1)


class _Recurrent(Operator):
    usual_activations: tuple[str, ...]

    def step(self, x: Array, hidden: Array, cell: Array, way: _Direction) -> tuple[Array, Array]:
        """Return the hidden and the cell state after `x`."""
        raise NotImplementedError

    def compute(self, *inputs: Any) -> list[Any]:
        x, w, r, bias, lengths, first_hidden, first_cell, peepholes = padded(inputs, 8)
        dtype = x.dtype
        is_batch_first = self.given.get("layout")
        if is_batch_first:
            x = x.swapaxes(0, 1)
        steps, batch, _ = x.shape
        ways, _, size = r.shape
        states = np.zeros((2, ways, batch, size))
        for index, state in enumerate([first_hidden, first_cell]):
            if state is not None:
                states[index] = state.swapaxes(0, 1) if is_batch_first else state
        if lengths is None:
            lengths = np.full(batch, steps)

        y = np.zeros((steps, ways, batch, size))
        for index, way in enumerate(self._directions(w, r, bias, peepholes)):
            times = list(range(steps))
            if index == 1 or self.given["direction"] == "reverse":
                times.reverse()
            for time in times:
                is_live = (time < lengths)[:, None]
                hidden, cell = states[:, index]
                stepped = self.step(x[time].astype(np.float64), hidden, cell, way)
                states[:, index] = np.where(is_live, stepped, states[:, index])
                y[time, index] = np.where(is_live, stepped[0], 0)
        if is_batch_first:
            y = y.transpose(2, 0, 1, 3)
            states = states.swapaxes(1, 2)
        return [y.astype(dtype), *states.astype(dtype)]

    def _directions(self, w: Array, r: Array, bias: Array, peepholes: Array) -> list[_Direction]:
        ways, rows, size = r.shape
        gates = rows // size
        if bias is None:
            bias = np.zeros((ways, 2 * rows))
        if peepholes is None:
            peepholes = np.zeros((ways, 3 * size))
        activations = self._activations(ways)
        count = len(self.usual_activations)
        directions = []
        for index in range(ways):
            w_bias, r_bias = bias[index].astype(np.float64).reshape(2, gates, size)
            direction = _Direction(
                w=w[index].astype(np.float64).reshape(gates, size, -1),
                r=r[index].astype(np.float64).reshape(gates, size, size),
                w_bias=w_bias,
                r_bias=r_bias,
                peepholes=peepholes[index].astype(np.float64).reshape(3, size),
                activations=activations[index * count : (index + 1) * count],
            )
            directions.append(direction)
        return directions

    def _activations(self, ways: int) -> list[Callable[[Array], Array]]:
        alphas = iter(np.ravel(self.given["activation_alpha"]))
        betas = iter(np.ravel(self.given["activation_beta"]))
        functions: list[Callable[[Array], Array]] = []
        for name in self.given["activations"] or self.usual_activations * ways:
            if name == "HardSigmoid":
                functions.append(partial(_hard_sigmoid, next(alphas), next(betas)))
            else:
                functions.append(_ACTIVATIONS[name])
        return [partial(self._clipped, function) for function in functions]

    def _clipped(self, activation: Callable[[Array], Array], x: Array) -> Array:
        if limit := self.given["clip"]:
            x = x.clip(-limit, limit)
        return activation(x)


class RNN(_Recurrent):
    usual_activations = ("Tanh",)

    def step(self, x: Array, hidden: Array, cell: Array, way: _Direction) -> tuple[Array, Array]:
        (f,) = way.activations
        return f(way.gate(0, x, hidden)), cell


class GRU(_Recurrent):
    usual_activations = ("Sigmoid", "Tanh")

    def step(self, x: Array, hidden: Array, cell: Array, way: _Direction) -> tuple[Array, Array]:
        f, g = way.activations
        update = f(way.gate(0, x, hidden))
        reset = f(way.gate(1, x, hidden))
        if self.given.get("linear_before_reset"):
            remembered = reset * (hidden @ way.r[2].T + way.r_bias[2])
            candidate = g(x @ way.w[2].T + remembered + way.w_bias[2])
        else:
            candidate = g(way.gate(2, x, reset * hidden))
        return (1 - update) * candidate + update * hidden, cell


class LSTM(_Recurrent):
    usual_activations = ("Sigmoid", "Tanh", "Tanh")

    def step(self, x: Array, hidden: Array, cell: Array, way: _Direction) -> tuple[Array, Array]:
        f, g, h = way.activations
        admit = f(way.gate(0, x, hidden) + way.peepholes[0] * cell)
        if self.given["input_forget"]:
            forget = 1 - admit
        else:
            forget = f(way.gate(2, x, hidden) + way.peepholes[2] * cell)
        cell = forget * cell + admit * g(way.gate(3, x, hidden))
        output = f(way.gate(1, x, hidden) + way.peepholes[1] * cell)
        return output * h(cell), cell
