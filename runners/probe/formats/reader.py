"""What the reference needs to know about one model format."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Sequence

from zoowatch_probe.facts import Phase
from zoowatch_probe.formats.cases import Value

Builder = Callable[[], Any]

# ONNX's operators that round values to integers.
ROUNDING_OPERATORS = re.compile(r"QuantizeLinear|DynamicQuantize\w+|QLinear\w+|QGemm|QAttention")


def is_quantized(operators: Sequence[str]) -> bool:
    return any(map(ROUNDING_OPERATORS.fullmatch, operators))


class Unreadable(Exception):
    """The file is not a model of its format."""


class Invalid(Exception):
    """The format's checker or the reference finds the model wrong, whatever its inputs."""


class Rejected(Exception):
    """The reference refused to run. The model may be wrong, or only these inputs."""


class NoReference(Exception):
    """The reference does not implement something in the model."""


class Unfed(Exception):
    """We cannot make inputs for the model."""


@dataclass
class Input:
    name: str
    dtype: Any  # None for what is not a tensor
    shape: list[int | str] | None  # a dynamic dimension is its name, or ""; None: unknown rank
    bound: int | None = None  # the size of the table that its values index
    any_dtype: bool = False  # The file does not say, and `dtype` is our guess.
    step: float | None = None  # the value to feed, if the input is the scale of a quantization
    suitable: list[int] | None = None  # the values to feed, if an operator takes it as a setting
    has_batch: bool = True  # whether a dynamic first axis counts samples, so that one will do

    @property
    def is_dynamic(self) -> bool:
        if self.dtype is None:
            return False
        return self.shape is None or any(isinstance(dim, str) for dim in self.shape)


class Reader(ABC):
    """An open model, which can be checked and run by its format's reference."""

    inputs: list[Input]
    operators: list[str]
    dtypes: list[str]
    # Whether values are rounded to integers on the way, and each output's step where it has one.
    quantized: bool
    output_steps: list[float | None]
    output_names: Sequence[str] = ()
    subgraph: int = 0  # of a TFLite file, the one that is tested
    warning: str | None = None  # for the message of a job that passes
    examples: Sequence[dict[str, Value]] = ()  # sets of inputs that come with the model, by name
    phase: Phase | None = None  # for a language model
    is_cross_checked: bool = False  # whether `cross_check` will be asked about each run
    writes_inputs: bool = False  # whether a run has done so
    weights: Sequence[Value] = ()  # what a builder drew, for a build that calls the builder again

    @abstractmethod
    def __init__(self, path: Path, builder: Builder | None = None) -> None:
        """Open the model at `path`, or the one that `builder` returns.

        Raises Unreadable, or NoReference for a file that only a compiler can read.
        """

    def check(self) -> None:
        """Raise Invalid if the model is wrong, whatever its inputs."""
        return

    def by_name(self, inputs: list[Value]) -> dict[str, Value]:
        return {spec.name: value for spec, value in zip(self.inputs, inputs)}

    @abstractmethod
    def run(self, inputs: list[Value]) -> list[Value]:
        """Return the outputs for `inputs`. Raises Invalid, Rejected or NoReference."""

    def cross_check(self, inputs: list[Value], outputs: list[Value]) -> list[Value] | None:
        """Ask a second reference about the `outputs` that `run` gave for `inputs`.

        Returns None if they are confirmed, and the right ones if the format's spec decides against
        them. Raises NoReference if neither holds.
        """
        raise NoReference("`cross_check` is set, and this format has no second reference")

    def run_precisely(self, inputs: list[Value]) -> list[Value] | None:
        """Run with float32 in place of floats of 16 bits. None means that `run` is as good."""
        return None

    def run_with_noise(self, inputs: list[Value]) -> list[Value]:
        """Run with new noise after each operator that rounds, as outputs/noise.py sizes it."""
        raise NoReference("it cannot reach inside the model")

    def is_random(self, inputs: list[Value]) -> bool:
        """Say whether two runs on `inputs` may give different outputs."""
        return any(
            "random" in name.lower() or "multinomial" in name.lower() for name in self.operators
        )

    def read_tensor(self, path: Path, role: str, index: int) -> tuple[str | None, Value]:
        """Read the format's own tensor file at `path`, and return the name in it and its value.

        The value is number `index` of the model's "inputs" or "outputs", as `role` says.
        """
        raise Unfed(f"{path.name} is not a .npy file.")
