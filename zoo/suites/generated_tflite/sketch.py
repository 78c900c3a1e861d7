"""A TFLite graph while a template builds it. Each tensor's value is known at once."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Optional, Sequence, TypeVar

import numpy as np

from ..generated.choices import Choices, Kind, Offer, label_of
from ..generated.values import Array, spread
from ..tflite_graph import TfliteGraph, schema
from .builtins import add_operator
from .quantization import KEEP_THE_SCALE, QUANTIZED, Quantization, calibrated, fixed_for
from .tensors import Tensor, indices_of, unquantized_results

_T = TypeVar("_T")
Shape = Sequence[int]
Inputs = Sequence[Optional[Tensor]]  # None leaves out an optional one.

# The dtypes that a template may offer. Those that the operator's kernel lacks give no model.
REALS = ("float32", *QUANTIZED, "float16")
NUMBERS = (*REALS, "int32", "int64")
ALL_DTYPES = (*NUMBERS, "bool")
INDICES = ("int32", "int64")

_ACTIVATIONS = schema.ActivationFunctionType
_CLAMPS = {
    _ACTIVATIONS.RELU: (0.0, np.inf),
    _ACTIVATIONS.RELU_N1_TO_1: (-1.0, 1.0),
    _ACTIVATIONS.RELU6: (0.0, 6.0),
}


class Sketch:
    """The graph so far, and the choices of the one model that is being built.

    `pick`, `named`, `flag` and `form` each offer a choice, and return the option that this model
    takes. `data`, `fed`, `setting` and `constant` add operands. `op`, `many` and `computed` add
    operators.
    """

    def __init__(self, name: str, choices: Choices, seed: int) -> None:
        self.name = name  # of the template; for one of an operator, the operator's
        self.choices = choices
        self.seed = seed
        self.graph = TfliteGraph()
        self.inputs: dict[str, Tensor] = {}
        self.dtype = "float32"
        self.is_quantized = False  # whether `dtype` stands for real numbers, and not for integers
        self.has_scales = False  # whether any tensor is quantized
        self.has_kernels = True  # whether the interpreter can run the model
        self.reach = 1.02  # of the range of a quantized result, over that of its values
        self.inner_fields: dict[str, Any] = {}  # for the tables of the operators' results

    def pick(self, topic: str, *options: _T, about: str | None = None) -> _T:
        """Chooses among `options`, which are labelled by their values. The first is the default.

        Choices that are `about` the same thing are also tried in pairs.
        """
        labelled = {f"{topic}_{label_of(option)}": option for option in options}
        return self.choices.among(Offer(topic, Kind.OWN, about), labelled)

    def named(self, topic: str, about: str | None = None, /, **options: _T) -> _T:
        """Chooses as `pick` does, among `options` that are labelled by their keywords."""
        labelled = {f"{topic}_{label}": option for label, option in options.items()}
        return self.choices.among(Offer(topic, Kind.OWN, about), labelled)

    def flag(self, label: str, about: str | None = None) -> bool:
        """Says whether this model takes the choice `label`, which is off by default."""
        return self.choices.among(Offer(label, Kind.OWN, about), {"": False, label: True})

    def form(self, topic: str, options: Mapping[str, _T]) -> _T:
        """Chooses among `options` that any graph might have. Their keys are whole labels."""
        return self.choices.among(Offer(topic, Kind.FORM, None), options)

    def typed(self, *dtypes: str, quantizes: bool = True) -> str:
        """Chooses the dtype of data and results. Unless it `quantizes`, int8 is a plain integer."""
        self.dtype = self.form("dtype", {dtype: dtype for dtype in dtypes})
        self.is_quantized = quantizes and self.dtype in QUANTIZED
        return self.dtype

    def shape(self, *other_ranks: int) -> tuple[int, ...]:
        """Chooses a shape of rank 3, one with axes of size 1, or one of `other_ranks`."""
        options: dict[str, tuple[int, ...]] = {"": (3, 4, 5), "ones": (1, 4, 1)}
        for rank in other_ranks:
            options[f"rank{rank}"] = (2, 2, 2, 3, 4, 5)[6 - rank :]
        return self.form("shape", options)

    def activation(self) -> int:
        """Chooses a fused activation, among those that the kernels of all operators apply."""
        labelled = {"": _ACTIVATIONS.NONE}
        for label in ("relu", "relu6", "relu_n1_to_1"):
            labelled[label] = getattr(_ACTIVATIONS, label.upper())
        return int(self.choices.among(Offer("activation", Kind.OWN, None), labelled))

    def offer_saturation(self) -> None:
        """Offers quantized results a range that is too narrow for their values."""
        if self.is_quantized and self.flag("saturated"):
            self.reach = 0.47

    def values(self, name: str, shape: Shape, low: float = -3, high: float = 4) -> Array:
        """Returns seeded values from `low` to `high`, without adding an operand."""
        dtype = "float32" if self.is_quantized else self.dtype
        return spread(self.seed, name, tuple(shape), dtype, low, high)

    def data(
        self, name: str, shape: Shape, low: float = -3, high: float = 4, like: Tensor | None = None
    ) -> Tensor:
        """Adds an operand as `operand` does, with seeded values."""
        return self.operand(name, self.values(name, shape, low, high), like)

    def operand(self, name: str, value: Array, like: Tensor | None = None) -> Tensor:
        """Adds an input of the sketch's dtype. Each but the first is also offered as a constant.

        If it is quantized, it has a scale of its own, or that of the tensor `like`.
        """
        quantization = None
        if like:
            quantization = like.quantization
        elif self.is_quantized:
            quantization = calibrated(value, self.dtype, 1.02 + 0.19 * len(self.inputs))
        if not self.is_quantized:
            value = np.asarray(value, self.dtype)
        if self.inputs:
            is_constant = self.form(name, {"": False, f"{name}_constant": True})
            if is_constant:
                return self.constant(value, quantization)
        return self.fed(name, value, quantization)

    def setting(self, name: str, value: Any, *dtypes: str) -> Tensor:
        """Adds a constant, such as a shape, and offers to feed it. It is int32, or of `dtypes`."""
        labelled = {f"{name}_{dtype}": dtype for dtype in dtypes or ["int32"]}
        array = np.asarray(value, self.form(f"{name}_dtype", labelled))
        if self.form(name, {"": False, f"{name}_fed": True}):
            return self.fed(name, array)
        return self.constant(array)

    def fed(
        self, name: str, value: Array, quantization: Quantization | None = None, **fields: Any
    ) -> Tensor:
        """Adds an input of the model, which is given `value`."""
        self.inputs[name] = self.tensor(value, quantization, name=name, **fields)
        return self.inputs[name]

    def constant(self, value: Any, quantization: Quantization | None = None) -> Tensor:
        """Adds a constant. Python's integers become int32, and its floats float32."""
        array = np.asarray(value)
        if not isinstance(value, (np.ndarray, np.generic)):
            array = array.astype({"i": "int32", "f": "float32"}.get(array.dtype.kind, array.dtype))
        return self.tensor(array, quantization, is_constant=True)

    def tensor(
        self,
        value: Array,
        quantization: Quantization | None = None,
        is_constant: bool = False,
        **fields: Any,
    ) -> Tensor:
        """Adds a tensor that has `value`, as far as `quantization` can express it."""
        stored = value = np.asarray(value)
        dtype = value.dtype.name
        if quantization:
            self.has_scales = True
            dtype = quantization.dtype
            stored = quantization.codes(value)
            value = quantization.real(stored)
            fields["quantization"] = quantization.as_table()
        index = self.graph.tensor(
            value.shape, dtype, values=stored if is_constant else None, **fields
        )
        return Tensor(index, value, dtype, quantization, is_constant, "isVariable" in fields)

    def op(
        self, operator: str, /, *inputs: Tensor | None, dtype: Any = None, **fields: Any
    ) -> Tensor:
        """Adds `operator`, with the options `fields`. Its result has `dtype`, or the sketch's."""
        return self.many(operator, inputs, [dtype or self.dtype], **fields)[0]

    def many(
        self, operator: str, inputs: Inputs, dtypes: Sequence[str], /, **fields: Any
    ) -> list[Tensor]:
        """Adds `operator`, with results of `dtypes`. The interpreter tells their shapes."""
        if not self.is_quantized or self.dtype not in dtypes:
            values = unquantized_results(operator, inputs, dtypes, fields)
            return self.computed(operator, inputs, values, **fields)

        # A range is that of the values before the activation, or it would clamp them by itself.
        plain = dict(fields)
        bounds = _CLAMPS.get(plain.pop("fusedActivationFunction", None), (-np.inf, np.inf))
        real_dtypes = ["float32" if dtype == self.dtype else dtype for dtype in dtypes]
        results = []
        for dtype, value in zip(dtypes, unquantized_results(operator, inputs, real_dtypes, plain)):
            quantization = None
            if dtype == self.dtype:
                quantization = self._quantization_of(operator, inputs, value)
                value = np.clip(value, *bounds)
            results.append(self.tensor(value, quantization, **self.inner_fields))
        self.connect(operator, inputs, results, **fields)
        return results

    def computed(
        self, operator: str, inputs: Inputs, values: Sequence[Array], /, **fields: Any
    ) -> list[Tensor]:
        """Adds `operator`, whose results are not quantized and have `values`."""
        results = [self.tensor(value, **self.inner_fields) for value in values]
        self.connect(operator, inputs, results, **fields)
        return results

    def connect(
        self, operator: str, inputs: Inputs, results: Sequence[Tensor], /, **fields: Any
    ) -> None:
        """Adds `operator` between tensors that exist."""
        add_operator(self.graph, operator, indices_of(inputs), indices_of(results), fields)

    def subgraph(
        self, build: Callable[..., Sequence[Tensor]], *arguments: Tensor
    ) -> tuple[int, Sequence[Tensor]]:
        """Adds the graph that `build` makes of `arguments`. Returns its index and its outputs."""
        outer = self.graph
        self.graph = inner = TfliteGraph(outer)
        parameters = [self.tensor(tensor.value, tensor.quantization) for tensor in arguments]
        outputs = build(*parameters)
        inner.close(indices_of(parameters), indices_of(outputs))
        self.graph = outer
        return inner.index, outputs

    def quantize(self, x: Tensor, dtype: str) -> Tensor:
        """Adds a QUANTIZE of `x` to `dtype`, which becomes the sketch's dtype."""
        self.dtype = dtype
        self.is_quantized = True
        # Not the range that `x` has already, or nothing would be left to do.
        quantization = calibrated(x.value, dtype, self.reach * 1.13)
        result = self.tensor(x.value, quantization, **self.inner_fields)
        self.connect("QUANTIZE", [x], [result])
        return result

    def dequantize(self, x: Tensor) -> Tensor:
        return self.computed("DEQUANTIZE", [x], [x.value.astype(np.float32)])[0]

    def _quantization_of(self, operator: str, inputs: Inputs, result: Array) -> Quantization:
        if operator in KEEP_THE_SCALE:
            return next(x.quantization for x in inputs if x and x.quantization)
        return fixed_for(operator, self.dtype) or calibrated(result, self.dtype, self.reach)
