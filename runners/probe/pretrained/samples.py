"""Text, a photograph and speech, made into inputs by a model's own processor.

After a change to what they give, bump the version of the references in zoo/models/formats.py.
"""

from __future__ import annotations

import os
import wave
from importlib import metadata
from pathlib import Path
from typing import Any, Collection

import numpy as np

from zoowatch_probe.formats.cases import Value

PROMPT = (
    "The night train left the station at seven, and by the time it reached the coast "
    "most of the passengers had fallen"
)
# Of different lengths, so that the shorter is padded, and the mask matters.
SENTENCES = (
    "A compiler turns a model into code that runs quickly on one kind of machine.",
    "The film was long, but I loved it.",
)
# "The night train arrives at seven", spoken by Piper's voice en_US-ljspeech-medium, which was
# trained on the public-domain LJ Speech data set. It is 16 bits, in one channel.
_SPEECH = Path(__file__).with_name("speech.wav")
# A portrait of Grace Hopper by the U.S. Navy, in the public domain.
_PHOTOGRAPH = "matplotlib/mpl-data/sample_data/grace_hopper.jpg"
_SOUND_INPUTS = {"input_features", "input_values"}


def photograph() -> Any:
    from PIL import Image

    return Image.open(str(metadata.distribution("matplotlib").locate_file(_PHOTOGRAPH)))


def speech(rate: int) -> Value:
    """Return the speech with `rate` samples a second."""
    with wave.open(str(_SPEECH)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
        places = np.arange(0, len(samples), file.getframerate() / rate)
    return np.interp(places, np.arange(len(samples)), samples).astype(np.float32)


def real_inputs(
    folder: Path, wanted: Collection[str], *, generates: bool, trust: bool
) -> dict[str, Value]:
    """Return what the processors in `folder` make for a model that takes the inputs `wanted`.

    A model that `generates` gets one prompt to go on from. Any other gets a batch of sentences.
    """
    os.environ["HF_HUB_OFFLINE"] = "1"
    import transformers

    inputs = {}
    if "input_ids" in wanted:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trust)
        # Without its files, a tokenizer is still built, and knows no word.
        files = list(tokenizer.vocab_files_names.values())
        if files and not any((folder / name).exists() for name in [*files, "tokenizer.json"]):
            raise ValueError("It has no tokenizer. Save that into the same folder")
        if generates or tokenizer.pad_token is None:
            inputs.update(tokenizer([PROMPT], return_tensors="np"))
        else:
            inputs.update(tokenizer(list(SENTENCES), padding=True, return_tensors="np"))
    if "pixel_values" in wanted:
        # The lazy name at the top of transformers asks for torchvision, which this does not need.
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        processor = AutoImageProcessor.from_pretrained(
            folder, backend="pil", trust_remote_code=trust
        )
        inputs.update(processor(photograph(), return_tensors="np"))
    if _SOUND_INPUTS.intersection(wanted):
        extractor = transformers.AutoFeatureExtractor.from_pretrained(
            folder, trust_remote_code=trust
        )
        rate = extractor.sampling_rate
        inputs.update(extractor(speech(rate), sampling_rate=rate, return_tensors="np"))
    return {name: np.asarray(value) for name, value in inputs.items() if name in wanted}
