"""Loads a folder of transformers or timm with that library's own loader.

A bug report carries a copy of this file, so it imports nothing of ours.
"""

from __future__ import annotations

import inspect
import json
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Sequence

import numpy as np
import torch
from torch.utils import _pytree as pytree

# The folder is the whole model, so that every build gets the same one.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["HF_MODULES_CACHE"] = str(Path("model_code").absolute())  # not the user's home
os.environ["TOKENIZERS_PARALLELISM"] = "false"
# torchvision's native operators load only beside the very PyTorch that they were built for, and
# without them this module raises. timm and transformers need only torchvision's Python.
sys.modules.setdefault("torchvision._meta_registrations", ModuleType("left out"))

# Only now, as it reads those. A probe imports this file once, which spares each job seconds.
import transformers.modeling_utils  # noqa: E402
from transformers.modeling_outputs import BaseModelOutput  # noqa: E402

# The tensors of a cache are named as in ONNX exports: PAST.LAYER.key, or PAST.LAYER.encoder.key.
PAST = "past_key_values"
PRESENT = "present"
ENCODED = "encoder_last_hidden_state"
_MOST_MISSING = 0.01  # of all weights. Many checkpoints lack a small unused part, such as a pooler.


def is_timm(folder: Path) -> bool:
    config = json.loads((folder / "config.json").read_bytes())
    return "architecture" in config and "model_type" not in config


def load_model(folder: Path, dtype: str, trust: bool) -> tuple[Any, list[str]]:
    """Return the model in `folder` in that `dtype`, and the names of the weights that it lacked.

    Its own code runs only if we `trust` it. Raises ValueError rather than give another model.
    """
    if is_timm(folder):
        import timm

        model = timm.create_model(f"local-dir:{folder}", pretrained=True)
        return model.to(getattr(torch, dtype)).eval(), []

    if (folder / "adapter_config.json").exists():
        raise ValueError("It has an adapter, such as LoRA. Merge that in, and save it anew")
    model, loading = _class_of(folder, trust).from_pretrained(
        folder,
        dtype=getattr(torch, dtype),
        trust_remote_code=trust,
        use_safetensors=None if trust else True,
        output_loading_info=True,
    )
    weights = dict(model.named_parameters())
    missing = [name for name in weights if name in loading["missing_keys"]]
    share = sum(weights[name].numel() for name in missing) / model.num_parameters()
    if share > _MOST_MISSING:
        raise ValueError(f"Its files lack {share:.0%} of its weights, such as {missing[0]}")
    for name in missing:  # Each release of PyTorch may draw other values for them.
        values = np.random.RandomState(0).normal(scale=0.02, size=weights[name].shape)
        weights[name].data.copy_(torch.as_tensor(values))
    # Else attention with a learnt bias, as in T5, changes its strides in the midst of an export.
    return model.eval().requires_grad_(False), missing


def _class_of(folder: Path, trust: bool) -> Any:
    """Return the class that the model was saved from, or the Auto class that leads to its code."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trust)
    architecture, *_ = config.architectures or [""]
    own_classes = {}
    for auto_class, own_class in getattr(config, "auto_map", {}).items():
        if auto_class.startswith("AutoModel"):
            own_classes[str(own_class).rpartition(".")[2]] = auto_class
    name = architecture
    if architecture in own_classes:
        name = own_classes[architecture]
    elif own_classes and trust:
        name = max(own_classes.values(), key=len)  # One with a head goes before AutoModel.
    if not hasattr(transformers, name):
        raise ValueError(
            f"`architectures` in its config.json names no class of transformers: {architecture!r}"
        )
    return getattr(transformers, name)


class FlatCall(torch.nn.Module):  # type: ignore[misc]
    """Calls `model` with the tensors that have these `names`, and returns a tuple of tensors.

    torch.compile gets only the model, with a real cache object. An export gets all of this.
    """

    def __init__(self, model: Any, names: Sequence[str]) -> None:
        super().__init__()
        self.compiled_region = model
        self.names = list(names)
        self.config = getattr(model, "config", None)
        self.generates = hasattr(model, "can_generate") and model.can_generate()
        # A model's own code may still have the name that transformers once used.
        parameters = inspect.signature(model.forward).parameters
        self.cache_keyword = "cache" if "cache" in parameters else PAST

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        return tuple(self.outputs_by_name(tensors).values())

    def outputs_by_name(self, tensors: Sequence[Any]) -> dict[str, Any]:
        given = dict(zip(self.names, tensors))
        result = self.compiled_region(**self._keywords(given))
        if torch.is_tensor(result):
            return {"output": result}
        outputs = {}
        for name, value in result.items():
            if hasattr(value, "get_seq_length"):
                outputs.update(_tensors_of_cache(value))
                continue
            leaves = list(filter(torch.is_tensor, pytree.tree_leaves(value)))
            for index, leaf in enumerate(leaves):
                outputs[f"{name}.{index}" if len(leaves) > 1 else name] = leaf
        if ENCODED in given:  # What the encoder made only passes through a later step.
            return {name: outputs[name] for name in outputs if "encoder" not in name}
        return outputs

    def _keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        keywords = {name: given[name] for name in given if not name.startswith(PAST)}
        if self.generates:
            keywords["use_cache"] = True
        if ENCODED in given:
            keywords["encoder_outputs"] = BaseModelOutput(keywords.pop(ENCODED))
            caches = self._cache(given, "decoder."), self._cache(given, "encoder.")
            keywords[self.cache_keyword] = transformers.EncoderDecoderCache(*caches)
        elif any(name.startswith(PAST) for name in given):
            keywords[self.cache_keyword] = self._cache(given, "")
        return keywords

    def _cache(self, given: dict[str, Any], side: str) -> Any:
        """Return a cache that holds those of the `given` tensors that belong to that `side`."""
        cache = transformers.DynamicCache(config=self.config)
        for index, layer in enumerate(cache.layers):
            keys = given.get(f"{PAST}.{index}.{side}key")
            values = given.get(f"{PAST}.{index}.{side}value")
            if keys is not None:
                # `update` would copy them, and so add to the time of a step.
                layer.lazy_initialization(keys, values)
                layer.keys, layer.values = keys, values
                if layer.is_sliding:  # It has forgotten tokens, which only the mask still counts.
                    layer.cumulative_length = keys.shape[-2]
                    if not side and "attention_mask" in given:
                        layer.cumulative_length = given["attention_mask"].shape[-1] - 1
        return cache


def _tensors_of_cache(cache: Any) -> dict[str, Any]:
    """Return the keys and values in `cache`, by name. Other state, as of Mamba, is left out."""
    sides = {"": cache}
    if hasattr(cache, "cross_attention_cache"):
        sides = {"decoder.": cache.self_attention_cache, "encoder.": cache.cross_attention_cache}
    tensors = {}
    for side, side_cache in sides.items():
        for index, layer in enumerate(getattr(side_cache, "layers", ())):
            if getattr(layer, "keys", None) is not None:
                tensors[f"{PRESENT}.{index}.{side}key"] = layer.keys
                tensors[f"{PRESENT}.{index}.{side}value"] = layer.values
    return tensors
