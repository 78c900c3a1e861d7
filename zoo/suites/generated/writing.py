"""From templates to the files of a suite."""

from __future__ import annotations

import hashlib
import io
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence, Union

import numpy as np

from .blocks import Block
from .choices import Choices, Kind, Variant, covering, mixed
from .forms import apply_forms
from .sketch import Sketch
from .values import Array, stream

Outputs = Union[str, Sequence[str]]
CORE = "core"  # the tag of the models that a slow compiler has time for


class Template(NamedTuple):
    name: str
    build: Callable[[Sketch], Outputs]
    family: str  # "operator", "pattern" or "pair"; also a tag


class Generated(NamedTuple):
    name: str
    model: Any
    inputs: dict[str, Array]
    settings: dict[str, Any]


def make(template: Template, seed: int, labels: Sequence[str]) -> Variant:
    """Builds the model of `template` that takes the choices `labels`, or raises NoModel."""
    choices = Choices(labels)
    sketch = Sketch(template.name, choices, seed)
    outputs = template.build(sketch)
    if isinstance(outputs, str):
        outputs = [outputs]
    block = Block.of(sketch, outputs)
    apply_forms(block, is_pattern=template.family == "pattern")
    choices.check_all_were_offered()

    name = "-".join([template.name, *choices.taken])
    if seed:
        name += f"-seed{seed}"
    generated = Generated(name, block.model(), block.fed, _settings(template, block))
    return Variant(choices, generated)


def _settings(template: Template, block: Block) -> dict[str, Any]:
    choices = block.sketch.choices
    tags = ["generated", template.family]
    takes_no_form = all(choices.offers[label].kind is Kind.OWN for label in choices.taken)
    if takes_no_form and len(choices.taken) <= 1 and template.family != "pair":
        tags.append(CORE)
    settings: dict[str, Any] = {"tags": tags, "cross_check": True}
    if block.symbolic_axes:
        settings["dynamic"] = True
    if block.sketch.unfed:
        settings["run"] = False
    if block.sketch.tolerance:
        settings["atol"] = block.sketch.tolerance
    return settings


def covering_models(templates: Sequence[Template], seed: int) -> Iterator[Generated]:
    """Yields the models that cover the choices of `templates`. A pair gives only its default."""
    for template in templates:
        build = partial(make, template, seed)
        if template.family == "pair":
            yield build([]).content
            continue
        for variant in covering(build, crosses_forms=template.family == "pattern"):
            yield variant.content


def mixed_models(templates: Sequence[Template], seed: int, count: int) -> Iterator[Generated]:
    """Yields `count` models with two to four random choices, from each family in turn."""
    random = stream(seed, "mixed")
    families = sorted({template.family for template in templates})
    for index in range(count):
        family = families[index % len(families)]
        candidates = [template for template in templates if template.family == family]
        build = partial(make, candidates[random.randint(len(candidates))], seed)
        yield mixed(build, random, size=random.randint(2, 5)).content


def write(folder: Path, models: Iterator[Generated]) -> dict[str, Any]:
    """Writes `models` and their inputs into `folder`, and returns their settings by name."""
    (folder / "inputs").mkdir()
    settings = {}
    for generated in models:
        (folder / f"{generated.name}.onnx").write_bytes(generated.model.SerializeToString())
        files = {name: _write_input(folder, value) for name, value in generated.inputs.items()}
        settings[generated.name] = {"inputs": files, **generated.settings}
    return settings


def _write_input(folder: Path, value: Array) -> str:
    """Saves `value` under a name that its content gives, as most models share their inputs."""
    buffer = io.BytesIO()
    if value.dtype == object:
        np.save(buffer, value.astype(str))
    else:
        np.save(buffer, value.copy("C"))
    content = buffer.getvalue()
    name = f"inputs/{hashlib.sha256(content).hexdigest()[:16]}.npy"
    if not (folder / name).exists():
        (folder / name).write_bytes(content)
    return name
