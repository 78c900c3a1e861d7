"""Recurrent layers, with one option at a time. The database's samples all have two layers."""

from __future__ import annotations

from typing import Any, Iterator

import torch

from .calls import Call
from .choosing import sound_trials
from .forms import Case
from .subjects import Wanted, seed_for, uniform

_OPTIONS: dict[str, dict[str, Any]] = {
    "plain": {},
    "no_bias": {"bias": False},
    "batch_first": {"batch_first": True},
    "bidirectional": {"bidirectional": True},
    "two_layers": {"num_layers": 2},
}
_OWN_OPTIONS: dict[str, dict[str, dict[str, Any]]] = {
    "RNN": {"relu": {"nonlinearity": "relu"}},
    "GRU": {},
    "LSTM": {"projected": {"proj_size": 2}},
}
_INPUT = (3, 2, 4)  # steps, batch and features
_HIDDEN = 5


def cases(is_wanted: Wanted) -> Iterator[tuple[str, Case]]:
    """Yields the cases whose subjects are wanted, each with its subject's name."""
    for kind in _OWN_OPTIONS:
        name = f"nn.{kind}"
        if not is_wanted(name):
            continue
        seed_for(name)
        for trial in sound_trials(_calls(kind)):
            # Decomposed, each is the same few operators, many times over.
            is_plain = trial.call.label == "plain"
            yield name, Case(trial, first_output_only=True, is_decomposed=is_plain)
            if is_plain or trial.call.label == "bidirectional":
                yield name, Case(trial, is_decomposed=not is_plain)


def _calls(kind: str) -> Iterator[Call]:
    for label, options in {**_OPTIONS, **_OWN_OPTIONS[kind]}.items():
        layer = getattr(torch.nn, kind)(_INPUT[-1], _HIDDEN, **options).eval()
        yield Call(label, layer, [uniform(_INPUT)])
        if label in ("plain", "bidirectional"):
            shape = (1 + layer.bidirectional, _INPUT[1], _HIDDEN)
            state = (uniform(shape), uniform(shape)) if kind == "LSTM" else uniform(shape)
            yield Call(f"{label}-given_state", layer, [uniform(_INPUT), state])
