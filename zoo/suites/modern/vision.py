"""A vision transformer, a detector, and a block of a diffusion U-Net."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .language import WIDTH, heads_of, joined
from .network import Draws, Network

_BATCH = {0: "batch"}
_CLASSES = 3
_KEPT = 8
_OVERLAP = 0.45


class _Attention(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.query = nn.Linear(WIDTH, WIDTH)
        self.key_value = nn.Linear(WIDTH, 2 * WIDTH)

    def forward(self, x: Any, context: Any = None) -> Any:
        normed = self.norm(x)
        key, value = self.key_value(normed if context is None else context).split(WIDTH, -1)
        parts = map(heads_of, (self.query(normed), key, value))
        return x + self.mix(joined(functional.scaled_dot_product_attention(*parts), x))


class _Vit(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, 4, stride=4)
        self.attention = _Attention()
        self.summary = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.zeros(1, 17, WIDTH))
        layers = nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.LayerNorm(WIDTH), *layers)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 10))

    def forward(self, image: Any) -> Any:
        patches = self.patches(image).flatten(2).transpose(1, 2)
        x = torch.cat([self.summary.expand(image.shape[0], -1, -1), patches], 1)
        x = self.attention(x + self.positions)
        return self.head((x + self.mlp(x))[:, 0])


def vit(draws: Draws) -> Network:
    module = draws.weights_for(_Vit())
    inputs = {"image": draws.floats(2, 3, 16, 16)}
    return Network(module, inputs, ["logits"], {"image": _BATCH}, ["vision"], quantized=True)


class _TracedNms(torch.autograd.Function):  # type: ignore[misc]
    """Has the tracing exporter write ONNX's NonMaxSuppression, as real detectors do."""

    @staticmethod
    def forward(context: Any, *operands: Any) -> Any:
        return torch.zeros(_KEPT, 3, dtype=torch.int64)

    @staticmethod
    def symbolic(graph: Any, *operands: Any) -> Any:
        return graph.op("NonMaxSuppression", *operands)


def _convolution(inputs: int, outputs: int, stride: int) -> Any:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class _Detector(nn.Module):  # type: ignore[misc]
    """A detector that ends in a matrix form of NMS, as PyTorch itself has no operator for that."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = _convolution(3, 8, 2)
        self.coarse = _convolution(8, 8, 2)
        self.neck = _convolution(24, 8, 1)
        self.head = nn.Conv2d(8, 4 + _CLASSES, 1)
        cells = torch.cartesian_prod(torch.arange(8.0), torch.arange(8.0))
        self.register_buffer("cells", cells, persistent=False)

    def candidates(self, image: Any) -> tuple[Any, Any]:
        fine = self.fine(image)
        coarse = self.coarse(fine)
        pooled = torch.cat([coarse, functional.max_pool2d(coarse, 3, 1, 1)], 1)
        merged = torch.cat([fine, functional.interpolate(pooled, scale_factor=2.0)], 1)
        raw = self.head(self.neck(merged)).flatten(2).transpose(1, 2)
        centres = raw[..., :2].sigmoid() + self.cells
        halves = raw[..., 2:4].exp() * 2
        return torch.cat([centres - halves, centres + halves], -1), raw[..., 4:].sigmoid()

    def forward(self, image: Any) -> Any:
        boxes, scores = self.candidates(image)
        best, order = scores.amax(-1).topk(_KEPT)
        boxes = boxes.gather(1, order.unsqueeze(-1).expand(-1, -1, 4))
        low, high = boxes[..., :2], boxes[..., 2:]
        inner = torch.minimum(high.unsqueeze(1), high.unsqueeze(2))
        inner = (inner - torch.maximum(low.unsqueeze(1), low.unsqueeze(2))).clamp(min=0).prod(-1)
        areas = (high - low).prod(-1)
        overlaps = (inner / (areas.unsqueeze(1) + areas.unsqueeze(2) - inner)).triu(1)
        return boxes, best * (overlaps.amax(1) <= _OVERLAP)


class _OnnxDetector(nn.Module):  # type: ignore[misc]
    def __init__(self, detector: _Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Any) -> Any:
        boxes, scores = self.detector.candidates(image)
        scores = scores.transpose(1, 2)
        operands = boxes, scores, torch.tensor([2]), torch.tensor([_OVERLAP]), torch.tensor([0.1])
        if torch.jit.is_tracing():
            kept = _TracedNms.apply(*operands)
        else:
            shape = [scores.shape[0] * _CLASSES * 2, 3]  # Each image keeps two boxes of each class.
            kept = torch.onnx.ops.symbolic(
                "NonMaxSuppression", operands, dtype=torch.int64, shape=shape
            )
        images, classes, cells = kept[:, 0], kept[:, 1], kept[:, 2]
        return boxes[images, cells], scores[images, classes, cells]


def detector(draws: Draws) -> Network:
    module = draws.weights_for(_Detector())
    inputs = {"image": draws.floats(2, 3, 16, 16)}
    return Network(
        module,
        inputs,
        outputs=["boxes", "scores"],
        dynamic={"image": _BATCH},
        tags=["vision", "detector"],
        for_onnx=_OnnxDetector(module).eval(),
    )


class _UnetBlock(nn.Module):  # type: ignore[misc]
    """Scales down, applies a residual block for the time step, attends to a text, and scales up."""

    def __init__(self) -> None:
        super().__init__()

        def normed(inputs: int, outputs: int) -> Any:
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            return nn.Sequential(nn.GroupNorm(4, inputs), nn.SiLU(), convolution)

        self.enter = nn.Conv2d(4, 8, 3, padding=1)
        self.down = nn.Conv2d(8, WIDTH, 3, 2, 1)
        self.first = normed(WIDTH, WIDTH)
        self.second = normed(WIDTH, WIDTH)
        self.time = nn.Sequential(nn.Linear(8, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.attention = _Attention()
        self.leave = normed(WIDTH + 8, 4)
        self.register_buffer("rates", torch.tensor([1, 0.1, 0.01, 0.001]), persistent=False)

    def forward(self, latent: Any, step: Any, text: Any) -> Any:
        angles = step.unsqueeze(-1).float() * self.rates
        time = self.time(torch.cat([angles.sin(), angles.cos()], -1))
        skip = self.enter(latent)
        x = self.down(skip)
        x = x + self.second(self.first(x) + time.unsqueeze(-1).unsqueeze(-1))
        tokens = self.attention(x.flatten(2).transpose(1, 2), text)
        x = functional.interpolate(tokens.transpose(1, 2).reshape(x.shape), scale_factor=2.0)
        return self.leave(torch.cat([x, skip], 1))


def unet(draws: Draws) -> Network:
    inputs = {
        "latent": draws.floats(2, 4, 8, 8),
        "step": draws.integers(50, 2),
        "text": draws.floats(2, 5, WIDTH),
    }
    dynamic = {"latent": _BATCH, "step": _BATCH, "text": {0: "batch", 1: "words"}}
    module = draws.weights_for(_UnetBlock())
    return Network(module, inputs, ["noise"], dynamic, ["vision", "diffusion"], quantized=True)
