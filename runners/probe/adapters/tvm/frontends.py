"""Model files into Relax."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any, Callable

from ...adapter import Missing, ModelFile, Skip
from ...onnx_files import load_onnx

# The format, and the package that reads it.
PACKAGES = {"onnx": "onnx", "tflite": "tflite"}


def find_frontend(model_format: str) -> Callable[..., Any]:
    module = f"tvm.relax.frontend.{model_format}"
    if model_format not in PACKAGES or not importlib.util.find_spec(module):
        raise Skip(f"This build has no {model_format} frontend.")
    package = PACKAGES[model_format]
    try:
        importlib.import_module(package)
    except ImportError as error:
        raise Missing(
            f"The {model_format} frontend needs the package {package} in the build's "
            f"interpreter, and importing it failed: {error}. Install it there."
        ) from error
    frontend: Callable[..., Any] = getattr(importlib.import_module(module), f"from_{model_format}")
    return frontend


def read_model(model: ModelFile) -> Any:
    try:
        if model.format == "onnx":
            return load_onnx(model.path)
        import tflite

        return tflite.Model.GetRootAsModel(model.path.read_bytes(), 0)
    except OSError as error:
        raise Missing(f"Cannot read {model.path}: {error.strerror}.") from error
