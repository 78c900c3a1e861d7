"""The frontends suite's PyTorch builders. A copy of this file is their source."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn
from twin_networks import NETWORKS


class _Twin(nn.Module):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = NETWORKS[name]
        self.layers = nn.ModuleList()
        for each in self.network.layers:
            size = len(each.bias)
            layer = (
                nn.Conv2d(size, size, 3, padding=1)
                if each.weights.ndim == 4
                else nn.Linear(size, size)
            )
            layer.load_state_dict(
                {"weight": torch.tensor(each.weights), "bias": torch.tensor(each.bias)}
            )
            self.layers.append(layer)

    def forward(self, x: Any) -> Any:
        is_image = len(self.network.shape) == 4
        x = x.permute(0, 3, 1, 2) if is_image else x
        for layer, about in zip(self.layers, self.network.layers):
            x = layer(x).relu() + x if about.residual else layer(x).relu()
        x = x.permute(0, 2, 3, 1) if is_image else x
        return x.mean() if self.network.scalar else x


def _builder(name: str) -> Any:
    return lambda: (_Twin(name), (torch.randn(NETWORKS[name].shape),))


dense, convolutions, skips, mean = map(_builder, ["dense", "convolutions", "skips", "mean"])


def quantized() -> Any:
    """`convolutions`, statically quantized."""
    from torch.ao import quantization

    torch.backends.quantized.engine = "qnnpack"
    module, examples = convolutions()
    module = nn.Sequential(quantization.QuantStub(), module, quantization.DeQuantStub()).eval()
    module.qconfig = quantization.get_default_qconfig("qnnpack")
    module = quantization.prepare(module)
    module(*examples)
    return quantization.convert(module), examples
