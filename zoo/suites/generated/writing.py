"""From templates to the files of a suite."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence, Union

from ..parts import may_start_with
from ..tensor_files import write_tensor
from . import storage
from .blocks import Block
from .choices import Choices, Kind, Variant, covering, mixed
from .core import CORE, is_core
from .forms import apply_forms
from .sketch import Sketch, require
from .values import Array, stream

Outputs = Union[str, Sequence[str]]
# The default model of each of these templates would have the name of another suite's model.
_DEFAULT_NAMES = {"attention": "attention-default"}
_STORAGES = ("raw", "typed_fields", "external_data")


class Template(NamedTuple):
    name: str
    build: Callable[[Sketch], Outputs]
    family: str  # "operator", "pattern" or "pair"; also a tag


class Generated(NamedTuple):
    name: str
    model: Any
    inputs: dict[str, Array]
    settings: dict[str, Any]
    files: dict[str, bytes]  # its external data, by path


def make(template: Template, seed: int, labels: Sequence[str]) -> Variant:
    """Builds the model of `template` that takes the choices `labels`, or raises NoModel."""
    choices = Choices(labels)
    sketch = Sketch(template.name, choices, seed)
    outputs = template.build(sketch)
    if isinstance(outputs, str):
        outputs = [outputs]
    block = Block.of(sketch, outputs)
    is_pattern = template.family == "pattern"
    apply_forms(block, is_pattern)
    held_as, reloads = _choose_files(sketch, Kind.FORM if is_pattern else Kind.RARE)
    keeps_weights = sketch.form("weights", {"": False, "weights_kept": True})
    require(block.constants() or not keeps_weights)
    choices.check_all_were_offered()

    model = block.model()
    files = {}
    if held_as == "typed_fields":
        require(storage.move_to_typed_fields(model))
    elif held_as == "external_data":
        files = storage.move_to_file(model)
        require(files)
    settings = _settings(template, block)
    if reloads:
        settings["reload"] = True
    if keeps_weights:
        settings["keep_weights"] = True

    name = "-".join([template.name, *choices.taken])
    name = _DEFAULT_NAMES.get(name, name)
    if seed:
        name += f"-seed{seed}"
    return Variant(choices, Generated(name, model, block.fed, settings, files))


def _choose_files(sketch: Sketch, kind: Kind) -> tuple[str, bool]:
    """Chooses how the model's file holds constants, and whether the compiler saves and loads it.

    It is optimizers that read constants and make what cannot be saved, so `kind` is for patterns.
    """
    held_as = sketch.form("storage", {name: name for name in _STORAGES}, kind)
    reloads = sketch.form("reloading", {"": False, "reloaded": True}, kind)
    if kind is Kind.FORM:
        sketch.together("reloaded", "external_data")
        sketch.together("reloaded", "in_If")
    return held_as, reloads


def _settings(template: Template, block: Block) -> dict[str, Any]:
    tags = ["generated", template.family]
    if is_core(template.family, template.build.__module__, block.sketch):
        tags.append(CORE)
    settings: dict[str, Any] = {"tags": tags, "cross_check": True}
    if block.symbolic_axes or block.sketch.stated_sizes:
        settings["dynamic"] = True
    if block.sketch.unfed:
        settings["run"] = False
    if block.sketch.tolerance:
        settings["atol"] = block.sketch.tolerance
    return settings


def covering_models(
    templates: Sequence[Template], seed: int, prefix: str = ""
) -> Iterator[Generated]:
    """Yields the models that cover the choices of `templates`. A pair gives only its default.

    A template is left out if none of its models' names can start with `prefix`.
    """
    for template in templates:
        if not may_start_with(f"{template.name}-", prefix):
            continue
        build = partial(make, template, seed)
        if template.family == "pair":
            yield build([]).content
            continue
        variants = covering(build, crosses_forms=template.family == "pattern")
        yield from _with_distinct_core(variant.content for variant in variants)


def _with_distinct_core(models: Iterator[Generated]) -> Iterator[Generated]:
    """Yields each of `models` once, and takes those out of the core that only repeat another."""
    names = set()
    contents = set()
    for generated in models:
        if generated.name in names:
            continue
        names.add(generated.name)
        if CORE in generated.settings["tags"]:
            inputs = [value.tobytes() for value in generated.inputs.values() if value.dtype != "O"]
            content = (generated.model.SerializeToString(), *inputs, *generated.settings)
            if content in contents:
                generated.settings["tags"].remove(CORE)
            contents.add(content)
        yield generated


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
    (folder / "weights").mkdir(exist_ok=True)
    settings = {}
    for generated in models:
        (folder / f"{generated.name}.onnx").write_bytes(generated.model.SerializeToString())
        for path, content in generated.files.items():
            (folder / path).write_bytes(content)
        files = {name: write_tensor(folder, value) for name, value in generated.inputs.items()}
        settings[generated.name] = {"inputs": files, **generated.settings}
    return settings
