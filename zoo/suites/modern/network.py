"""What the exporters need to know of a network."""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

import numpy as np
import torch


class Network(NamedTuple):
    module: Any
    inputs: dict[str, Any]  # in the order of `forward`
    outputs: list[str]
    dynamic: dict[str, dict[int, str]]  # by input, the names of the axes that may vary
    tags: list[str]
    quantized: bool = False  # whether the suite has its quantized forms too
    for_onnx: Any = None  # instead of `module`, where ONNX has an operator that PyTorch lacks


class Draws:
    """Seeded tensors, from NumPy's frozen generator, as PyTorch's differs between processors."""

    def __init__(self, name: str, seed: int) -> None:
        self._random = np.random.RandomState([zlib.crc32(name.encode()), seed])

    def floats(self, *shape: int) -> Any:
        return torch.from_numpy(self._random.standard_normal(shape).astype("float32"))

    def integers(self, below: int, *shape: int) -> Any:
        return torch.from_numpy(self._random.randint(below, size=shape).astype("int64"))

    def weights_for(self, module: Any) -> Any:
        """Fills `module` so that values stay near 1, and no scale or bias keeps its default."""
        for name, value in module.state_dict().items():
            if not value.is_floating_point():
                continue
            drawn = self.floats(*value.shape)
            if value.dim() > 1:
                value.copy_(drawn / value[0].numel() ** 0.5)
            else:
                centre = 1 if name.endswith(("weight", "running_var")) else 0
                value.copy_(drawn / 8 + centre)
        return module.eval().requires_grad_(False)
