"""Decoders with a KV cache, and an encoder-decoder."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .network import Draws, Network

WIDTH = 32
HEADS = 4
WORDS = 48
_HEAD = WIDTH // HEADS


def heads_of(x: Any) -> Any:
    return x.reshape(x.shape[0], x.shape[1], -1, _HEAD).transpose(1, 2)


def joined(heads: Any, like: Any) -> Any:
    return heads.transpose(1, 2).reshape(like.shape[0], like.shape[1], WIDTH)


class _RmsNorm(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Any) -> Any:
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5))


class _Decoder(nn.Module):  # type: ignore[misc]
    """A decoder of one block, as in GPT-2.

    If it `is_rotary`, it has RoPE, grouped queries, RMSNorm and SwiGLU instead.
    """

    def __init__(self, is_rotary: bool) -> None:
        super().__init__()
        self.is_rotary = is_rotary
        self.key_heads = HEADS // 2 if is_rotary else HEADS

        def linear(inputs: int, outputs: int) -> Any:
            return nn.Linear(inputs, outputs, bias=not is_rotary)

        self.words = nn.Embedding(WORDS, WIDTH)
        self.positions = nn.Embedding(16, WIDTH)
        self.norms = nn.ModuleList()
        for _ in range(3):
            self.norms.append(_RmsNorm() if is_rotary else nn.LayerNorm(WIDTH))
        self.query = linear(WIDTH, WIDTH)
        self.mix = linear(WIDTH, WIDTH)
        self.key = linear(WIDTH, self.key_heads * _HEAD)
        self.value = linear(WIDTH, self.key_heads * _HEAD)
        self.up = linear(WIDTH, 2 * WIDTH)
        self.gate = linear(WIDTH, 2 * WIDTH)
        self.down = linear(2 * WIDTH, WIDTH)
        self.head = linear(WIDTH, WORDS)
        rates = [10_000 ** (-index / _HEAD) for index in range(0, _HEAD, 2)]
        self.register_buffer("rates", torch.tensor(rates), persistent=False)

    def forward(
        self, input_ids: Any, attention_mask: Any, position_ids: Any, past_key: Any, past_value: Any
    ) -> Any:
        x = self.words(input_ids)
        if not self.is_rotary:
            x = x + self.positions(position_ids)
        normed = self.norms[0](x)
        query, key, value = (heads_of(part(normed)) for part in (self.query, self.key, self.value))
        if self.is_rotary:
            query = self._rotated(query, position_ids)
            key = self._rotated(key, position_ids)
        key = torch.cat([past_key, key], 2)
        value = torch.cat([past_value, value], 2)

        causal = torch.arange(key.shape[2]) <= position_ids.unsqueeze(-1)
        allowed = causal.unsqueeze(1) & attention_mask.bool().unsqueeze(1).unsqueeze(1)
        scores = query @ self._repeated(key).transpose(2, 3) * _HEAD**-0.5
        weights = torch.where(allowed, scores, -1e4).softmax(-1)
        x = x + self.mix(joined(weights @ self._repeated(value), x))

        normed = self.norms[1](x)
        if self.is_rotary:
            hidden = functional.silu(self.gate(normed)) * self.up(normed)
        else:
            hidden = functional.gelu(self.up(normed), approximate="tanh")
        return self.head(self.norms[2](x + self.down(hidden))), key, value

    def _rotated(self, x: Any, positions: Any) -> Any:
        angles = positions.unsqueeze(-1).float() * self.rates
        angles = torch.cat([angles, angles], -1).unsqueeze(1)
        turned = torch.cat([-x[..., _HEAD // 2 :], x[..., : _HEAD // 2]], -1)
        return x * angles.cos() + turned * angles.sin()

    def _repeated(self, x: Any) -> Any:
        if self.key_heads == HEADS:
            return x
        batch, _, length, _ = x.shape
        wide = x.unsqueeze(2).expand(batch, self.key_heads, HEADS // self.key_heads, length, _HEAD)
        return wide.reshape(batch, HEADS, length, _HEAD)


def decoder(draws: Draws, is_rotary: bool, is_prefill: bool) -> Network:
    """Builds one step of a decoder. A prefill continues a short cached prefix, as on servers."""
    module = draws.weights_for(_Decoder(is_rotary))
    past, new = (3, 6) if is_prefill else (9, 1)
    mask = torch.ones(2, past + new, dtype=torch.int64)
    mask[1, :2] = 0  # The second prompt is padded on the left.
    inputs = {
        "input_ids": draws.integers(WORDS, 2, new),
        "attention_mask": mask,
        "position_ids": torch.arange(past, past + new).repeat(2, 1),
        "past_key": draws.floats(2, module.key_heads, past, _HEAD),
        "past_value": draws.floats(2, module.key_heads, past, _HEAD),
    }
    tokens = {0: "batch", 1: "sequence"} if is_prefill else {0: "batch"}
    cache = {0: "batch", 2: "past"}
    dynamic = {
        "input_ids": tokens,
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": tokens,
        "past_key": cache,
        "past_value": cache,
    }
    outputs = ["logits", "present_key", "present_value"]
    return Network(module, inputs, outputs, dynamic, ["decoder"], quantized=is_rotary)


class _EncoderDecoder(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH)
        self.head = nn.Linear(WIDTH, WORDS)
        self.encoder = nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, batch_first=True)
        self.decoder = nn.TransformerDecoderLayer(WIDTH, HEADS, 2 * WIDTH, batch_first=True)

    def forward(self, source: Any, target: Any) -> Any:
        length = target.shape[1]
        causal = torch.full((length, length), float("-inf")).triu(1)
        memory = self.encoder(self.words(source))
        return self.head(self.decoder(self.words(target), memory, causal))


def encoder_decoder(draws: Draws) -> Network:
    # Else the encoder is one fused operator, which no exporter takes.
    torch.backends.mha.set_fastpath_enabled(False)
    inputs = {"source": draws.integers(WORDS, 2, 7), "target": draws.integers(WORDS, 2, 5)}
    dynamic = {name: {0: "batch"} for name in inputs}
    module = draws.weights_for(_EncoderDecoder())
    return Network(module, inputs, ["logits"], dynamic, ["encoder-decoder"])
