"""Real inputs for an ONNX file that comes with its model's processor."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from zoowatch_probe.facts import Phase
from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.reader import Input, NoReference, Reader, Rejected, Unfed
from zoowatch_probe.pretrained.decoding import PAST, Named, decoding_steps
from zoowatch_probe.pretrained.samples import real_inputs
from zoowatch_probe.protocol import InputSettings


def add_real_examples(reader: Reader, folder: Path, settings: InputSettings) -> None:
    """Give `reader` examples from the processors in `folder`, if they make all its inputs."""
    names = [spec.name for spec in reader.inputs]
    has_cache = any(name.startswith(PAST) for name in names)
    try:
        prompt = _prompt(reader.inputs, folder, has_cache, settings["trust"])
    except Exception as error:  # The tokenizers library raises no narrower class.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        if settings["signature"] == Phase.DECODE:
            raise Unfed(f"Decoding is not tested: {reason}.") from error
        reader.warning = f"The inputs are made up: {reason}."
        return

    def run(inputs: Named) -> Named:
        try:
            return dict(zip(reader.output_names, reader.run([inputs[name] for name in names])))
        except (NoReference, Rejected) as error:
            raise Unfed(f"Decoding is not tested, as the reference fails: {error}") from error

    if settings["signature"] == Phase.DECODE:
        reader.examples = decoding_steps(prompt, run)
        reader.phase = Phase.DECODE
    else:
        reader.examples = [prompt]
        if has_cache and reader.output_names[0] == "logits":
            reader.phase = Phase.PREFILL


def _prompt(specs: list[Input], folder: Path, has_cache: bool, trust: bool) -> Named:
    made = real_inputs(folder, [spec.name for spec in specs], generates=has_cache, trust=trust)
    inputs = {}
    for spec in specs:
        value = made[spec.name] if spec.name in made else _beside_text(spec, made)
        sizes = zip(spec.shape or (), value.shape)
        if any(isinstance(declared, int) and declared != size for declared, size in sizes):
            raise ValueError(f"the processor's {spec.name} has another shape than the model's")
        inputs[spec.name] = value.astype(spec.dtype)
    return inputs


def _beside_text(spec: Input, made: Named) -> Value:
    """Return the input `spec`, which a tokenizer that has `made` the others leaves out."""
    if "input_ids" in made:
        batch, length = made["input_ids"].shape
        if spec.name == "token_type_ids":
            return np.zeros((batch, length))
        if spec.name == "position_ids":
            return np.tile(np.arange(length), (batch, 1))
        if spec.name == "use_cache_branch":
            return np.zeros(1)
        if spec.name.startswith(PAST) and spec.shape and len(spec.shape) == 4:
            _, heads, _, width = spec.shape
            if isinstance(heads, int) and isinstance(width, int):
                return np.zeros((batch, heads, 0, width))
    raise ValueError(f"no processor makes {spec.name}")
