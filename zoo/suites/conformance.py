"""The models of `zoowatch conform`. Each one's name starts with what it is there to show."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from .dense_layers import WRITERS, Dense


def generate(folder: Path) -> dict[str, Any]:
    np.save(folder / "in.npy", np.ones((1, 8), np.float32))
    np.save(folder / "wrong.npy", np.full((1, 3), 1000, np.float32))
    settings: dict[str, Any] = {}
    for form, write in WRITERS.items():
        layers = {
            "right": Dense(),
            "invalid": Dense(weights=(1, 3, 8)),
            "unknown": Dense(operator="MadeUp"),
            "truncated": Dense(),
        }
        paths = {name: write(layer, folder / f"{name}_{form}") for name, layer in layers.items()}
        cut = folder / paths["truncated"]
        cut = cut / "saved_model.pb" if cut.is_dir() else cut
        cut.write_bytes(cut.read_bytes()[:101])
        settings.update({f"{name}_{form}": {"path": path} for name, path in paths.items()})
        settings[f"compiled_{form}"] = {"path": paths["right"], "run": False}
        settings[f"wrong_{form}"] = {
            "path": paths["right"],
            "inputs": {"t0" if form == "tflite" else "x": "in.npy"},
            "outputs": ["wrong.npy"],
        }
    return settings
