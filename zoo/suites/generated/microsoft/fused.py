"""Activations, norms, products and convolutions that are fused with their neighbours."""

from __future__ import annotations

import numpy as np

from ..sketch import Sketch, require
from .registry import node, operator_of, optional, own_operator


@own_operator("BiasGelu FastGelu Gelu QuickGelu")
def gelu(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    name = operator_of(s)
    shape = s.shape(least=1, empty=False)
    limit = s.pick("reach", 4, 30)
    operands: list[str | None] = [s.data("x", shape, -limit, limit)]
    if name == "BiasGelu":
        operands.append(s.weights("bias", shape[-1:]))
    elif name == "FastGelu":
        operands.append(optional(s, "bias", shape[-1:]))
    alpha = s.pick("alpha", None, 1.0, 0.7) if name == "QuickGelu" else None
    return node(s, [len(shape)], *operands, alpha=alpha)


@own_operator("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip_layer_norm(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    shape = s.named("shape", usual=(2, 3, 8), matrix=(3, 8), wide=(2, 3, 131))
    skip = s.named("skip", full=shape, shared=shape[-2:])
    operands: list[str | None] = [s.data("x", shape), s.data("skip", skip)]
    operands.append(s.weights("scale", shape[-1:]))
    if operator_of(s) == "SkipLayerNormalization":
        operands.append(optional(s, "shift", shape[-1:]))
    operands.append(optional(s, "bias", shape[-1:]))
    rank = len(shape)
    # The two outputs between are for training, and ONNX Runtime leaves them unwritten.
    ranks = [rank, None, None, rank] if s.flag("sum_output") else [rank]
    return node(s, ranks, *operands, epsilon=s.pick("epsilon", None, 0.5))


@own_operator("EmbedLayerNormalization")
def embed_layer_norm(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    taken = " ".join(s.choices.taken)
    require("symbolic" not in taken or "_fed" not in taken)  # Its weights need known sizes.
    has_segments = not s.flag("no_segments")
    mask = s.fed("mask", np.array([[1, 1, 1], [1, 1, 0]], "int32")) if s.flag("mask") else None
    positions = s.data("positions", (2, 3), 0, 3, "int32") if s.flag("positions") else None
    outputs = node(
        s,
        [3, 1, 3] if s.flag("sum_output") else [3, 1],
        s.data("ids", (2, 3), 0, 4, "int32"),
        s.data("segments", (2, 3), 0, 1, "int32") if has_segments else None,
        s.weights("words", (5, 8)),
        s.weights("places", (4, 8)),
        s.weights("kinds", (2, 8)) if has_segments else None,
        s.weights("scale", [8]),
        s.weights("shift", [8]),
        mask,
        positions,
        epsilon=s.pick("epsilon", None, 0.5),
    )
    s.declare(outputs[1], 1, "int32")
    if not mask:  # The second output counts the mask's ones.
        del outputs[1]
    return outputs


@own_operator("FusedMatMul")
def fused_matmul(s: Sketch) -> list[str]:
    s.typed()
    batch = s.named("batch", two=(2,), none=())
    m, k, n = s.named("sizes", small=(3, 5, 4), large=(19, 70, 35))
    flip_a = s.pick("transA", None, 1)
    flip_b = s.pick("transB", None, 1)
    s.cross("transA_1")
    a = s.data("a", (*batch, k, m) if flip_a else (*batch, m, k))
    b = s.weights("b", (n, k) if flip_b else (k, n), k)
    alpha = s.pick("alpha", None, 0.7)
    return node(s, [len(batch) + 2], a, b, transA=flip_a, transB=flip_b, alpha=alpha)


@own_operator("FusedGemm")
def fused_gemm(s: Sketch) -> list[str]:
    activation = s.pick("activation", "Relu", "Sigmoid", "Tanh", "LeakyRelu")
    flips = s.pick("transB", None, 1)
    return node(
        s,
        [2],
        s.data("a", (3, 5)),
        s.weights("b", (4, 5) if flips else (5, 4), 5),
        optional(s, "c", [4]),
        activation=activation,
        activation_alpha=0.3 if activation == "LeakyRelu" else None,
        transB=flips,
        alpha=s.pick("alpha", None, 0.7),
    )


@own_operator("FusedConv")
def fused_conv(s: Sketch) -> list[str]:
    activation, parameters = s.named(
        "activation",
        Relu=("Relu", None),
        Sigmoid=("Sigmoid", None),
        LeakyRelu=("LeakyRelu", [0.3]),
        Clip=("Clip", [-0.5, 1.0]),
        HardSigmoid=("HardSigmoid", [0.3, 0.4]),
    )
    group = s.pick("group", 1, 4)
    return node(
        s,
        [4],
        s.data("x", (1, 4, 5, 6)),
        s.weights("w", (4, 4 // group, 3, 3), 36 // group),
        optional(s, "bias", [4]),
        s.data("residual", (1, 4, 5, 6)) if s.flag("residual") else None,
        activation=activation,
        activation_params=parameters,
        group=group,
        pads=[1] * 4,
    )
