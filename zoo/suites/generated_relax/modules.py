"""The modules of the `nn` frontend. Their weights are inputs, as that frontend exports them."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional

from .calls import Call, module


def _timesteps(steps: Any, is_flipped: bool, shift: int) -> Any:
    frequencies = torch.exp(-math.log(10000) * torch.arange(4) / (4 - shift))
    angles = steps[:, None] * frequencies
    halves = [angles.cos(), angles.sin()] if is_flipped else [angles.sin(), angles.cos()]
    return torch.cat(halves, -1).float()


def _two_layers(x: Any, *weights: Any) -> Any:
    return functional.linear(functional.silu(functional.linear(x, *weights[:2])), *weights[2:])


def _self_attention(x: Any, *weights: Any) -> Any:
    heads = [(x @ matrix.T).unflatten(-1, (2, 4)).transpose(1, 2) for matrix in weights[:3]]
    attended = functional.scaled_dot_product_attention(*heads)
    return functional.linear(attended.transpose(1, 2).flatten(2), *weights[3:])


CALLS = [
    module("ReLU", "", lambda x: x.relu()),
    module("SiLU", "", lambda x: functional.silu(x)),
    module("GELU", "", lambda x: functional.gelu(x)),
    module("Identity", "", lambda x: x),
    module("Linear", "6, 5", lambda x, w, b: functional.linear(x, w, b), weight=(5, 6), bias=(5,)),
    module("Linear", "6, 5, bias=False", lambda x, w: x @ w.T, weight=(5, 6)),
    module(
        "Conv1D",
        "4, 6, 3, dilation=2, groups=2",
        lambda x, w, b: functional.conv1d(x, w, b, dilation=2, groups=2),
        weight=(6, 2, 3),
        bias=(6,),
    ),
    module(
        "ConvTranspose1D",
        "4, 6, 3, stride=2, padding=1",
        lambda x, w, b: functional.conv_transpose1d(x, w, b, 2, 1),
        weight=(4, 6, 3),
        bias=(6,),
    ),
    module(
        "Conv2D",
        "4, 6, [3, 2], stride=2, groups=2",
        lambda image, w, b: functional.conv2d(image, w, b, 2, groups=2),
        weight=(6, 2, 3, 2),
        bias=(6,),
    ),
    module(
        "Conv3D",
        "4, 2, 3, padding=1",
        lambda volume, w, b: functional.conv3d(volume, w, b, padding=1),
        weight=(2, 4, 3, 3, 3),
        bias=(2,),
    ),
    module(
        "LayerNorm",
        "6",
        lambda x, w, b: functional.layer_norm(x, [6], w, b),
        weight=(6,),
        bias=(6,),
    ),
    module("LayerNorm", "6, elementwise_affine=False", lambda x: functional.layer_norm(x, [6])),
    module(
        "RMSNorm",
        "6, -1",
        lambda x, w, b: functional.rms_norm(x, [6], w, 1e-5) + b,
        weight=(6,),
        bias=(6,),
    ),
    module(
        "GroupNorm",
        "2, 4, eps=0.25",
        lambda image, w, b: functional.group_norm(image, 2, w, b, 0.25),
        weight=(4,),
        bias=(4,),
    ),
    module("Embedding", "4, 6", lambda indices, w: w[indices], weight=(4, 6)),
    module("Timesteps", "8", lambda steps: _timesteps(steps, False, 1)),
    module(
        "Timesteps",
        "8, flip_sin_to_cos=True, downscale_freq_shift=0",
        lambda steps: _timesteps(steps, True, 0),
    ),
    Call(
        "TimestepEmbedding",
        "layer(x)",
        _two_layers,
        "nn.modules.TimestepEmbedding(6, 5)",
        (
            ("linear_1.weight", (5, 6)),
            ("linear_1.bias", (5,)),
            ("linear_2.weight", (5, 5)),
            ("linear_2.bias", (5,)),
        ),
    ),
    Call(
        "ModuleList",
        "layer(x)",
        _two_layers,
        "nn.ModuleList([nn.Linear(6, 5), nn.SiLU(), nn.Linear(5, 2)])",
        (("0.weight", (5, 6)), ("0.bias", (5,)), ("2.weight", (2, 5)), ("2.bias", (2,))),
    ),
    Call(
        "Attention",
        "layer(x)",
        _self_attention,
        "nn.modules.Attention(6, heads=2, dim_head=4)",
        (
            ("to_q.weight", (8, 6)),
            ("to_k.weight", (8, 6)),
            ("to_v.weight", (8, 6)),
            ("to_out.0.weight", (6, 8)),
            ("to_out.0.bias", (6,)),
        ),
    ),
]
