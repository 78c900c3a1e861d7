"""The malformed suite: a dense layer with one fault, in each format. All of them are invalid."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .dense_layers import WRITERS, Dense

FAULTS = {
    "weights_of_rank_3": Dense(weights=(1, 3, 8)),
    "output_too_wide": Dense(output=(1, 4)),
    "input_too_wide": Dense(data=(1, 16)),
    "bias_too_short": Dense(bias=(2,)),
}


def generate(folder: Path) -> dict[str, Any]:
    return {
        f"{fault}_{form}": {"path": write(layer, folder / f"{fault}_{form}"), "tags": ["invalid"]}
        for fault, layer in FAULTS.items()
        for form, write in WRITERS.items()
        # A signature's output shape is only a remark.
        if (fault, form) != ("output_too_wide", "saved_model")
    }
