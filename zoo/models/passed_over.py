"""Names the files in a folder of models that are not run, as a skipped model looks like a pass.

A file is left unmentioned only if a model uses it, or if its name shows that it is no model.
"""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from zoowatch.zoo.models import pretrained
from zoowatch.zoo.models.formats import FILE_SUFFIXES, FORMATS, format_of, is_lfs_pointer
from zoowatch.zoo.models.model import Source, companions
from zoowatch.zoo.support.words import count, listing

_NO_MODEL = re.compile(
    r".*\.(md|rst|txt|html|pdf|log|csv|tsv|jsonl?|toml|ya?ml|cfg|ini|lock|sh|ipynb|pyc|np[yz]"
    r"|png|jpe?g|gif|bmp|svg|wav|flac|mp[34]|md5|sha\d+|duckdb(\..+)?)"
    r"|(readme|licen[cs]e|notice|copying|makefile|dockerfile|__init__\.py)"
    r"|((input|output)_\d+|fingerprint|keras_metadata)\.pb",
    re.IGNORECASE,
)
_BY_SUFFIX = {
    ".pb": "Rename an ONNX model to .onnx, and save a TensorFlow graph as a SavedModel.",
    ".pt .pth .ckpt": "Only TorchScript is read, from a .pt file. Save other PyTorch models as "
    '.pt2 with torch.export.save, or declare [models.NAME] with builder = "FILE.py:FUNCTION".',
    ".h5 .hdf5": "Only a whole Keras model is read, from a .h5 or .keras file. Use model.save.",
    ".mlir": "No function was found there. To try such a file anyway, name it as a MODEL.",
    ".zip .tar .gz .tgz .bz2 .xz .zst .7z": "Unpack archives first.",
}


def possible_models(folder: Path) -> Iterator[Path]:
    """Yield the visible files below `folder` that may be models, also behind links."""
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and not _NO_MODEL.fullmatch(name):
                yield Path(parent, name)


def unused(files: Iterable[Path], sources: list[Source]) -> list[Path]:
    """Return those of `files` that are neither one of `sources`, nor read with one."""
    models = {source.path for source in sources}
    left = {os.path.realpath(file): file for file in files if file not in models}
    for source in sources:
        if not left:
            break
        used = [source.path, *source.given_files]
        if not source.download and not source.problem:
            with contextlib.suppress(OSError):  # The model's own jobs report that.
                used += companions(source)
        for file in used:
            left.pop(os.path.realpath(file), None)
    # Beside its config, a checkpoint has its tokenizer, and often its weights in other forms.
    checkpoints = {source.path.parent for source in sources if source.format == "pretrained"}
    return [file for file in left.values() if file.parent not in checkpoints]


def advice_on(files: list[Path], folder: Path) -> str:
    """Say that `files` below `folder` are not run, and for each kind of them how to run it."""
    by_remedy = defaultdict(list)
    for file in files:
        by_remedy[_remedy_for(file)].append(str(file.relative_to(folder)))
    lines = [f"Passed over {count(len(files), 'file')} in {folder}:"]
    for remedy, names in by_remedy.items():
        lines.append(f"  {listing(names)}: {remedy}")
    return "\n".join(lines)


def _remedy_for(file: Path) -> str:
    if not file.exists():
        return "The link leads nowhere. Mend it, or mount its disk."
    if is_lfs_pointer(file):
        return "Git LFS has not fetched the content. Run `git lfs pull`."
    if FORMATS[format_of(file)].is_source:
        return (
            "A folder never brings in code. Name each such file as a MODEL, or for tests, write "
            "pytest:FOLDER."
        )
    if pretrained.weight_files([file.name]):
        return f"To run a checkpoint, name the {pretrained.CONFIG} beside it as a MODEL."
    for suffixes, remedy in _BY_SUFFIX.items():
        if file.suffix.lower() in suffixes.split():
            return remedy
    if file.suffix.lower() in FILE_SUFFIXES:
        return "If it is a model of its own, name the file as a MODEL."
    return (
        "The suffix is not a model's. Rename or convert a model to one of "
        f"{', '.join(FILE_SUFFIXES)}."
    )
