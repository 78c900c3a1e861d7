"""PyTorch's exported programs into Relax."""

from __future__ import annotations

import importlib.util
import io
import re
import traceback
from pathlib import Path
from typing import Any, Callable

from zoowatch_probe.adapter import ModelFile, Skip
from zoowatch_probe.adapters.tvm.whole_programs import without_decomposition
from zoowatch_probe.formats.frameworks import load_torch, torch_operator_name


def convert(
    model: ModelFile, frontend: Callable[..., Any], program: Any, options: dict[str, Any]
) -> Any:
    """Return the module that `frontend` makes, with `options`, of the `program` in `model`.

    Raises Skip if TVM fails only as PyTorch cannot decompose the program.
    """
    if not model.decompose:
        return frontend(program, **options, **without_decomposition(frontend, program))
    try:
        return frontend(program, **options)
    except Exception as error:
        functions = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
        if "run_decompositions" in functions:
            _skip_unless_pytorch_decomposes(model)
        raise


def _skip_unless_pytorch_decomposes(model: ModelFile) -> None:
    """Try it without TVM, which may have asked for the decomposition in a wrong way."""
    try:
        load_torch(model.path, model.format).run_decompositions()
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise Skip(
            f"PyTorch's own run_decompositions() fails on the program, before TVM sees it: "
            f"{type(error).__name__}: {reason}. To hand it over as it is, set `decompose = false`."
        ) from error


def warm_up_loading() -> None:
    """Have PyTorch load a program once, as the first takes several times as long as the next."""
    import torch

    saved = io.BytesIO()
    torch.export.save(torch.export.export(torch.nn.Linear(2, 2), (torch.ones(1, 2),)), saved)
    saved.seek(0)
    torch.export.load(saved)


def known_operators() -> list[str]:
    """List the operators in the frontend's table. It is read from the source, without PyTorch."""
    package: Any = importlib.util.find_spec("tvm.relax.frontend.torch")
    source = Path(package.origin).with_name("exported_program_translator.py").read_text("utf-8")
    table = source.split("def create_convert_map(")[1].partition("\n    def ")[0]
    names = set()
    for key in re.findall(r'^ +"([\w.]+)": ', table, re.MULTILINE):
        # ATen's operators have an overload, and Python's have none.
        names.add(re.sub(r"\.default$", "", f"aten.{key}") if "." in key else key)
    return sorted(names)


def operator_under_way(error: BaseException) -> str | None:
    """Name the operator of the node whose converter raised `error`, if one did."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        code = frame.f_code
        is_frontend = frame.f_globals.get("__package__") == "tvm.relax.frontend.torch"
        if is_frontend and "node" in code.co_varnames[: code.co_argcount]:
            node: Any = frame.f_locals.get("node")
            if getattr(node, "op", None) == "call_function":
                return torch_operator_name(node.target)
    return None
