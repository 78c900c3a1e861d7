"""ONNX Runtime as a reference: on one thread, with its optimisations off."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnxruntime


def plain_session(content: bytes | str, save_into: Path | None = None) -> Any:
    """Return a session for `content`, a model or its path. It may `save_into` an ONNX file."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if save_into:
        options.optimized_model_filepath = str(save_into)
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
