"""Builders for the hub suite's checkpoints. Only transformers' own code runs, none from a model."""

from __future__ import annotations

from typing import Any

import torch
import transformers


class _First(torch.nn.Module):  # type: ignore[misc]
    """With one tensor for its output, which every exporter can take."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Any) -> Any:
        return self.model(x, return_dict=False)[0]


def _load(kind: Any, folder: str, **options: Any) -> Any:
    return kind.from_pretrained(
        folder, local_files_only=True, use_safetensors=True, trust_remote_code=False, **options
    )


def _tokens(model: Any) -> Any:
    return _First(model), (torch.randint(model.config.vocab_size, (1, 16)),)


def image_classifier(folder: str) -> Any:
    return _First(_load(transformers.AutoModelForImageClassification, folder)), (
        torch.randn(1, 3, 224, 224),
    )


def image_encoder(folder: str) -> Any:
    return _First(_load(transformers.AutoModel, folder)), (torch.randn(1, 3, 224, 224),)


def text_classifier(folder: str) -> Any:
    return _tokens(_load(transformers.AutoModelForSequenceClassification, folder))


def language_model(folder: str) -> Any:
    return _tokens(_load(transformers.AutoModelForCausalLM, folder, use_cache=False))


def speech_encoder(folder: str) -> Any:
    encoder = _load(transformers.AutoModel, folder).encoder
    return _First(encoder), (torch.randn(1, encoder.config.num_mel_bins, 3000),)
