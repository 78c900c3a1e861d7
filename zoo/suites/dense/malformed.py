"""The malformed suite: a dense layer with one fault, in each format. All of them are invalid."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .layers import WRITERS, Dense

FAULTS = {
    "weights_of_rank_3": Dense(weights=(1, 3, 8)),
    "output_too_wide": Dense(output=(1, 4)),
    "input_too_wide": Dense(data=(1, 16)),
    "bias_too_short": Dense(bias=(2,)),
}


def generate(folder: Path) -> dict[str, Any]:
    settings = {}
    for fault, layer in FAULTS.items():
        for form, write in WRITERS.items():
            if fault == "output_too_wide" and form == "saved_model":
                continue  # A signature's output shape is only a remark, so that model is valid.
            name = f"{fault}_{form}"
            settings[name] = {"path": write(layer, folder / name), "tags": ["invalid"]}
    return settings
