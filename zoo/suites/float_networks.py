"""Small float networks. Most chain several blocks: many faults hide from a single one."""

from __future__ import annotations

from typing import Any

import numpy as np

from .graph import Graph


def cnn(g: Graph) -> list[str]:
    x = g.input("image", [1, 3, 16, 16])
    for channels, filters in [(3, 8), (8, 8)]:
        x = g.op("Relu", g.conv(x, channels, filters))
        x = g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.op("Gemm", g.op("Flatten", x), g.weights(10, 128, fan_in=128), g.weights(10), transB=1)
    return [g.op("Softmax", x)]


def cnn_batch_norm(g: Graph) -> list[str]:
    x = g.input("image", [2, 4, 8, 8])
    for _ in range(2):
        statistics = [g.weights(4), g.weights(4), g.weights(4), g.constant(1 + g.draw(4) ** 2)]
        x = g.op("LeakyRelu", g.op("BatchNormalization", g.conv(x, 4, 4), *statistics))
    return [g.op("GlobalAveragePool", x)]


def residual(g: Graph) -> list[str]:
    x = g.input("image", [1, 8, 8, 8])
    for _ in range(3):
        hidden = g.op("Relu", g.conv(x, 8, 8))
        x = g.op("Relu", g.op("Add", x, g.conv(hidden, 8, 8)))
    return [x]


def depthwise(g: Graph) -> list[str]:
    x = g.input("image", [1, 8, 8, 8])
    for _ in range(3):
        x = g.op("Clip", g.conv(x, 8, 8, group=8), g.constant(0), g.constant(6))
        x = g.conv(x, 8, 8, size=1)
    return [x]


def inception(g: Graph) -> list[str]:
    x = g.input("image", [1, 8, 8, 8])
    for _ in range(2):
        left, right = g.many("Split", 2, x, g.ints(6, 2), axis=1)
        pooled = g.op("AveragePool", right, kernel_shape=[3, 3], pads=[1] * 4)
        x = g.op("Concat", g.conv(left, 6, 3), g.conv(left, 6, 3, size=1), pooled, axis=1)
    return [x]


def upsampling(g: Graph) -> list[str]:
    x = g.input("image", [1, 4, 8, 8])
    down = g.op("Relu", g.conv(x, 4, 4, strides=[2, 2]))
    learnt = g.op("ConvTranspose", down, g.weights(4, 4, 2, 2), strides=[2, 2])
    resized = g.op("Resize", down, "", g.constant([1, 1, 2, 2]), mode="nearest")
    return [g.op("Sigmoid", g.conv(g.op("Concat", learnt, resized, axis=1), 8, 2))]


def mlp(g: Graph) -> list[str]:
    x = g.input("features", [4, 16])
    for activation in ["Relu", "Tanh", "Relu"]:
        x = g.op(activation, g.dense(x, 16, 16))
    return [x]


def attend(g: Graph, x: str, mask: str | None = None) -> str:
    """Adds a block of self-attention with two heads, for an `x` of 8 tokens of width 16."""

    def heads(order: list[int]) -> str:
        split = g.op("Reshape", g.dense(x, 16, 16), g.ints(1, 8, 2, 8))
        return g.op("Transpose", split, perm=order)

    scores = g.op("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1]))
    scores = g.op("Div", scores, g.constant(np.sqrt(8)))
    if mask:
        scores = g.op("Where", mask, scores, g.constant(-1e4))
    weights = g.op("Softmax", scores, axis=-1)
    mixed = g.op("Transpose", g.op("MatMul", weights, heads([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    summed = g.op("Add", x, g.dense(g.op("Reshape", mixed, g.ints(1, 8, 16)), 16, 16))
    return g.op("LayerNormalization", summed, g.constant(1 + g.draw(16)), g.weights(16))


def attention(g: Graph) -> list[str]:
    return [attend(g, attend(g, g.input("tokens", [1, 8, 16])))]


def embedding(g: Graph) -> list[str]:
    x = g.op("Gather", g.weights(50, 16), g.input("input_ids", [1, 8], "int64"))
    mask = g.op("Cast", g.input("attention_mask", [1, 8], "int64"), to=1)
    x = g.op("Mul", attend(g, x), g.op("Unsqueeze", mask, g.ints(2)))
    return [g.op("ReduceMean", x, axes=[1], keepdims=0)]


def recurrent_lstm(g: Graph) -> list[str]:
    x = g.input("steps", [4, 1, 8])
    for _ in range(2):
        gates = [g.weights(1, 32, 8), g.weights(1, 32, 8), g.weights(1, 64)]
        x = g.op("Squeeze", g.op("LSTM", x, *gates, hidden_size=8), g.ints(1))
    return [x]


def recurrent_unrolled(g: Graph) -> list[str]:
    steps = g.input("steps", [3, 2, 8])
    state = g.input("state", [2, 8])
    from_step = g.weights(8, 16)
    from_state = g.weights(8, 16)
    for step in range(3):
        x = g.op("Gather", steps, g.constant(step, "int64"))
        both = g.op("Add", g.op("MatMul", x, from_step), g.op("MatMul", state, from_state))
        gate, update = g.many("Split", 2, both, g.ints(8, 8), axis=1)
        change = g.op("Mul", g.op("Sigmoid", gate), g.op("Sub", g.op("Tanh", update), state))
        state = g.op("Add", state, change)
    return [state]


def control_if(g: Graph) -> list[str]:
    x = g.input("features", [2, 8])
    # The same test with either sign, so that one run takes both kinds of branch.
    total = g.op("ReduceSum", x, keepdims=0)
    for test in ["Greater", "Less"]:
        branches = {}
        for side, activation in [("then_branch", "Relu"), ("else_branch", "Tanh")]:
            body = Graph(f"{g.name}_{test}_{side}")
            branches[side] = body.branch(body.op(activation, body.dense(x, 8, 8)), [2, 8])
        x = g.op("If", g.op(test, total, g.constant(0)), **branches)
    return [x]


def control_where(g: Graph) -> list[str]:
    x = g.input("features", [4, 8])
    for _ in range(2):
        x = g.op("Where", g.op("Greater", x, g.constant(0)), g.dense(x, 8, 8), g.op("Neg", x))
    return [x, g.op("ArgMax", x, axis=1)]


def dynamic_batch(g: Graph) -> list[str]:
    x = g.input("image", ["batch", 4, 8, 8])
    for _ in range(2):
        x = g.op("Relu", g.conv(x, 4, 4))
    return [g.dense(g.op("Flatten", g.op("GlobalAveragePool", x)), 4, 3)]


def dynamic_sequence(g: Graph) -> list[str]:
    x = g.input("tokens", ["batch", "length", 8])
    for _ in range(2):
        scores = g.op("MatMul", g.dense(x, 8, 8), g.op("Transpose", x, perm=[0, 2, 1]))
        x = g.op("MatMul", g.op("Softmax", scores, axis=-1), x)
    return [x]


def scalar_output(g: Graph) -> list[str]:
    x = g.dense(g.op("Relu", g.dense(g.input("features", [4, 8]), 8, 8)), 8, 8)
    return [g.op("ReduceMean", g.op("Mul", x, x), keepdims=0)]


def scalar_inputs(g: Graph) -> list[str]:
    x = g.input("value", [])
    gain = g.input("gain", [])
    for _ in range(2):
        x = g.op("Tanh", g.op("Add", g.op("Mul", x, gain), g.weights()))
    return [x, g.op("Mul", x, g.weights(2, 3))]


def split_conv_conflict(g: Graph) -> list[str]:
    """Invalid on purpose: the Conv's weights expect 64 channels, and it is given 160."""
    wide, narrow = g.many("Split", 2, g.input("image", [1, 192, 8, 8]), g.ints(160, 32), axis=1)
    return [g.conv(wide, 64, 64), g.op("Relu", narrow)]


NETWORKS: list[tuple[Any, dict[str, Any]]] = [
    (cnn, {"tags": ["cnn"]}),
    (cnn_batch_norm, {"tags": ["cnn"]}),
    (residual, {"tags": ["cnn", "residual"]}),
    (depthwise, {"tags": ["cnn", "depthwise"]}),
    (inception, {"tags": ["cnn"]}),
    (upsampling, {"tags": ["cnn"]}),
    (mlp, {"tags": ["dense"]}),
    (attention, {"tags": ["attention"]}),
    (embedding, {"tags": ["attention"]}),
    (recurrent_lstm, {"tags": ["recurrent"]}),
    (recurrent_unrolled, {"tags": ["recurrent"]}),
    (control_if, {"tags": ["control-flow"]}),
    (control_where, {"tags": ["control-flow"]}),
    (dynamic_batch, {"tags": ["dynamic"], "dynamic": True, "dims": {"batch": 3}}),
    (dynamic_sequence, {"tags": ["dynamic"], "dynamic": True, "dims": {"batch": 2, "length": 5}}),
    (scalar_output, {"tags": ["scalar"]}),
    (scalar_inputs, {"tags": ["scalar"]}),
    (split_conv_conflict, {"tags": ["invalid"]}),
]
