"""What the driver reads of a folder that transformers or timm has saved."""

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

CONFIG = "config.json"
# Configs, tokenizers and processors.
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "*.jinja")
_SAFE_WEIGHTS = ("model.safetensors", "model-*.safetensors", "model.safetensors-*.safetensors")
_PICKLED_WEIGHTS = ("pytorch_model.bin", "pytorch_model-*.bin")
# How transformers names the classes that can generate text.
_GENERATING = (
    "ForCausalLM",
    "LMHeadModel",
    "ForConditionalGeneration",
    "EncoderDecoderModel",
    "Seq2SeqLM",
)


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


def files_in(folder: Path, trust: bool) -> list[Path]:
    """Return the files of `folder` that loading it may read. A config can name any weights."""
    names = _names_in(folder)
    read = {*needed_files(names, trust), *_matching(names, ("*.safetensors",))}
    return [folder / name for name in sorted(read)]


def weights_in(folder: Path) -> list[str]:
    """Return the names of the weights in `folder`, if it has a config too."""
    return weight_files(_names_in(folder)) if (folder / CONFIG).is_file() else []


def _names_in(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir() if not path.is_dir()]


def generates_text(config: Path) -> bool:
    """Say whether the file `config` is that of a language model."""
    settings = _read(config)
    classes = list(map(str, settings.get("architectures") or []))
    for auto_class, own_class in _own_code(settings).items():
        if str(own_class).rpartition(".")[2] in classes:
            classes.append(auto_class)
    return any(name.endswith(_GENERATING) for name in classes)


def has_own_code(config: Path) -> bool:
    return bool(_own_code(_read(config)))


def _own_code(settings: dict[str, Any]) -> dict[str, Any]:
    own_code = settings.get("auto_map")
    return own_code if isinstance(own_code, dict) else {}


def _read(config: Path) -> dict[str, Any]:
    """Return the settings in `config`. If there are none, its loader reports what is wrong."""
    try:
        return dict(json.loads(config.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _matching(names: Iterable[str], patterns: tuple[str, ...]) -> list[str]:
    """Return the `names` that match one of `patterns`, and are neither hidden nor in a folder."""
    matching = []
    for name in sorted(names):
        is_plain = "/" not in name and not name.startswith(".")
        if is_plain and any(fnmatchcase(name, pattern) for pattern in patterns):
            matching.append(name)
    return matching
