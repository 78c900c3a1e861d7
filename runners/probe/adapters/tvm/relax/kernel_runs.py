"""The inputs and the program of a job whose function is TIR."""

from __future__ import annotations

from typing import Any

import numpy as np

from zoowatch_probe.adapter import Program, Skip
from zoowatch_probe.adapters.tvm import runtime
from zoowatch_probe.adapters.tvm.board import measured
from zoowatch_probe.adapters.tvm.relax import kernels
from zoowatch_probe.adapters.tvm.relax.kernels import Parameter
from zoowatch_probe.formats.cases import Value, dtype_named
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.references.dimensions import names_in


def parameters_of(function: Any) -> list[Parameter]:
    try:
        return kernels.parameters_of(function)
    except kernels.Unfit as error:
        raise Skip(str(error)) from error


def inputs_among(parameters: list[Parameter]) -> list[Input]:
    sizes: set[str] = set()
    for parameter in parameters:
        for dim in parameter.shape or []:
            sizes |= names_in(str(dim))
    inputs = []
    for parameter in parameters:
        if not parameter.is_input:
            continue
        spec = Input(parameter.name, dtype_named(parameter.dtype), parameter.shape or [])
        spec.has_batch = False
        if parameter.shape is None and spec.dtype.kind in "iu":
            # It may be a count or a divisor, which must not be 0.
            spec.suitable = [kernels.OPEN_SIZE if parameter.name in sizes else 1]
        inputs.append(spec)
    return inputs


def program(
    library: Any, name: str, parameters: list[Parameter], device: Any, inputs: list[Value]
) -> Program:
    """Bind the function `name` of `library` to `inputs`. Its `read` leaves tensors on `device`."""
    function = library[name]
    values = kernels.arguments_for(parameters, inputs)
    arguments = []
    outputs = []
    overwritten = []
    for parameter, value in zip(parameters, values):
        if parameter.shape is None:
            arguments.append(value)
            continue
        tensor = runtime.to_runtime(value, device)
        arguments.append(tensor)
        if parameter.is_output:
            outputs.append(tensor)
        if parameter.is_output and parameter.is_input:
            overwritten.append((tensor, value))

    def call() -> list[Any]:
        for tensor, value in overwritten:  # Every call must start from the same inputs.
            tensor.copyfrom(value)
        returned = function(*arguments)
        device.sync()
        if returned is None:
            return outputs
        return [*outputs, returned]

    def inputs_afterwards() -> list[Value]:
        """Read back the buffers that the function must leave alone."""
        afterwards = []
        for parameter, value, argument in zip(parameters, values, arguments):
            if parameter.is_input and parameter.shape is not None and not parameter.is_output:
                afterwards.append(runtime.from_runtime(argument))
            elif parameter.is_input:
                afterwards.append(np.asarray(value, dtype_named(parameter.dtype)))
        return afterwards

    return Program(
        call=call,
        measure=lambda: measured(library, name, device, *arguments),
        inputs=inputs_afterwards,
    )
