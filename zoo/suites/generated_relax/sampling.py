"""The functions of `nn.op` that pick a language model's next token, with indices of each width."""

from __future__ import annotations

from typing import Any

import torch

from .calls import Call


def _drawn(probabilities: Any, draws: Any) -> Any:
    """Returns for each row the first place at which its running share exceeds its draw."""
    shares = probabilities.cumsum(1) / probabilities.sum(1, keepdim=True)
    return (shares <= draws).sum(1, keepdim=True)


def _cut(falling: Any, top_p: Any, top_k: Any) -> Any:
    """Returns `falling` with only its `top_k` first values, or fewer if those reach `top_p`."""
    before = falling.cumsum(1) - falling
    return falling * (before < top_p) * (torch.arange(falling.shape[1]) < top_k)


def _sampled(falling: Any, tokens: Any, top_p: Any, top_k: Any, draws: Any, rows: Any) -> Any:
    rows = rows.flatten()
    return tokens[rows].gather(1, _drawn(_cut(falling, top_p, top_k)[rows], draws))


def _renormalized(probabilities: Any, falling: Any, top_p: Any, top_k: Any) -> Any:
    cut = _cut(falling, top_p, top_k)
    least = cut.where(cut > 0, 1).amin(1, keepdim=True)
    kept = probabilities * (probabilities >= least)
    return kept / kept.sum(1, keepdim=True)


def _call(function: str, label: str, arguments: str, reference: Any) -> Call:
    name = f"op.{function}-{label}" if label else f"op.{function}"
    return Call(name, f"op.{function}({arguments})", reference, has_gpu_kernel=True)


CALLS = [
    _call(
        "multinomial_from_uniform",
        "rows_int64",
        "probabilities, draws, rows",
        lambda probabilities, draws, rows: _drawn(probabilities[rows.flatten()], draws),
    ),
    _call(
        "multinomial_from_uniform",
        "rows_int32",
        'probabilities, draws, rows_int32, "int32"',
        lambda probabilities, draws, rows_int32: _drawn(
            probabilities[rows_int32.flatten()], draws
        ).int(),
    ),
    _call(
        "sample_top_p_top_k_from_sorted_prob",
        "rows_int64",
        "falling, tokens, top_p, top_k, draws, rows",
        _sampled,
    ),
    _call(
        "sample_top_p_top_k_from_sorted_prob",
        "rows_int32",
        "falling, tokens_int32, top_p, top_k_int32, draws, rows_int32",
        lambda falling, tokens_int32, top_p, top_k_int32, draws, rows_int32: _sampled(
            falling, tokens_int32, top_p, top_k_int32, draws, rows_int32
        ),
    ),
    _call(
        "renormalize_top_p_top_k_prob", "", "probabilities, falling, top_p, top_k", _renormalized
    ),
]
