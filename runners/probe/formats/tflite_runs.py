"""Calling a TFLite interpreter."""

from __future__ import annotations

from typing import Any, Callable

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.saved_model import from_tensorflow, to_tensorflow


def bound(interpreter: Any, inputs: list[Value]) -> Callable[[], list[Value]]:
    """Return a function that runs `interpreter` on `inputs`.

    Inputs and outputs are in the order of the file's graph.
    """
    input_details = interpreter.get_input_details()
    output_details = interpreter.get_output_details()
    values = list(map(to_tensorflow, inputs))

    def call() -> list[Value]:
        for detail, value in zip(interpreter.get_input_details(), values):
            if tuple(detail["shape"]) != value.shape:
                interpreter.resize_tensor_input(detail["index"], value.shape)
        interpreter.allocate_tensors()
        interpreter.reset_all_variables()
        for detail, value in zip(input_details, values):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        return [
            from_tensorflow(interpreter.get_tensor(detail["index"])) for detail in output_details
        ]

    return call


def signature_order(interpreter: Any, key: str | None = None) -> tuple[list[str], list[str]]:
    """Return the names that the signature `key` has for the graph's inputs, and its outputs.

    They are in the graph's order, which the converter shuffles.
    """
    runner = interpreter.get_signature_runner(key)
    return (
        _names_in_order(runner.get_input_details(), interpreter.get_input_details()),
        _names_in_order(runner.get_output_details(), interpreter.get_output_details()),
    )


def _names_in_order(by_name: dict[str, Any], details: list[Any]) -> list[str]:
    unused = sorted(by_name)  # Two outputs can be one tensor.
    ordered = []
    for detail in details:
        name = next(name for name in unused if by_name[name]["index"] == detail["index"])
        unused.remove(name)
        ordered.append(name)
    return ordered
