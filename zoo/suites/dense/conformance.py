"""The models of `zoowatch conform`. Each one's name starts with what it is there to show."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from .layers import WRITERS, Dense


def _truncate(model: Path) -> None:
    file = model / "saved_model.pb" if model.is_dir() else model
    file.write_bytes(file.read_bytes()[:101])


def generate(folder: Path) -> dict[str, Any]:
    np.save(folder / "in.npy", np.ones((1, 8), np.float32))
    np.save(folder / "wrong.npy", np.full((1, 3), 1000, np.float32))
    layers = {
        "right": Dense(),
        "invalid": Dense(weights=(1, 3, 8)),
        "unknown": Dense(operator="MadeUp"),
        "truncated": Dense(),
    }
    settings: dict[str, Any] = {}
    for form, write in WRITERS.items():
        paths = {}
        for name, layer in layers.items():
            paths[name] = write(layer, folder / f"{name}_{form}")
            settings[f"{name}_{form}"] = {"path": paths[name]}
        _truncate(folder / paths["truncated"])
        settings[f"compiled_{form}"] = {"path": paths["right"], "run": False}
        input_name = "t0" if form == "tflite" else "x"
        settings[f"wrong_{form}"] = {
            "path": paths["right"],
            "inputs": {input_name: "in.npy"},
            "outputs": ["wrong.npy"],
        }
    return settings
