"""One attention block with each way of masking it, written as PyTorch's exporter writes masks."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .float_networks import attend
from .graph import Graph

_MASKS = {
    "no_mask": (),
    "padding_mask": ("padding",),
    "causal_mask": ("causal",),
    "both_masks": ("causal", "padding"),
}


def _mask(g: Graph, x: str, kind: str) -> str:
    if kind == "padding":
        return g.op("Cast", g.input("attention_mask", [1, 8], "int64"), to=9)
    zero = g.constant(0, "int64")
    one = g.constant(1, "int64")
    positions = g.op("Range", zero, g.op("Gather", g.op("Shape", x), one), one)
    return g.op("LessOrEqual", positions, g.op("Unsqueeze", positions, g.ints(1)))


def generate(folder: Path) -> dict[str, Any]:
    for name, kinds in _MASKS.items():
        g = Graph(name)
        x = g.input("tokens", [1, 8, 16])
        masks = [_mask(g, x, kind) for kind in kinds]
        mask = None
        if len(masks) == 1:
            mask = masks[0]
        elif masks:
            mask = g.op("And", *masks)
        model = g.model([attend(g, x, mask)])
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    return {name: {"tags": ["attention"]} for name in _MASKS}
