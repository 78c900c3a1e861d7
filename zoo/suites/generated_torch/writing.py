"""From a module and its inputs to a .pt2 file whose bytes are the same in every run and folder."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import torch
from torch.utils import _pytree as pytree

# What a node says of its origin: this machine's folders, our modules' names, memory addresses.
_ORIGINS = ("stack_trace", "from_node", "nn_module_stack", "source_fn_stack", "torch_fn")


def export(module: Any, inputs: Sequence[Any], dynamic_shapes: Sequence[Any] | None = None) -> Any:
    """Returns the whole program of `module`.

    `inputs` are saved in the program, and are those of its first call. `dynamic_shapes` has one
    entry for each of them, as for torch.export.export.
    """
    # Copies, as a view would be saved with all of its base, and the module may write to them.
    copies = [tensor.detach().clone(memory_format=torch.contiguous_format) for tensor in inputs]
    shapes = None
    if dynamic_shapes is not None:
        shapes = torch.export.ShapesCollection()
        for tensor, axes in zip(copies, dynamic_shapes):
            if axes:
                shapes[tensor] = axes
    return torch.export.export(module, tuple(copies), dynamic_shapes=shapes)


def decomposed(program: Any) -> Any:
    """Returns `program` in PyTorch's core operators, with no write in place."""
    return program.run_decompositions()


def serialized(program: Any) -> bytes:
    """Returns the content of the .pt2 file for `program`."""
    for module in program.graph_module.modules():  # Branches and loops have graphs of their own.
        if isinstance(module, torch.fx.GraphModule):
            for node in module.graph.nodes:
                for key in _ORIGINS:
                    node.meta.pop(key, None)
    # Which checks of its inputs' sizes a program has depends on what was exported before it.
    program._guards_code = []
    content = io.BytesIO()  # In a file, the archive's top folder would be named after that.
    torch.export.save(program, content)
    return content.getvalue()


def write(
    folder: Path,
    name: str,
    program: Any,
    tags: Sequence[str],
    later_calls: Sequence[Sequence[Any]] = (),
    decompose: bool = False,
) -> dict[str, Any]:
    """Writes `program` into `folder` as the model `name`, and returns its settings.

    `later_calls` are the inputs of more calls of the same compiled model, as with other sizes.
    They cannot be bfloat16. With `decompose`, a compiler first decomposes the program as it does
    a user's, which takes longer than all the rest of a small job.
    """
    (folder / f"{name}.pt2").write_bytes(serialized(program))
    settings: dict[str, Any] = {"tags": ["generated", "torch", *tags], "batch": True}
    if not decompose:
        settings["decompose"] = False
    if later_calls:
        settings["data"] = f"inputs/{name}"
        settings["dynamic"] = True
        calls = [pytree.tree_leaves(program.example_inputs), *later_calls]
        for number, inputs in enumerate(calls):
            _write_call(folder / settings["data"] / f"call_{number}", inputs)
    return settings


def _write_call(folder: Path, inputs: Sequence[Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, tensor in enumerate(inputs):
        np.save(folder / f"input_{index}.npy", tensor.detach().contiguous().numpy())
