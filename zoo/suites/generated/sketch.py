"""A graph while a template builds it. Tensors are their names."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Mapping, Sequence, TypeVar

import numpy as np
from onnx import helper

from ..graph import OPSET
from .choices import Choices, Kind, NoModel, Offer, label_of
from .values import Array, spread, stream

_T = TypeVar("_T")
Shape = Sequence[int]

FLOATS = ("float32", "float16", "float64")
ML, MICROSOFT = "ai.onnx.ml", "com.microsoft"
# For a product with quantized weights, ONNX Runtime rounds the data to 8 bits too, by design.
WEIGHT_ONLY_TOLERANCE = 0.1


@dataclass
class Operand:
    value: Array
    role: str  # "data", which is fed; "weights"; or "setting", such as a shape or an epsilon
    is_named: bool = True  # Only then may it come from elsewhere.


def code_of(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Sketch:
    def __init__(self, template: str, choices: Choices, seed: int) -> None:
        self.template, self.choices, self.seed = template, choices, seed
        self.nodes: list[Any] = []
        self.operands: dict[str, Operand] = {}
        self.declared: dict[str, tuple[int, str]] = {}  # rank and dtype, where onnx cannot tell
        self.unfed: dict[str, Any] = {}  # inputs that no file of ours can hold, with their types
        self.opsets = {"": OPSET, ML: 1, MICROSOFT: 1}
        self.opset_is_chosen = False
        self.dtype = "float32"
        self.tolerance: float | None = None  # absolute, where the usual one would not do
        self.is_continuous = True  # whether a small change of its data changes its outputs little
        self.takes_any_value = True  # whether its own output could be its data

    def pick(self, topic: str, *options: _T, about: str | None = None) -> _T:
        """The first is the default."""
        labelled = {f"{topic}_{label_of(each)}": each for each in options}
        return self.choices.among(Offer(topic, Kind.OWN, about), labelled)

    def named(self, topic: str, about: str | None = None, /, **options: _T) -> _T:
        labelled = {f"{topic}_{label}": each for label, each in options.items()}
        return self.choices.among(Offer(topic, Kind.OWN, about), labelled)

    def flag(self, label: str) -> bool:
        return self.choices.among(Offer(label, Kind.OWN, None), {"": False, label: True})

    def form(self, topic: str, options: Mapping[str, _T], kind: Kind = Kind.FORM) -> _T:
        return self.choices.among(Offer(topic, kind, None), options)

    def typed(self, *dtypes: str) -> str:
        """Chooses the dtype that operands have unless they say otherwise."""
        self.dtype = self.form("dtype", {each: each for each in dtypes or FLOATS})
        return self.dtype

    def needs(self, opset: int, domain: str = "") -> None:
        if self.opsets[domain] < opset:
            require(not self.opset_is_chosen)
            self.opsets[domain] = opset

    def sizes(self, rank: int) -> tuple[int, ...]:
        """Different ones, so that a wrong axis shows."""
        return tuple(map(int, [*stream(self.seed, self.template).permutation([2, 3, 4, 5]), 2]))[
            :rank
        ]

    def shape(self, rank: int = 3, least: int = 0, empty: bool = True) -> tuple[int, ...]:
        """For an operator that takes any rank from `least` on."""
        usual = self.sizes(rank)
        options = {"": usual, "ones": (1,) * rank, "long": (*usual[:-1], 67)}
        options.update({f"rank{n}": self.sizes(n) for n in (0, 1, 2, 4) if least <= n != rank})
        if empty:
            options["empty"] = (0, *usual[1:])
        return self.form("shape", options)

    def broadcast(self, name: str, shape: Shape, usual: str = "last") -> tuple[int, ...]:
        """The shape of an operand that is broadcast against `shape`."""
        full = tuple(shape)
        options = {
            "last": full[-1:],
            "scalar": (),
            "size1": (1,),
            "full": full,
            "padded": (*(1 for _ in full[1:]), *full[-1:]),
            "column": (*full[-2:-1], 1),
            "higher_rank": (1, *(1 for _ in full[1:]), *full[-1:]),
        }
        return self.named(name, name, **{usual: options[usual], **options})

    def values(
        self, name: str, shape: Shape, low: float = -3, high: float = 3, dtype: str | None = None
    ) -> Array:
        return spread(self.seed, name, tuple(shape), dtype or self.dtype, low, high)

    def data(
        self, name: str, shape: Shape, low: float = -3, high: float = 3, dtype: str | None = None
    ) -> str:
        return self.fed(name, self.values(name, shape, low, high, dtype))

    def fed(self, name: str, value: Array) -> str:
        self.operands[name] = Operand(np.asarray(value), "data")
        return name

    def weights(
        self, name: str, shape: Shape, fan_in: int = 1, low: float = -1.5, high: float = 1.5
    ) -> str:
        """Scaled so that sums of `fan_in` products neither die out nor blow up."""
        root = 1 if "int" in self.dtype else math.sqrt(max(fan_in, 1))
        self.operands[name] = Operand(self.values(name, shape, low / root, high / root), "weights")
        return name

    def setting(self, name: str, value: Any, dtype: str | None = None) -> str:
        """Python's integers become int64, and its floats the chosen dtype."""
        array = np.asarray(value)
        if dtype or not isinstance(value, (np.ndarray, np.generic)):
            is_float = array.dtype.kind == "f" and array.size
            array = array.astype(dtype or (self.dtype if is_float else "int64"))
        self.operands[name] = Operand(array, "setting")
        return name

    def constant(self, value: Any, dtype: str | None = None) -> str:
        name = self.setting(f"c{len(self.operands)}", value, dtype)
        self.operands[name].is_named = False
        return name

    def many(self, operator: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """An input that is no name becomes a constant; None is one that is left out."""
        names = ["" if i is None else i if isinstance(i, str) else self.constant(i) for i in inputs]
        while names and not names[-1]:
            names.pop()
        domain, _, operator = operator.rpartition(".")
        name = f"{operator.lower()}{len(self.nodes)}"
        outputs = [f"{name}_{index}" for index in range(count)]
        self.nodes.append(
            helper.make_node(operator, names, outputs, name, "", domain, **attributes)
        )
        return outputs

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.many(operator, 1, *inputs, **attributes)[0]

    def commuted(self, operator: str, a: Any, b: Any) -> str:
        """Fusions often expect one order."""
        return self.op(operator, b, a) if self.flag("swapped") else self.op(operator, a, b)

    def cast(self, x: str, dtype: str) -> str:
        return self.op("Cast", x, to=code_of(dtype))

    def quantize(self, x: str, scale: Any, zero: Array, **attributes: Any) -> str:
        """And dequantize again."""
        scale, zero = self.constant(scale, "float32"), self.constant(zero)
        rounded = self.op("QuantizeLinear", x, scale, zero, **attributes)
        return self.op("DequantizeLinear", rounded, scale, zero, **attributes)

    def declare(self, name: str, rank: int, dtype: str | None = None) -> str:
        self.declared[name] = rank, dtype or self.dtype
        return name


def require(condition: object) -> None:
    if not condition:
        raise NoModel
