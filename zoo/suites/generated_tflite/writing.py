"""From templates to the files of the suite."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from ..generated.choices import Choices, Kind, Variant, covering, require
from ..generated.values import Array
from ..tensor_files import write_tensor
from .builtins import interpreted
from .sketch import Sketch
from .templates import Template
from .tensors import Tensor, indices_of

PREFIX = "tflite."
# A quantized result may be off by this share of its range. That looks for another meaning.
_QUANTIZED_SHARE = 0.08


class Generated(NamedTuple):
    name: str
    content: bytes
    inputs: dict[str, Array]
    tags: list[str]
    outputs: Sequence[Array] = ()  # only where the interpreter cannot compute them


def name_of(template: str, labels: Sequence[str], seed: int) -> str:
    name = "-".join([PREFIX + template, *labels])
    return f"{name}-seed{seed}" if seed else name


def make(template: Template, seed: int, labels: Sequence[str]) -> Variant:
    """Builds the model of `template` that takes the choices `labels`, or raises NoModel."""
    # Converters write float16 for weights, and hardly ever for data. One such model will do.
    require("float16" not in labels or len(labels) == 1)
    choices = Choices(labels)
    sketch = Sketch(template.name, choices, seed)
    built = template.build(sketch)
    outputs = [built] if isinstance(built, Tensor) else built
    choices.check_all_were_offered()

    content = sketch.graph.content(indices_of(list(sketch.inputs.values())), indices_of(outputs))
    inputs = {name: tensor.stored for name, tensor in sketch.inputs.items()}
    given = []
    if sketch.has_kernels:
        for output, result in zip(outputs, interpreted(content, list(inputs.values()))):
            require(result.shape == output.shape)
            require(not sketch.has_scales or _stands_for(result, output))
    else:
        given = [output.stored for output in outputs]
    tags = [template.family, "quantized"] if sketch.has_scales else [template.family]
    name = name_of(template.name, choices.taken, seed)
    return Variant(choices, Generated(name, content, inputs, tags, given))


def _stands_for(result: Array, output: Tensor) -> bool:
    """Says whether the interpreter's `result` is about the real value of `output`.

    Some kernels accept a quantized tensor and ignore its scale. Such a model has no right answer.
    """
    if output.quantization:
        result = output.quantization.real(result)
    real = output.value.astype(np.float64)
    allowed = _QUANTIZED_SHARE * np.abs(real).max(initial=0.0)
    if output.quantization:
        allowed += 2 * max(output.quantization.scales)
    return bool(np.allclose(result, real, rtol=0, atol=allowed))


def _make_in_int8(template: Template, seed: int, labels: Sequence[str]) -> Variant:
    """Builds the int8 model of `template` that takes `labels`, if those are its own choices."""
    # The only pairs that matter are those with the channels' own scales.
    require("int8" not in labels and (len(labels) < 2 or "per_channel" in labels))
    variant = make(template, seed, ["int8", *labels])
    require(all(variant.choices.offers[label].kind is Kind.OWN for label in labels))
    return variant


def covering_models(template: Template, seed: int) -> Iterator[Generated]:
    """Yields the models that cover the choices of `template`. Some may come twice."""
    for variant in covering(partial(make, template, seed), crosses_forms=False):
        yield variant.content
    if template.crosses_int8:
        for variant in covering(partial(_make_in_int8, template, seed), crosses_forms=False):
            yield variant.content


def write(folder: Path, models: Iterable[Generated]) -> dict[str, Any]:
    """Writes `models` and their tensors into `folder`, and returns their settings by name."""
    settings: dict[str, Any] = {}
    for model in models:
        (folder / f"{model.name}.tflite").write_bytes(model.content)
        settings[model.name] = {
            "inputs": {name: write_tensor(folder, value) for name, value in model.inputs.items()},
            "outputs": [write_tensor(folder, value) for value in model.outputs],
            "tags": ["generated", *model.tags],
            "cross_check": True,
        }
    return settings
