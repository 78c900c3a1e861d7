"""From a call to the source of its builder, and to its inputs and expected outputs."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..tensor_files import write_tensor
from .calls import Call
from .operands import BATCH, operand, weight

_BUILDER = """\
import numpy as np
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn import op


class Model(nn.Module):
{constructor}    def main({parameters}):
        return {expression}


def make():
    inputs = {{
{inputs}    }}
    model = Model()
    model.to("{dtype}")
    return model.export_tvm({{"main": inputs}})[0]
"""
_CONSTRUCTOR = """\
    def __init__(self):
        self.layer = {layer}

"""


class Form(NamedTuple):
    dtype: str = "float32"
    is_dynamic: bool = False  # Its batch is symbolic.


def _in_dtype(value: Any, dtype: str) -> Any:
    return value.astype(dtype) if value.dtype == np.float64 else value


def inputs_of(call: Call, dtype: str) -> dict[str, Any]:
    """Returns the values of the operands of `call`, and then of its weights, by name."""
    inputs = {name: operand(name) for name in call.operands}
    for name, shape in call.weights:
        inputs[f"layer.{name}"] = weight(name, shape)
    return {name: _in_dtype(value, dtype) for name, value in inputs.items()}


def source_of(call: Call, form: Form) -> str:
    lines = []
    for name in call.operands:
        value = _in_dtype(operand(name), form.dtype)
        shape = list(value.shape)
        if form.is_dynamic and shape[0] == BATCH:
            shape[0] = "batch"
        lines.append(f"        {name!r}: nn.spec.Tensor({shape}, {value.dtype.name!r}),\n")
    return _BUILDER.format(
        constructor=_CONSTRUCTOR.format(layer=call.layer) if call.layer else "",
        parameters=", ".join(["self", *call.operands]),
        expression=f"self.{call.expression}" if call.layer else call.expression,
        inputs="".join(lines),
        dtype=form.dtype,
    )


def write_values(folder: Path, call: Call, form: Form) -> dict[str, Any]:
    """Writes the inputs and the outputs of `call` into `folder`, and returns them as settings.

    The outputs are computed in float64, from the inputs as `form` has rounded them.
    """
    inputs = inputs_of(call, form.dtype)
    tensors = []
    for value in inputs.values():
        tensor = torch.from_numpy(value)
        tensors.append(tensor.double() if tensor.is_floating_point() else tensor)
    outputs = call.reference(*tensors)
    if torch.is_tensor(outputs):
        outputs = [outputs]
    return {
        "inputs": {name: write_tensor(folder, value) for name, value in inputs.items()},
        "outputs": [
            write_tensor(folder, _in_dtype(value.numpy(), form.dtype)) for value in outputs
        ],
    }
