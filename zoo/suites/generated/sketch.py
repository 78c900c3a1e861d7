"""A graph while a template builds it. Tensors are their names."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Mapping, Sequence, TypeVar

import numpy as np
from onnx import helper

from ..graph import OPSET
from .choices import Choices, Kind, Offer, label_of
from .choices import require as require  # Templates import it with their sketch.
from .values import Array, spread, stream

_T = TypeVar("_T")
Shape = Sequence[int]

FLOATS = ("float32", "float16", "float64")
ML = "ai.onnx.ml"
MICROSOFT = "com.microsoft"
END = 2**63 - 1  # of a slice that runs to the end of its axis
# For a product with quantized weights, ONNX Runtime rounds the data to 8 bits too, by design.
WEIGHT_ONLY_TOLERANCE = 0.1
# Large enough to tile and to vectorize. The sizes are primes, so that every loop has a tail.
_LARGE = (2, 3, 37, 131)


@dataclass
class Operand:
    value: Array
    role: str  # "data", which is fed; "weights"; or "setting", such as a shape or an epsilon
    is_named: bool = True  # Only then may it come from elsewhere.


def code_of(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@lru_cache(maxsize=None)
def _shuffled_sizes(seed: int, template: str) -> list[int]:
    return list(stream(seed, template).permutation([2, 3, 4, 5]).tolist())


class Sketch:
    """The graph so far, and the choices of the one model that is being built.

    `pick`, `named`, `flag` and `form` each offer a choice, and return the option that this model
    takes. `data`, `fed`, `weights`, `setting` and `constant` add operands. `op` and `many` add
    nodes.
    """

    def __init__(self, template: str, choices: Choices, seed: int) -> None:
        self.template = template
        self.choices = choices
        self.seed = seed
        self.nodes: list[Any] = []
        self.operands: dict[str, Operand] = {}
        self.declared: dict[str, tuple[int, str]] = {}  # rank and dtype, where onnx cannot tell
        self.unfed: dict[str, Any] = {}  # inputs that no file of ours can hold, with their types
        self.stated_sizes: dict[str, Sequence[int | str | None]] = {}  # of inputs, if not plain
        self.opsets = {"": OPSET, ML: 1, MICROSOFT: 1}
        self.opset_is_chosen = False
        self.dtype = "float32"
        self.tolerance: float | None = None  # absolute, where the usual one would not do
        self.is_continuous = True  # whether a small change of its data changes its outputs little
        self.takes_any_value = True  # whether its own output could be its data
        self.minds_shapes = True  # whether it is more than one function of each element
        self._constant_numbers: set[int] = set()

    def pick(self, topic: str, *options: _T, about: str | None = None) -> _T:
        """Chooses among `options`, which are labelled by their values. The first is the default.

        `about` names the operand that the choice concerns, if there is one.
        """
        labelled = {f"{topic}_{label_of(option)}": option for option in options}
        is_mode = any(isinstance(option, str) for option in options)
        chosen = self.choices.among(Offer(topic, Kind.OWN, about, is_mode), labelled)
        is_other_axis = topic in ("axis", "axes") and chosen not in (None, options[0])
        if is_other_axis and self.opset_is_chosen and self.opsets[""] < 11:
            require(np.all(np.asarray(chosen) >= 0))  # Few operators took negative axes then.
        return chosen

    def named(self, topic: str, about: str | None = None, /, **options: _T) -> _T:
        """Chooses as `pick` does, among `options` that are labelled by their keywords."""
        labelled = {f"{topic}_{label}": option for label, option in options.items()}
        return self.choices.among(Offer(topic, Kind.OWN, about), labelled)

    def flag(self, label: str) -> bool:
        """Says whether this model takes the choice `label`, which is off by default."""
        return self.choices.among(Offer(label, Kind.OWN, None), {"": False, label: True})

    def form(self, topic: str, options: Mapping[str, _T], kind: Kind = Kind.FORM) -> _T:
        """Chooses among `options` that any graph might have. Their keys are whole labels."""
        return self.choices.among(Offer(topic, kind, None), options)

    def cross(self, *labels: str) -> None:
        """Asks that each of `labels` be tried together with each of the template's own choices."""
        self.choices.crossed.update(labels)

    def together(self, *labels: str) -> None:
        """Asks for the model that takes all of `labels`, if there is one."""
        self.choices.combinations.append(labels)

    def typed(self, *dtypes: str) -> str:
        """Chooses the dtype that operands have unless they say otherwise."""
        self.dtype = self.form("dtype", {dtype: dtype for dtype in dtypes or FLOATS})
        return self.dtype

    def needs(self, opset: int, domain: str = "") -> None:
        """Raises the opset of `domain` to `opset`, or gives up if an older one was chosen."""
        if self.opsets[domain] < opset:
            require(not self.opset_is_chosen)
            self.opsets[domain] = opset

    def sizes(self, rank: int) -> tuple[int, ...]:
        """Returns `rank` sizes that differ from each other, so that a wrong axis shows."""
        return (*_shuffled_sizes(self.seed, self.template), 2)[:rank]

    def shape(self, rank: int = 3, least: int = 0, empty: bool = True) -> tuple[int, ...]:
        """Chooses a shape, by default of `rank`, for an operator that needs a rank of `least`."""
        usual = self.sizes(rank)
        options = {"": usual, "ones": (1,) * rank, "long": (*usual[:-1], 67)}
        for other_rank in (0, 1, 2, 4):
            if other_rank >= least and other_rank != rank:
                options[f"rank{other_rank}"] = self.sizes(other_rank)
        if empty:
            options["empty"] = (0, *usual[1:])
        if rank > 1:
            options["inner_one"] = (usual[0], 1, *usual[2:])
        # Sums of so many values are too coarse in floats of 16 bits, and overflow short integers.
        if self.dtype == "float32" and "bfloat16" not in self.choices.taken:
            options["large"] = _LARGE[len(_LARGE) - rank :]
        return self.form("shape", options)

    def broadcast(self, name: str, shape: Shape, usual: str = "last") -> tuple[int, ...]:
        """Chooses the shape of the operand `name`, which is broadcast against `shape`."""
        full = tuple(shape)
        padded = (1,) * len(full[1:]) + full[-1:]
        options = {
            "last": full[-1:],
            "scalar": (),
            "size1": (1,),
            "full": full,
            "padded": padded,
            "column": (*full[-2:-1], 1),
            "higher_rank": (1, *padded),
        }
        usual_first = {usual: options[usual], **options}
        return self.named(name, name, **usual_first)

    def values(
        self, name: str, shape: Shape, low: float = -3, high: float = 3, dtype: str | None = None
    ) -> Array:
        """Returns seeded values from `low` to `high`, without adding an operand."""
        return spread(self.seed, name, tuple(shape), dtype or self.dtype, low, high)

    def data(
        self, name: str, shape: Shape, low: float = -3, high: float = 3, dtype: str | None = None
    ) -> str:
        """Adds an input of the model, with seeded values."""
        return self.fed(name, self.values(name, shape, low, high, dtype))

    def fed(self, name: str, value: Array) -> str:
        """Adds an input of the model, which is given `value`."""
        self.operands[name] = Operand(np.asarray(value), "data")
        return name

    def weights(
        self, name: str, shape: Shape, fan_in: int = 1, low: float = -1.5, high: float = 1.5
    ) -> str:
        """Adds weights, scaled so that sums of `fan_in` products neither die out nor blow up."""
        root = 1 if "int" in self.dtype else math.sqrt(max(fan_in, 1))
        self.operands[name] = Operand(self.values(name, shape, low / root, high / root), "weights")
        return name

    def setting(self, name: str, value: Any, dtype: str | None = None) -> str:
        """Adds a constant that a form may feed or compute instead.

        Without a `dtype`, Python's integers become int64, and its floats the sketch's dtype.
        """
        array = np.asarray(value)
        if dtype:
            array = array.astype(dtype)
        elif not isinstance(value, (np.ndarray, np.generic)):
            is_float = array.dtype.kind == "f" and array.size
            array = array.astype(self.dtype if is_float else "int64")
        self.operands[name] = Operand(array, "setting")
        return name

    def constant(self, value: Any, dtype: str | None = None) -> str:
        """Adds a constant that is offered no other source."""
        number = len(self.operands)
        while number in self._constant_numbers:  # Operands may have been removed since.
            number += 1
        self._constant_numbers.add(number)
        name = self.setting(f"c{number}", value, dtype)
        self.operands[name].is_named = False
        return name

    def many(self, operator: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs, and returns their names.

        Each of `inputs` is a tensor's name, a value for a new constant, or None to leave it out.
        """
        input_names = []
        for operand in inputs:
            if operand is None:
                input_names.append("")
            elif isinstance(operand, str):
                input_names.append(operand)
            else:
                input_names.append(self.constant(operand))
        while input_names and not input_names[-1]:
            input_names.pop()
        domain, _, operator = operator.rpartition(".")
        name = f"{operator.lower()}{len(self.nodes)}"
        outputs = [f"{name}_{index}" for index in range(count)]
        node = helper.make_node(
            operator, input_names, outputs, name=name, doc_string="", domain=domain, **attributes
        )
        self.nodes.append(node)
        return outputs

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.many(operator, 1, *inputs, **attributes)[0]

    def commuted(self, operator: str, a: Any, b: Any) -> str:
        """Adds `operator`, and offers to swap `a` and `b`, as fusions often expect one order."""
        if self.flag("swapped"):
            return self.op(operator, b, a)
        return self.op(operator, a, b)

    def cast(self, x: str, dtype: str) -> str:
        return self.op("Cast", x, to=code_of(dtype))

    def quantize(self, x: str, scale: Any, zero: Array, **attributes: Any) -> str:
        """Quantizes `x` and dequantizes it again."""
        scale = self.constant(scale, "float32")
        zero = self.constant(zero)
        rounded = self.op("QuantizeLinear", x, scale, zero, **attributes)
        return self.op("DequantizeLinear", rounded, scale, zero, **attributes)

    def declare(self, name: str, rank: int, dtype: str | None = None) -> str:
        """States the rank and dtype of the tensor `name`, which onnx cannot infer."""
        self.declared[name] = rank, dtype or self.dtype
        return name
