"""The generators of the `modern` suite. There are several, so that they can run side by side.

A model's name is NETWORK-EXPORTER-SHAPES or NETWORK-QUANTIZER.
"""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch

from . import exporters, language, vision
from .network import Draws, Network
from .quantizers import QUANTIZERS, SETTINGS


def _decoders(family: str, is_rotary: bool) -> dict[str, Callable[[Draws], Network]]:
    return {
        f"{family}_prefill": partial(language.decoder, is_rotary=is_rotary, is_prefill=True),
        f"{family}_decode": partial(language.decoder, is_rotary=is_rotary, is_prefill=False),
    }


def _write(
    networks: dict[str, Callable[[Draws], Network]], folder: Path, seed: int = 0
) -> dict[str, Any]:
    torch.set_num_threads(1)
    settings = {}
    for name, build in networks.items():
        settings.update(_forms(folder, name, build(Draws(name, seed)), seed))
    return settings


def _forms(folder: Path, name: str, network: Network, seed: int) -> dict[str, Any]:
    """Writes `network` into `folder` in each of its forms, and returns their settings by name."""
    feeds = {key: value.numpy() for key, value in network.inputs.items()}
    inputs = {key: f"{name}.{key}.npy" for key in feeds}
    for key, file in inputs.items():
        np.save(folder / file, feeds[key])
    settings = {}

    def file_for(form: str, suffix: str, *tags: str, **more: Any) -> Path:
        """Records the settings of the model for `form`, and returns where to write it."""
        model_name = f"{name}-{form}"
        if seed:
            model_name += f"-seed{seed}"
        settings[model_name] = {"inputs": inputs, "tags": ["modern", *network.tags, *tags], **more}
        return folder / f"{model_name}{suffix}"

    for shapes, is_dynamic in [("fixed", False), ("dynamic", True)]:
        export = partial(file_for, dynamic=is_dynamic, network=f"{name}-{shapes}")
        traced = export(f"traced-{shapes}", ".onnx", "traced")
        exporters.traced(network, is_dynamic, traced)
        program = export(f"program-{shapes}", ".pt2", "torch")
        dynamo = export(f"dynamo-{shapes}", ".onnx", "dynamo")
        exporters.exported(network, is_dynamic, program, dynamo)
        if is_dynamic:
            # Most compilers get such a file, and are told the sizes.
            shutil.copyfile(traced, file_for("traced-frozen", ".onnx", "traced"))
            shutil.copyfile(dynamo, file_for("dynamo-frozen", ".onnx", "dynamo"))
        elif network.quantized:
            for form, quantize in QUANTIZERS.items():
                path = file_for(form, ".onnx", "quantized", **SETTINGS.get(form, {}))
                quantize(traced, path, feeds)
    return settings


rotary_decoders = partial(_write, _decoders("rotary_decoder", is_rotary=True))
other_language = partial(
    _write,
    {**_decoders("gpt_decoder", is_rotary=False), "encoder_decoder": language.encoder_decoder},
)
images = partial(_write, {"vit": vision.vit, "detector": vision.detector, "unet": vision.unet})
