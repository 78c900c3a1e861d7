"""Model files into TVM."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import inspect
import re
import traceback
from typing import Any, Callable

from zoowatch_probe.adapter import Missing, ModelFile, Skip
from zoowatch_probe.factories import load_file
from zoowatch_probe.formats.frameworks import load_torch
from zoowatch_probe.formats.onnx_files import load_onnx

# By IR and format: the frontend's module, its function, and the package that reads the file.
_COMMON = {"onnx": ("onnx", "from_onnx", "onnx"), "tflite": ("tflite", "from_tflite", "tflite")}
FRONTENDS = {
    "relax": {**_COMMON, "torch": ("torch", "from_exported_program", "torch")},
    "relay": {**_COMMON, "torchscript": ("pytorch", "from_pytorch", "torch")},
}
# The frontends' functions that convert one operator, and the variable that has its name there.
_CONVERTERS = {"_convert_operator": "op_name", "convert_op_to_relax": "op_code_str"}
_CONVERTERS["convert_op_to_relay"] = "op_code_str"
_OPSET = 17  # Relay's table is made for one.


def find_frontend(ir: str, model_format: str) -> Callable[..., Any]:
    name, function, package = FRONTENDS[ir].get(model_format, ("", "", ""))
    module = f"tvm.{ir}.frontend.{name}"
    absent = Skip(f"This build, driven through {ir}, has no {model_format} frontend.")
    if not name or not importlib.util.find_spec(module):
        raise absent
    try:
        importlib.import_module(package)
    except ImportError as error:
        raise Missing(
            f"The {model_format} frontend needs the package {package} in the build's "
            f"interpreter, and importing it failed: {error}. Install it there."
        ) from error
    frontend: Callable[..., Any] | None = getattr(importlib.import_module(module), function, None)
    if frontend is None:
        raise absent
    return frontend


def known_operators(ir: str) -> dict[str, list[str]]:
    """By format, for the frontends whose table can be read without a model."""
    found = {}
    with contextlib.suppress(Exception):
        module = inspect.getmodule(find_frontend(ir, "onnx"))
        table = vars(module)["_get_convert_map"]
        found["onnx"] = sorted(table(*[_OPSET][: len(inspect.signature(table).parameters)]))
    with contextlib.suppress(Exception):
        converter = vars(inspect.getmodule(find_frontend(ir, "tflite")))["OperatorConverter"]
        source = inspect.getsource(converter.__init__)  # It takes a model, so its table is read.
        found["tflite"] = sorted(set(re.findall(r'^ +"([A-Z][A-Z\d_]+)": ', source, re.MULTILINE)))
    return found


def operator_under_way(error: BaseException) -> str | None:
    """The one that a frontend was converting. Its message seldom says."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    names = [frame.f_locals.get(_CONVERTERS.get(frame.f_code.co_name, "")) for frame in frames]
    return next((name for name in reversed(names) if isinstance(name, str)), None)


def warm_up(ir: str, model_format: str) -> None:
    """What each job would else pay for anew, in more time than a small import takes."""
    # Its lines are read as a traceback reads them, or the footprint would count all of the file.
    traceback.FrameSummary(find_frontend(ir, model_format).__code__.co_filename, 1, "")
    if model_format == "onnx":
        importlib.import_module("onnx").defs.has("Add")  # It registers every operator.


def read_model(model: ModelFile) -> Any:
    if model.format.startswith("torch"):
        try:
            return load_torch(model.path, model.format)
        except Exception as error:
            raise Skip(f"The build's PyTorch cannot read the file: {error}") from error
    try:
        if model.format == "onnx":
            return load_onnx(model.path)
        import tflite

        return tflite.Model.GetRootAsModel(model.path.read_bytes(), 0)
    except OSError as error:
        raise Missing(f"Cannot read {model.path}: {error.strerror}.") from error


def call_builder(ir: str, model: ModelFile) -> Any:
    other = "relay" if ir == "relax" else "relax"
    foreign = Skip(f"The builder makes {other}, and this build is driven through {ir}.")
    try:
        made = getattr(load_file(model.path), str(model.function))()
    except ImportError as error:
        if re.search(rf"tvm\.{other}|'{other}' from 'tvm'", str(error)):
            raise foreign from error
        raise
    first = made[0] if isinstance(made, tuple) else made
    functions = [f for _, f in first.functions.items()] if hasattr(first, "functions") else [first]
    if any(type(function).__module__.startswith(f"tvm.{other}") for function in functions):
        raise foreign
    return made
