"""Loads a PyTorch model as something to call with a flat list of tensors."""

from __future__ import annotations

import io
import re
import zipfile
from typing import Any, Callable, NamedTuple

import numpy as np
import torch
from torch.utils import _pytree as pytree

from zoowatch_probe.adapter import ModelFile, Skip
from zoowatch_probe.formats.cases import Value, read_facts, read_sets
from zoowatch_probe.formats.frameworks import call_builder, load_torch
from zoowatch_probe.formats.stand_ins import stand_in
from zoowatch_probe.protocol import CaseFacts
from zoowatch_probe.references.torch_reader import (
    buffer_restorer,
    built_module,
    from_torch,
    state_of,
    to_torch,
)


class Model(NamedTuple):
    module: Any
    arrange: Callable[[list[Any]], Any]  # flat inputs, as positional and keyword arguments
    input_sets: list[list[Value]]  # torch.compile compiles for the inputs that it is called with
    open_axes: tuple[list[int], ...] = ()  # by input, those whose size is to stay symbolic
    restore: Callable[[], None] = lambda: None  # its buffers, after a call

    def arguments(self, inputs: list[Value]) -> Any:
        tensors = list(map(to_torch, inputs))
        for tensor, axes in zip(tensors, self.open_axes):
            for axis in axes:
                torch._dynamo.maybe_mark_dynamic(tensor, axis)
        return self.arrange(tensors)


def positional(tensors: list[Any]) -> Any:
    return tensors, {}


class _Sample(torch.nn.Module):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return x.relu() + x.sum(0)


def sample(matrix: Value) -> Model:
    """Return a model of `matrix` whose compile loads most of what PyTorch loads on first use.

    For that it is a saved program, and has indices to simplify.
    """
    saved = io.BytesIO()
    torch.export.save(torch.export.export(_Sample(), (to_torch(matrix),)), saved)
    saved.seek(0)
    return Model(torch.export.load(saved).module(), positional, [[matrix]])


def load(file: ModelFile) -> Model:
    assert file.case
    sets = read_sets(file.case, stand_ins=True)
    inputs = [data_set["inputs"] for data_set in sets if data_set.get("inputs")]
    if not inputs and file.inputs:  # It is only to be compiled.
        inputs = [[np.zeros(spec.shape or (), stand_in(spec.dtype)) for spec in file.inputs]]
    if file.format == "pretrained":
        model = _pretrained(file, read_facts(file.case), inputs)
    elif file.function:
        model = _built(file, sets, inputs)
    else:
        model = _exported(file, inputs)
    return model._replace(restore=buffer_restorer(model.module))


def _pretrained(file: ModelFile, facts: CaseFacts, inputs: list[list[Value]]) -> Model:
    if torch.__version__ < "2.6.0a0":  # It compares as a version.
        raise Skip(f"transformers needs PyTorch 2.6 or later, and this is {torch.__version__}.")
    from zoowatch_probe.pretrained.modules import FlatCall, load_model

    model, _ = load_model(file.path.parent, file.dtype or "float32", file.trust)
    return Model(FlatCall(model, facts["names"]), positional, inputs, tuple(facts["open_axes"]))


def _built(file: ModelFile, sets: list[dict[str, list[Value]]], inputs: list[list[Value]]) -> Model:
    module, examples = built_module(
        lambda: call_builder(file.path, str(file.function), file.checkpoint)
    )
    # Another release may draw other weights from the same seed.
    if sets:
        for tensor, weights in zip(state_of(module), sets[0].get("weights", [])):
            tensor.data.copy_(to_torch(weights))
    if not inputs:
        inputs = [[from_torch(example, stand_ins=True) for example in examples]]
    return Model(module, positional, inputs)


def _exported(file: ModelFile, inputs: list[list[Value]]) -> Model:
    try:
        program = load_torch(file.path, "torch")
    except Exception as error:
        _skip_if_too_new(file, error)
        if file.is_unread:
            raise Skip(
                f"Neither this build's PyTorch nor zoowatch's can read the file: {error}"[:1000]
            ) from error
        raise
    if not inputs and program.example_inputs:
        examples = pytree.tree_leaves(program.example_inputs)
        if all(map(torch.is_tensor, examples)):
            inputs = [[from_torch(example, stand_ins=True) for example in examples]]
    return Model(
        open_axes=() if file.shapes else _open_axes(program),
        module=program.module(),
        arrange=lambda tensors: pytree.tree_unflatten(tensors, program.call_spec.in_spec),
        input_sets=inputs,
    )


def _open_axes(program: Any) -> tuple[list[int], ...]:
    """Return, for each input of `program`, the axes whose size is symbolic."""
    declared = {node.name: node.meta.get("val") for node in program.graph.nodes}
    open_axes = []
    for name in program.graph_signature.user_inputs:
        shape = getattr(declared.get(name), "shape", ())
        open_axes.append([axis for axis, size in enumerate(shape) if not isinstance(size, int)])
    return tuple(open_axes)


def _version_that_wrote(file: ModelFile) -> str | None:
    with zipfile.ZipFile(file.path) as archive:
        for name in archive.namelist():
            if not name.endswith(".json"):
                continue
            if match := re.search(rb'"torch_version": ?"([^"]+)"', archive.read(name)):
                return match[1].decode()
    return None


def _skip_if_too_new(file: ModelFile, error: Exception) -> None:
    theirs = _version_that_wrote(file)
    if theirs and torch.__version__ < theirs.partition("+")[0]:  # It compares as a version.
        raise Skip(
            f"The file is from PyTorch {theirs}, and this build's {torch.__version__} cannot read "
            "it. A builder works on every build."
        ) from error
