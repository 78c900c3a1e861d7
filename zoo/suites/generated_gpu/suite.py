"""The generator of the suite."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Callable, Sequence

from ..generated.choices import Choices, Variant, covering
from ..parts import may_start_with
from . import elementwise, images, products, reductions
from .kernel import Kernel

TEMPLATES = [*products.TEMPLATES, *reductions.TEMPLATES, *images.TEMPLATES, *elementwise.TEMPLATES]


def _make(template: Callable[[Kernel], str], labels: Sequence[str]) -> Variant:
    kernel = Kernel(Choices(labels))
    output = template(kernel)
    kernel.choices.check_all_were_offered()
    return Variant(kernel.choices, (kernel.model([output]), kernel.is_dynamic))


def generate(folder: Path, prefix: str = "") -> dict[str, Any]:
    settings = {}
    for template in TEMPLATES:
        start = f"gpu.{template.__name__}"
        if not may_start_with(f"{start}-", prefix):
            continue
        for choices, (model, is_dynamic) in covering(partial(_make, template), crosses_forms=False):
            name = "-".join([start, *choices.taken])
            (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
            tags = ["generated", "gpu"]
            settings[name] = {"tags": tags, "gpu": True, "run": False, "dynamic": is_dynamic}
    return settings
