"""Calling a TFLite interpreter."""

from __future__ import annotations

from typing import Any, Callable

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.saved_model import from_tensorflow, to_tensorflow


def bound(interpreter: Any, inputs: list[Value]) -> Callable[[], list[Value]]:
    """Inputs and outputs are in the order of the file's graph."""
    details, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    values = list(map(to_tensorflow, inputs))

    def call() -> list[Value]:
        for detail, value in zip(interpreter.get_input_details(), values):
            if tuple(detail["shape"]) != value.shape:
                interpreter.resize_tensor_input(detail["index"], value.shape)
        interpreter.allocate_tensors()
        interpreter.reset_all_variables()
        for detail, value in zip(details, values):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        return [from_tensorflow(interpreter.get_tensor(detail["index"])) for detail in outputs]

    return call


def signature_order(interpreter: Any, key: str | None = None) -> tuple[list[str], list[str]]:
    """The signature's names for the graph's inputs and outputs, which the converter shuffles."""
    runner = interpreter.get_signature_runner(key)

    def names(by_name: dict[str, Any], details: list[Any]) -> list[str]:
        left = sorted(by_name)  # Two outputs can be one tensor.
        found = []
        for detail in details:
            found.append(next(name for name in left if by_name[name]["index"] == detail["index"]))
            left.remove(found[-1])
        return found

    return (
        names(runner.get_input_details(), interpreter.get_input_details()),
        names(runner.get_output_details(), interpreter.get_output_details()),
    )
