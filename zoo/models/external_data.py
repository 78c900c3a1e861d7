"""The files beside an ONNX model that hold its weights."""

import json
import mmap
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from zoowatch.zoo.support.hashing import remembered
from zoowatch_probe.formats.onnx_files import TEXT_FORMS, parse_onnx


def external_files(model: Path) -> list[Path]:
    """Return the files in its own folder that `model` names, whether they exist or not."""
    if model.stat().st_size < 1 << 20:
        names = _scan(model)
    else:
        names = json.loads(remembered("external", [model], lambda: json.dumps(_scan(model))))
    return [model.parent / name for name in names]


def _scan(model: Path) -> list[str]:
    if not model.stat().st_size:
        return []
    key = b"location" if model.suffix.lower() in TEXT_FORMS else b"\x08location"
    # Most models have none, and this spares them the parse and us the import.
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        if content.find(key) < 0:
            return []
    try:
        proto = parse_onnx(model)
    except Exception:  # The reference reports what is wrong with the file.
        return []
    paths = {PurePosixPath(name) for name in _locations(proto)}
    return sorted(str(path) for path in paths if not path.is_absolute() and ".." not in path.parts)


def _locations(message: Any) -> Iterator[str]:
    """Yield the file that each tensor anywhere in the protobuf `message` names."""
    if message.DESCRIPTOR.name == "TensorProto":
        for entry in message.external_data:
            if entry.key == "location":
                yield entry.value
        return
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            children = value if descriptor.is_repeated else [value]
            for child in children:
                yield from _locations(child)
