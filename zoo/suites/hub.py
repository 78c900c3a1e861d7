"""The hub suite: real pretrained models, each at a fixed commit. They are downloaded when used."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

_MINILM = "hf:Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9/onnx"
_PIPER = "hf:rhasspy/piper-voices@787e2bde51f316fdd6727dbe37b765f37c766413/en/en_US"
_KOKORO = "hf:onnx-community/Kokoro-82M-v1.0-ONNX@1939ad2a8e416c0acfeecc08a694d14ef25f2231/onnx"
# The tag and the address.
_REPOSITORIES = {
    "resnet50": ("vision", "microsoft/resnet-50@34c2154c194f829b11125337b98c8f5f9965ff19"),
    "dinov2": ("vision", "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "distilbert": (
        "text",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        "@714eb0fa89d2f80546fda750413ed43d93601a13",
    ),
    "distilgpt2": ("text", "distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa"),
    "whisper": ("speech", "openai/whisper-tiny@169d4a4341b33bc18d8881c4b69c2e104e1cc0af"),
}


def generate(folder: Path) -> dict[str, Any]:
    def saved_inputs(name: str, **arrays: Any) -> dict[str, str]:
        files = {}
        for input_name, array in arrays.items():
            files[input_name] = f"{name}_{input_name}.npy"
            np.save(folder / files[input_name], array)
        return files

    sizes = {"batch_size": 1, "sequence_length": 16}
    phonemes = np.random.RandomState(0).randint(1, 100, (1, 16), dtype=np.int64)
    voice = np.random.RandomState(1).standard_normal((1, 256)).astype(np.float32) / 10
    settings: dict[str, Any] = {
        "minilm": {"path": f"{_MINILM}/model.onnx", "dims": sizes, "tags": ["text", "float"]},
        "minilm_quantized": {
            "path": f"{_MINILM}/model_quantized.onnx",
            "dims": sizes,
            "tags": ["text", "quantized"],
        },
        "piper": {
            "path": f"{_PIPER}/ljspeech/medium/en_US-ljspeech-medium.onnx",
            # With no noise, so that the length of its speech is always the same.
            "inputs": saved_inputs(
                "piper",
                input=phonemes,
                input_lengths=np.array([16]),
                scales=np.array([0, 1, 0], np.float32),
            ),
            "tags": ["speech", "float"],
        },
        "kokoro": {
            "path": f"{_KOKORO}/model_quantized.onnx",
            "inputs": saved_inputs(
                "kokoro", input_ids=phonemes, style=voice, speed=np.ones(1, np.float32)
            ),
            "tags": ["speech", "quantized"],
        },
    }
    for name, (tag, address) in _REPOSITORIES.items():
        settings[name] = {"path": f"hf:{address}", "tags": [tag, "float", "torch"]}
    return settings
