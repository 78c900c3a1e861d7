"""What the driver reads of a folder that transformers or timm has saved."""

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

CONFIG = "config.json"
# Configs, tokenizers and processors.
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "*.jinja")
_SAFE_WEIGHTS = ("model.safetensors", "model-*.safetensors", "model.safetensors-*.safetensors")
_PICKLED_WEIGHTS = ("pytorch_model.bin", "pytorch_model-*.bin")
# How transformers names the classes that can generate text.
_GENERATING = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "EncoderDecoderModel")


def small_files(names: Iterable[str]) -> list[str]:
    return _matching(names, _SMALL_FILES)


def weight_files(names: Iterable[str]) -> list[str]:
    """Return the weights among a folder's file `names`: safetensors, or else pickles."""
    names = list(names)
    return _matching(names, _SAFE_WEIGHTS) or _matching(names, _PICKLED_WEIGHTS)


def are_pickled(weights: list[str]) -> bool:
    return bool(_matching(weights, _PICKLED_WEIGHTS))


def needed_files(names: Iterable[str], trust: bool) -> list[str]:
    """Return those of a folder's file `names` that loading it reads. Its code needs `trust`."""
    names = list(names)
    code = _matching(names, ("*.py",)) if trust else []
    return small_files(names) + weight_files(names) + code


def names_in(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir() if not path.is_dir()]


def is_pretrained(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and bool(weight_files(names_in(folder)))


def generates_text(config: Path) -> bool:
    """Say whether the file `config` is that of a language model."""
    try:
        architecture = json.loads(config.read_bytes())["architectures"][0]
    except (OSError, ValueError, LookupError, TypeError):  # Its loader reports what is wrong.
        return False
    return str(architecture).endswith(_GENERATING)


def _matching(names: Iterable[str], patterns: tuple[str, ...]) -> list[str]:
    """Return the `names` that match one of `patterns`, and are neither hidden nor in a folder."""
    matching = []
    for name in sorted(names):
        is_plain = "/" not in name and not name.startswith(".")
        if is_plain and any(fnmatchcase(name, pattern) for pattern in patterns):
            matching.append(name)
    return matching
