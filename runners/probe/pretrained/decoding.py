"""Has the reference generate a few tokens, and keeps the inputs of each step.

Each step is then a data set of its own. So every build gets the same tokens and the same cache,
and one near tie cannot send two builds down different texts. A step's new cache is among its
outputs, and so is checked too.
"""

from __future__ import annotations

from typing import Callable, Dict

import numpy as np

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.reader import Unfed

Named = Dict[str, Value]
STEPS = 8
PAST = "past_key_values."
_PRESENT = "present."
_ENCODED = "encoder_last_hidden_state"


def decoding_steps(prompt: Named, run: Callable[[Named], Named]) -> list[Named]:
    """Return the inputs of each step after `prompt`, as `run` generates the likeliest tokens."""
    steps = []
    inputs = prompt
    for _ in range(STEPS):
        inputs = _next_inputs(inputs, run(inputs))
        steps.append(inputs)
    return steps


def _next_inputs(inputs: Named, outputs: Named) -> Named:
    """Return the inputs that follow a call which got `inputs` and gave `outputs`."""
    cache = {}
    for name, value in outputs.items():
        if name.startswith(_PRESENT):
            cache[name.replace(_PRESENT, PAST, 1)] = value
    if not cache or "logits" not in outputs:
        raise Unfed("The model returns no cache of keys and values, so decoding is not tested.")
    token = outputs["logits"][:, -1:].astype(np.float32).argmax(-1)

    following = dict(inputs)
    if "decoder_input_ids" in inputs:
        following["decoder_input_ids"] = token
        for name in ("input_ids", "pixel_values", "input_features", "input_values"):
            following.pop(name, None)  # The encoder runs only once.
        if _ENCODED in outputs:
            following[_ENCODED] = outputs[_ENCODED]
    else:
        following["input_ids"] = token.astype(inputs["input_ids"].dtype)
        if "attention_mask" in inputs:
            mask = inputs["attention_mask"]
            following["attention_mask"] = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
        if "position_ids" in inputs:
            following["position_ids"] = inputs["position_ids"][..., -1:] + 1
        if "token_type_ids" in inputs:
            following["token_type_ids"] = inputs["token_type_ids"][:, -1:]
        if "use_cache_branch" in inputs:
            following["use_cache_branch"] = np.ones_like(inputs["use_cache_branch"])
    return {**following, **cache}
