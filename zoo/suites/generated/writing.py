"""From templates to the files of a suite."""

from __future__ import annotations

import hashlib
import io
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence, Union

import numpy as np

from .blocks import Block
from .choices import Choices, Kind, Made, covering, mixed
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


def make(template: Template, seed: int, labels: Sequence[str]) -> Made:
    sketch = Sketch(template.name, choices := Choices(labels), seed)
    outputs = template.build(sketch)
    block = Block.of(sketch, [outputs] if isinstance(outputs, str) else outputs)
    apply_forms(block, template.family == "pattern")
    choices.check_all_were_offered()
    is_own = all(choices.offers[label].kind is Kind.OWN for label in labels)
    is_core = is_own and len(labels) <= 1 and template.family != "pair"
    settings: dict[str, Any] = {
        "tags": ["generated", template.family, *([CORE] if is_core else [])]
    }
    if block.symbolic_axes:
        settings["dynamic"] = True
    if sketch.unfed:
        settings["run"] = False
    if sketch.tolerance:
        settings["atol"] = sketch.tolerance
    name = "-".join([template.name, *choices.taken, *([f"seed{seed}"] if seed else [])])
    return Made(choices, Generated(name, block.model(), block.fed, settings))


def covering_models(templates: Sequence[Template], seed: int) -> Iterator[Generated]:
    for template in templates:
        build = partial(make, template, seed)
        is_pair = template.family == "pair"
        for made in [build([])] if is_pair else covering(build, template.family == "pattern"):
            yield made.content


def mixed_models(templates: Sequence[Template], seed: int, count: int) -> Iterator[Generated]:
    """As many of each family, each with two to four choices."""
    random = stream(seed, "mixed")
    families = sorted({each.family for each in templates})
    for index in range(count):
        own = [each for each in templates if each.family == families[index % len(families)]]
        build = partial(make, own[random.randint(len(own))], seed)
        made: Generated = mixed(build, random, random.randint(2, 5)).content
        yield made


def write(folder: Path, models: Iterator[Generated]) -> dict[str, Any]:
    """Inputs are named by their content, as most models share theirs with others."""
    (folder / "inputs").mkdir()
    settings, written = {}, set()
    for each in models:
        (folder / f"{each.name}.onnx").write_bytes(each.model.SerializeToString())
        files = {}
        for name, value in each.inputs.items():
            content = io.BytesIO()
            np.save(content, value.astype(str) if value.dtype == object else value.copy("C"))
            files[name] = f"inputs/{hashlib.sha256(content.getvalue()).hexdigest()[:16]}.npy"
            if files[name] not in written:
                (folder / files[name]).write_bytes(content.getvalue())
                written.add(files[name])
        settings[each.name] = {"inputs": files, **each.settings}
    return settings
