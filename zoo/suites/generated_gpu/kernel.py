"""What a template of this suite builds with: a graph, and the choices about it."""

from __future__ import annotations

from typing import Any, Mapping, Sequence, TypeVar, Union

import numpy as np
from onnx import helper

from ..generated.choices import Choices, Kind, Offer
from ..graph import Graph

Size = Union[int, str]  # A word is a symbolic size.
Shape = Sequence[Size]
_T = TypeVar("_T")


class Kernel(Graph):
    def __init__(self, choices: Choices) -> None:
        super().__init__("kernel")
        self.choices = choices
        dtypes = {"": "float16", "float32": "float32", "bfloat16": "bfloat16"}
        self.dtype = self.choose("dtype", dtypes)
        self.is_dynamic = False
        self._later_opset: int | None = None

    def needs_opset(self, version: int, dtype: str | None = None) -> None:
        """Moves the model to that `version`, or does so only if the kernel has this `dtype`."""
        if dtype in (None, self.dtype):
            self._later_opset = version

    def model(self, outputs: Sequence[str]) -> Any:
        model = super().model(outputs)
        if self._later_opset:
            model.opset_import[0].version = self._later_opset
            model.ir_version = helper.find_min_ir_version_for(model.opset_import)
        return model

    def choose(self, topic: str, options: Mapping[str, _T]) -> _T:
        """Chooses among `options`, whose keys are labels. The first is the default."""
        return self.choices.among(Offer(topic, Kind.OWN, None), options)

    def mode(self, topic: str, options: Mapping[str, _T]) -> _T:
        """Chooses as `choose` does. Each option is also tried with those of the other modes."""
        return self.choices.among(Offer(topic, Kind.OWN, None, is_mode=True), options)

    def tensor(self, name: str, shape: Shape, dtype: str | None = None) -> str:
        """Adds an input, by default in the kernel's dtype."""
        self.is_dynamic |= any(isinstance(size, str) for size in shape)
        return self.input(name, shape, dtype or self.dtype)

    def number(self, value: float) -> str:
        return self.constant(value, self.dtype)

    def cast(self, x: str, dtype: str) -> str:
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def epilogue(self, x: str, shape: Shape) -> str:
        """Chooses what follows `x`, which has `shape`. A compiler fuses that into the kernel."""
        labels = ["", "bias", "gated", "residual", "widened", "broadcast", "summed"]
        chosen = self.mode("epilogue", {label: label for label in labels})
        if chosen == "bias":
            return self.op("Relu", self.op("Add", x, self.tensor("bias", shape[-1:])))
        if chosen == "gated":
            return self.op("Mul", x, self.op("Sigmoid", x))
        if chosen == "residual":
            return self.op("Add", x, self.tensor("residual", shape))
        if chosen == "widened":
            return self.cast(x, "float64" if self.dtype == "float32" else "float32")
        if chosen == "broadcast":  # Each value is used for several outputs.
            return self.op("Add", x, self.tensor("others", [3, *shape]))
        if chosen == "summed":
            return self.op("ReduceSum", x, self.ints(-1))
        return x
