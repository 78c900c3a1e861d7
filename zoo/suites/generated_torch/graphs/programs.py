"""The generator of fused graphs with symbolic sizes, which run at three shapes.

These are exported programs, as a builder is converted for other compilers at fixed sizes.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from .. import writing
from .crossing import combinations
from .fusions import CONSUMERS, PRODUCERS, fusion
from .scripts import PART, source_of

_SIZES = [(19, 37), (8, 16), (33, 5)]
_SYMBOLIC_AXES = {"rows": (0,), "columns": (1,), "both": (0, 1)}
_COUNT = 14


def generate(folder: Path, prefix: str = "") -> dict[str, Any]:
    """Writes each program whose name starts with `prefix`."""
    settings = {}
    for labels in combinations([PRODUCERS, CONSUMERS, _SYMBOLIC_AXES], _COUNT):
        name = PART + "-".join(["dynamic", *labels])
        if name.startswith(prefix):
            settings[name] = _write(folder, name, *labels)
    return settings


def _write(folder: Path, name: str, producer: str, consumer: str, symbolic: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(source_of(fusion(CONSUMERS[consumer], PRODUCERS[producer], _SIZES[0])), names)
    axes = _SYMBOLIC_AXES[symbolic]
    random = torch.Generator().manual_seed(0)
    calls = []
    for sizes in _SIZES:
        shape = list(_SIZES[0])
        for axis in axes:
            shape[axis] = sizes[axis]
        x = torch.randn(shape, generator=random)
        y = torch.randn(shape[::-1], generator=random)
        calls.append((x, y))
    of_x = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    of_y = {1 - axis: torch.export.Dim.DYNAMIC for axis in axes}
    program = writing.decomposed(writing.export(names["Model"](), calls[0], (of_x, of_y)))
    return writing.write(folder, name, program, ["graph", "dynamic"], later_calls=calls[1:])
