"""Writes each network as QDQ and QLinear ONNX, as TFLite, and as a builder for Relay."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from zoowatch_probe.outputs.rounding import Precision, measure_outside
from zoowatch_probe.references.onnx_reader import OnnxReader

from ..model_sources import copy_source, qnn_networks
from .onnx_forms import as_qdq, as_qlinear
from .tflite_form import as_tflite


def generate(folder: Path) -> dict[str, Any]:
    copy_source("qnn_networks.py", folder)
    settings: dict[str, Any] = {}
    for kind, network in qnn_networks.NETWORKS.items():
        name = f"qnn_{kind}"
        common = {"tags": ["quantized", kind], "network": name}
        (folder / f"{name}_qdq.onnx").write_bytes(as_qdq(name, network).SerializeToString())
        (folder / f"{name}_qlinear.onnx").write_bytes(as_qlinear(name, network).SerializeToString())
        (folder / f"{name}_tflite.tflite").write_bytes(as_tflite(network))
        for form in ("qdq", "qlinear", "tflite"):
            settings[f"{name}_{form}"] = common

        # The builder has no reference of its own, so it gets its twin's outputs.
        twin = OnnxReader(folder / f"{name}_qdq.onnx")
        x = np.random.RandomState(0).standard_normal(network.shape).astype(np.float32)
        outputs = twin.run([x])
        precision = Precision(twin.dtypes, twin.quantized, twin.output_steps)
        rounding = measure_outside(twin.run, [x], outputs, precision)[0]
        assert rounding
        np.save(folder / f"{name}_in.npy", x)
        np.save(folder / f"{name}_out.npy", outputs[0])
        settings[f"{name}_relay"] = {
            "builder": f"qnn_networks.py:{kind}",
            "inputs": {"x": f"{name}_in.npy"},
            "outputs": [f"{name}_out.npy"],
            "atol": float(rounding.allowed.max()),
            **common,
        }
    return settings
