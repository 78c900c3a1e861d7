"""A model of transformers or timm, called eagerly on real inputs."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoowatch_probe.facts import Phase
from zoowatch_probe.formats.reader import Input, Unfed
from zoowatch_probe.pretrained import samples
from zoowatch_probe.pretrained.decoding import Named, decoding_steps
from zoowatch_probe.pretrained.modules import FlatCall, is_timm, load_model
from zoowatch_probe.protocol import InputSettings
from zoowatch_probe.references.data_files import check_start
from zoowatch_probe.references.torch_reader import TorchReader, from_torch, layer_kinds, to_torch

_TEXT_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


class PretrainedReader(TorchReader):
    def __init__(self, path: Path, settings: InputSettings) -> None:
        folder = path.parent
        dtype = settings["dtype"] or "float32"
        for weights in folder.glob("*.safetensors"):
            check_start(weights)
        model, missing = load_model(folder, dtype, settings["trust"])
        self._model = model
        first = {}
        for name, value in _processed(model, folder, settings["trust"]).items():
            if value.dtype.kind == "f":
                value = from_torch(to_torch(value).to(getattr(torch, dtype)))
            first[name] = value

        if settings["signature"] == Phase.DECODE:
            _check_cache_is_whole(model)
            self.examples = decoding_steps(first, self._run_by_name)
            self.inputs = _inputs_of_steps(self.examples)
        else:
            self.examples = [first]
            self.inputs = [_input(name, value, model) for name, value in first.items()]
        self.module = FlatCall(model, list(self.examples[0]))
        self.output_names = list(self._run_by_name(self.examples[0]))
        if self.module.generates and self.output_names[0] == "logits":
            self.phase = Phase.DECODE if settings["signature"] == Phase.DECODE else Phase.PREFILL
        notes = []
        if not settings["trust"] and hasattr(self.module.config, "auto_map"):
            notes.append("The model's own code needs `trust`, so transformers' code stood in.")
        if missing:
            notes.append(f"Weights that its files lack were made up: {', '.join(missing[:5])}.")
        self.warning = " ".join(notes) or None
        self._describe(layer_kinds(model), list(model.state_dict().values()))

    def _run_by_name(self, inputs: Named) -> Named:
        call = FlatCall(self._model, list(inputs))
        with torch.no_grad():
            outputs = call.outputs_by_name(list(map(to_torch, inputs.values())))
        return {name: from_torch(tensor) for name, tensor in outputs.items()}


def _processed(model: Any, folder: Path, trust: bool) -> Named:
    """Return the inputs of a first call of `model`, as its processors in `folder` make them."""
    if is_timm(folder):
        import timm

        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        return {"x": transform(samples.photograph())[None].numpy()}

    wanted = set(inspect.signature(model.forward).parameters)
    generates = model.can_generate()
    if generates:  # It goes on from one kind of input, even if it could take several.
        wanted &= {model.main_input_name, "attention_mask"}
    inputs = samples.real_inputs(folder, wanted, generates=generates, trust=trust)
    if model.main_input_name not in inputs:
        raise ValueError(
            f"The model takes {model.main_input_name}, which is not text, an image or sound. "
            "Give it a `builder` that makes its inputs"
        )
    if generates and model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = np.array([[model.generation_config.decoder_start_token_id]])
    return inputs


def _input(name: str, value: Any, model: Any) -> Input:
    """Describe the input `name` like its example `value`, but with sizes that a user may set."""
    shape: list[int | str] = ["batch", *value.shape[1:]]
    if name in _TEXT_INPUTS and value.ndim == 2:
        shape[1] = "sequence"
    bound = None
    if name.endswith("input_ids"):
        bound = model.config.get_text_config().vocab_size
    return Input(name, value.dtype, shape, bound)


def _inputs_of_steps(steps: list[Named]) -> list[Input]:
    """Describe the inputs of `steps`. A size that grows from step to step is dynamic."""
    inputs = []
    for name, first in steps[0].items():
        shape: list[int | str] = []
        for size, last_size in zip(first.shape, steps[-1][name].shape):
            shape.append(size if size == last_size else "")
        inputs.append(Input(name, first.dtype, shape))
    return inputs


def _check_cache_is_whole(model: Any) -> None:
    """Raise Unfed if `model` keeps more between its steps than keys and values."""
    from transformers import DynamicCache, cache_utils

    plain = (cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer)
    for layer in DynamicCache(config=model.config).layers:
        if type(layer) not in plain:
            raise Unfed(f"The cache has a {type(layer).__name__}, so decoding is not tested.")
