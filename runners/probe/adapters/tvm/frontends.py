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
from zoowatch_probe.adapters.tvm import exported_programs
from zoowatch_probe.adapters.tvm.stablehlo import read_stablehlo
from zoowatch_probe.factories import load_file
from zoowatch_probe.formats.frameworks import load_torch
from zoowatch_probe.formats.onnx_files import load_onnx

# By IR and format: the frontend's module, its function, and the package that reads the file.
_COMMON = {"onnx": ("onnx", "from_onnx", "onnx"), "tflite": ("tflite", "from_tflite", "tflite")}
FRONTENDS = {
    "relax": {
        **_COMMON,
        "torch": ("torch", "from_exported_program", "torch"),
        "mlir": ("stablehlo", "from_stablehlo", "jax"),
    },
    "relay": {**_COMMON, "torchscript": ("pytorch", "from_pytorch", "torch")},
}
# The frontends' functions that convert one operator, and the variable that has its name there.
_CONVERTERS = {
    "_convert_operator": "op_name",
    "convert_op_to_relax": "op_code_str",
    "convert_op_to_relay": "op_code_str",
}
_OPSET = 17  # Relay's table of ONNX operators is made for one opset.


def find_frontend(ir: str, model_format: str) -> Callable[..., Any]:
    """Return the function that converts `model_format` to `ir`. Raises Skip or Missing."""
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
    """List by format the operators that the frontends of `ir` convert, where they can be read."""
    operators = {}
    with contextlib.suppress(Exception):
        module = inspect.getmodule(find_frontend(ir, "onnx"))
        make_table = vars(module)["_get_convert_map"]
        if inspect.signature(make_table).parameters:
            operators["onnx"] = sorted(make_table(_OPSET))
        else:
            operators["onnx"] = sorted(make_table())
    with contextlib.suppress(Exception):
        converter = vars(inspect.getmodule(find_frontend(ir, "tflite")))["OperatorConverter"]
        # Making a converter takes a model, so its table is read from its source.
        source = inspect.getsource(converter.__init__)
        operators["tflite"] = sorted(
            set(re.findall(r'^ +"([A-Z][A-Z\d_]+)": ', source, re.MULTILINE))
        )
    with contextlib.suppress(Exception):
        if "torch" in FRONTENDS[ir]:
            operators["torch"] = exported_programs.known_operators()
    return operators


def operator_under_way(error: BaseException) -> str | None:
    """Name the operator that a frontend was converting at `error`, whose message seldom says."""
    innermost = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        variable = _CONVERTERS.get(frame.f_code.co_name, "")
        name = frame.f_locals.get(variable)
        if isinstance(name, str):
            innermost = name
    return innermost or exported_programs.operator_under_way(error)


def warm_up(ir: str, model_format: str) -> None:
    """Load the frontend from `model_format` to `ir`, which takes longer than a small import."""
    # Else each job that fails in it would read its thousands of lines, for the traceback.
    traceback.FrameSummary(find_frontend(ir, model_format).__code__.co_filename, 1, "")
    if model_format == "onnx":
        importlib.import_module("onnx").defs.has("Add")  # It registers every operator.
    elif model_format == "torch":
        exported_programs.warm_up_loading()


def read_model(model: ModelFile) -> Any:
    if model.format == "mlir":
        return read_stablehlo(model)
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
    """Return what the builder of `model` makes. Raises Skip if that is not in this `ir`."""
    other = "relay" if ir == "relax" else "relax"
    foreign = Skip(f"The builder makes {other}, and this build is driven through {ir}.")
    try:
        built = getattr(load_file(model.path), str(model.function))()
    except ImportError as error:
        if re.search(rf"tvm\.{other}|'{other}' from 'tvm'", str(error)):
            raise foreign from error
        raise
    module = built[0] if isinstance(built, tuple) else built
    functions = [module]
    if hasattr(module, "functions"):
        functions = [function for _, function in module.functions.items()]
    if any(type(function).__module__.startswith(f"tvm.{other}") for function in functions):
        raise foreign
    return built
