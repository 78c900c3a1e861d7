"""Attention and rotary embeddings as single operators."""

from __future__ import annotations

import numpy as np

from ..sketch import Sketch, require
from .registry import node, optional, own_operator

_BATCH = 2
_HEADS = 2


def _mask(s: Sketch, steps: int, seen: int) -> str | None:
    """Chooses how the last key of the second sequence is hidden, if it is."""
    visible = np.ones((_BATCH, seen), np.int32)
    visible[1, -1] = 0
    mask = s.named(
        "mask",
        none=None,
        keys=visible,
        lengths=visible.sum(axis=1, dtype=np.int32),
        per_query=np.stack([visible] * steps, axis=1),
    )
    if mask is None:
        return None
    return s.fed("mask", mask)


def _score_bias(s: Sketch, steps: int, seen: int) -> str | None:
    s.cross("score_bias")
    if s.flag("score_bias"):
        return s.data("score_bias", (_BATCH, _HEADS, steps, seen))
    return None


@own_operator("Attention")
def attention(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    steps = s.pick("steps", 3, 1)
    past = s.pick("past", 0, 2)
    widths = s.pick("qkv_hidden_sizes", None, [8, 8, 4])
    score_bias = _score_bias(s, steps, steps)
    require(not past or not (widths or score_bias))
    total = sum(widths or [24])
    return node(
        s,
        [3, 5] if past else [3],
        s.data("x", (_BATCH, steps, 8), -1, 1),
        s.weights("w", (8, total), 8),
        s.weights("bias", [total]),
        _mask(s, steps, past + steps) if past + steps > 1 else None,
        s.data("past", (2, _BATCH, _HEADS, past, 4), -1, 1) if past else None,
        score_bias,
        num_heads=_HEADS,
        qkv_hidden_sizes=widths,
        unidirectional=s.pick("unidirectional", None, 1),
        scale=s.pick("scale", None, 0.7),
        mask_filter_value=s.pick("mask_filter_value", None, -1000.0),
    )


@own_operator("MultiHeadAttention")
def multi_head_attention(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    steps, keys = s.named("steps", three=(3, 3), one=(1, 1), crossed=(3, 5), long=(37, 37))
    past = s.pick("past", 0, 2)
    causal = s.pick("unidirectional", None, 1)
    require(steps == keys or not (past or causal))
    s.cross("past_2")
    cache = []
    if past:
        cache = [s.data(f"past_{name}", (_BATCH, _HEADS, past, 4), -1, 1) for name in "kv"]
    return node(
        s,
        [3, 4, 4] if past else [3],
        s.data("q", (_BATCH, steps, 8), -1, 1),
        s.data("k", (_BATCH, keys, 8), -1, 1),
        s.data("v", (_BATCH, keys, 8), -1, 1),
        optional(s, "bias", [24]),
        _mask(s, steps, past + keys) if past + keys > 1 else None,
        _score_bias(s, steps, past + keys),
        *cache,
        num_heads=_HEADS,
        unidirectional=causal,
        scale=s.pick("scale", None, 0.7),
    )


@own_operator("GroupQueryAttention")
def group_query_attention(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    size = 16
    groups = s.pick("kv_num_heads", 2, 1, 4)
    steps, past = s.named("phase", prompt=(3, 0), next_token=(1, 3), long_prompt=(37, 0))
    s.cross("phase_next_token")
    operands: list[object]
    if s.flag("packed"):
        operands = [s.data("qkv", (_BATCH, steps, (4 + 2 * groups) * size), -1, 1), None, None]
    else:
        operands = [s.data("q", (_BATCH, steps, 4 * size), -1, 1)]
        operands += [s.data(name, (_BATCH, steps, groups * size), -1, 1) for name in "kv"]
    for name in ("past_k", "past_v"):
        operands.append(s.data(name, (_BATCH, groups, past, size), -1, 1) if past else None)
    total = past + steps
    operands.append(s.fed("last_places", np.full(_BATCH, total - 1, np.int32)))
    operands.append(s.fed("total", np.array(total, np.int32)))
    rotary = s.pick("rotary", None, "halves", "interleaved")
    if rotary:
        operands += [s.weights(name, (total, size // 2), 2) for name in ("cos", "sin")]
    return node(
        s,
        [3, 4, 4],
        *operands,
        num_heads=4,
        kv_num_heads=groups,
        do_rotary=1 if rotary else None,
        rotary_interleaved=1 if rotary == "interleaved" else None,
        local_window_size=s.pick("local_window_size", None, 2),
        scale=s.pick("scale", None, 0.7),
        softcap=s.pick("softcap", None, 0.7),
        smooth_softmax=s.pick("smooth_softmax", None, 1),
    )


@own_operator("RotaryEmbedding")
def rotary_embedding(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    size = s.pick("head_size", 8, 70)
    shape = (_BATCH, _HEADS, 3, size) if s.flag("rank4") else (_BATCH, 3, _HEADS * size)
    turned = s.pick("rotary_embedding_dim", None, 4)
    positions = s.named("positions", each=[[0, 1, 2], [3, 5, 4]], offset=[2])
    s.cross("interleaved_1")
    return node(
        s,
        [len(shape)],
        s.data("x", shape),
        s.fed("positions", np.array(positions)),
        *(s.weights(name, (6, (turned or size) // 2), 2) for name in ("cos", "sin")),
        interleaved=s.pick("interleaved", None, 1),
        rotary_embedding_dim=turned,
        num_heads=_HEADS if turned else None,
    )
