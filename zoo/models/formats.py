"""The formats that models come in."""

import mmap
import platform
import re
import zipfile
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from zoowatch.zoo.models.pretrained import CONFIG
from zoowatch_probe.formats.onnx_files import TEXT_FORMS

SAVED_MODEL = "saved_model.pb"
TORCH = "torch==2.13.0"
ONNX_EXPORTER = "onnxscript==0.7.2"
# What makes a pretrained model's inputs. Matplotlib has the photograph.
PROCESSORS = (
    "transformers==5.27.1",
    "sentencepiece==0.2.3",
    "pillow==13.0.0",
    "matplotlib==3.11.2",
)
_PRETRAINED = (TORCH, *PROCESSORS, "timm==1.0.32", "torchvision==0.28.0", ONNX_EXPORTER)
_TENSORFLOW = "tensorflow" if platform.machine() == "aarch64" else "tensorflow-cpu"

# Bump when the same model would get other inputs, expected outputs or measured rounding.
_REFERENCE_VERSION = 3
# Bump when the same model would be converted to another file.
_CONVERSION_VERSION = 1


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...] = ()
    reference: tuple[str, ...] = ()  # of our own packages, those that compute its outputs
    requires: tuple[str, ...] = ()  # installed only where such a model is used
    converts_to: tuple[str, ...] = ()  # for a compiler that cannot read it
    is_source: bool = False  # Python. It runs with our rights, so no folder or download brings it.
    runs_code: bool = False  # Loading it can, so a download has to be trusted.


_ONNX = ("onnx", "onnxruntime")
_KERAS = (_TENSORFLOW, "keras")
_FROM_TENSORFLOW = ("tflite", "mlir")
_FROM_TORCH = ("torch", "torchscript", "onnx")
FORMATS = {
    "onnx": Format((".onnx",), _ONNX),
    "tflite": Format((".tflite",), (_TENSORFLOW,)),
    "onnx-text": Format(tuple(TEXT_FORMS), _ONNX, converts_to=("onnx",)),
    "ort": Format((".ort",), _ONNX, converts_to=("onnx",)),
    "keras": Format((".keras", ".h5"), _KERAS, converts_to=_FROM_TENSORFLOW, runs_code=True),
    "saved-model": Format((), (_TENSORFLOW,), converts_to=_FROM_TENSORFLOW, runs_code=True),
    "torch": Format((".pt2",), requires=(TORCH,), runs_code=True),
    "torchscript": Format((".pt", ".ts", ".torchscript"), requires=(TORCH,), runs_code=True),
    "relay": Format((".relay",)),
    "mlir": Format((".mlir",), (_TENSORFLOW,)),
    "relax": Format((".relax", ".tir"), is_source=True),
    "script": Format((".py",), is_source=True),
    "builder": Format(is_source=True),
    "keras-builder": Format((), _KERAS, converts_to=_FROM_TENSORFLOW, is_source=True),
    "torch-builder": Format(requires=(TORCH,), converts_to=_FROM_TORCH, is_source=True),
    "pretrained": Format(requires=_PRETRAINED, converts_to=_FROM_TORCH),
    "unknown": Format(),
}
SUFFIXES = {suffix: name for name in FORMATS for suffix in FORMATS[name].suffixes}
FILE_SUFFIXES = [suffix for suffix, name in SUFFIXES.items() if not FORMATS[name].is_source]
# Patterns for what a file with one of these suffixes has, if it holds a model.
_SIGNS = {".h5": rb"model_config", ".mlir": rb'(func|util)\.func( [\w ]*@|"\()'}
# Far more files with these suffixes are configs, data or another framework's graphs than are ONNX.
_SELDOM_ONNX = (".json", ".txtpb", ".textproto", ".prototxt", ".pbtxt")
_ONNX_FIELDS = (rb'\bir_?[vV]ersion"?\s*:', rb'\bgraph"?\s*:?\s*[{<]')
_LFS_POINTER = b"version https://git-lfs"


def format_of(path: Path) -> str:
    if path.name.lower() == SAVED_MODEL:
        return "saved-model"
    if path.name == CONFIG:
        return "pretrained"
    return SUFFIXES.get(path.suffix.lower(), "unknown")


def is_model_file(path: Path) -> bool:
    """Whether `path`, found in a folder, may be a model. Checkpoints and data share some suffixes.

    A file whose content is not there to tell counts, or its jobs would vanish without a word.
    That does not hold for a suffix that is seldom a model's.
    """
    suffix = path.suffix.lower()
    if suffix in _SELDOM_ONNX:
        return _has_onnx_fields(path)
    if suffix not in (".pt", ".ts", *_SIGNS):
        return suffix in FILE_SUFFIXES
    if is_lfs_pointer(path):
        return True
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view:
            if suffix in _SIGNS:
                return bool(re.search(_SIGNS[suffix], view))
            if view[:2] != b"PK":
                return False
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except (OSError, ValueError, zipfile.BadZipFile):  # It is unreadable, empty or cut short.
        return True


def is_lfs_pointer(path: Path) -> bool:
    if not path.is_file():  # Opening a pipe would wait for ever.
        return False
    try:
        with path.open("rb") as file:
            return file.read(len(_LFS_POINTER)) == _LFS_POINTER
    except OSError:
        return False


def _has_onnx_fields(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view:
            return all(re.search(field, view) for field in _ONNX_FIELDS)
    except (OSError, ValueError):  # It is unreadable or empty.
        return False


@cache
def reference_id(model_format: str) -> str:
    """Name the code and the packages that compute the expected outputs for `model_format`."""
    return ", ".join([f"{model_format} {_REFERENCE_VERSION}", *_versions(model_format)])


@cache
def converter_id(model_format: str) -> str | None:
    """Name the code and the packages that convert `model_format`, if it can be converted."""
    if not FORMATS[model_format].converts_to:
        return None
    return ", ".join([f"converter {_CONVERSION_VERSION}", *_versions(model_format)])


def _versions(model_format: str) -> list[str]:
    about = FORMATS[model_format]
    installed = [f"{name} {_installed_version(name)}" for name in about.reference]
    pinned = [pin.replace("==", " ") for pin in about.requires]
    return installed + pinned


def _installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
