"""A case file: what the reference found out about a model, with its inputs and expected outputs.

One line of JSON, then the bytes of the tensors. NumPy's own files do not carry bfloat16 and its
kin from one NumPy to another.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from zoowatch_probe.protocol import CaseFacts

# An array; a list of values, for a sequence; or None, for an empty optional.
Value = Any


def dtype_named(name: str) -> Any:
    try:
        return np.dtype(name)
    except TypeError:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))


def write_case(path: Path, facts: CaseFacts, sets: list[dict[str, list[Value]]]) -> None:
    blocks: list[bytes] = []

    def describe(value: Value) -> Any:
        if value is None:
            return None
        if isinstance(value, list):
            return [describe(item) for item in value]
        if value.dtype.kind in "OSU":
            texts = [t.decode("latin-1") if isinstance(t, bytes) else str(t) for t in value.flat]
            return {"shape": value.shape, "texts": texts}
        blocks.append(value.tobytes())
        return {"shape": value.shape, "dtype": value.dtype.name, "bytes": len(blocks[-1])}

    layout = [{role: describe(values) for role, values in each.items()} for each in sets]
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    with draft.open("wb") as file:
        file.write(json.dumps({**facts, "sets": layout}).encode() + b"\n")
        file.writelines(blocks)
    draft.replace(path)


def read_facts(path: Path) -> CaseFacts:
    with path.open("rb") as file:
        facts: CaseFacts = json.loads(file.readline())
    return facts


def is_whole(path: Path) -> bool:
    """Whether it exists, and has all the bytes that its first line promises."""

    def size(entry: Any) -> int:
        if isinstance(entry, list):
            return sum(map(size, entry))
        return int(entry.get("bytes", 0)) if entry else 0

    try:
        with path.open("rb") as file:
            layout = json.loads(file.readline())["sets"]
            wanted = file.tell() + sum(size(list(each.values())) for each in layout)
        return path.stat().st_size == wanted
    except (FileNotFoundError, ValueError):
        return False


def has_dynamic_inputs(facts: CaseFacts) -> bool:
    """A cached case may lack `dynamic`. It still has `shapes`, unless those were to stay open."""
    return bool(facts.get("dynamic") or facts["shapes"])


def read_sets(path: Path) -> list[dict[str, list[Value]]]:
    with path.open("rb") as file:

        def load(entry: Any) -> Value:
            if entry is None:
                return None
            if isinstance(entry, list):
                return [load(item) for item in entry]
            if "texts" in entry:
                return np.array(entry["texts"], dtype=object).reshape(entry["shape"])
            content = bytearray(file.read(entry["bytes"]))
            return np.frombuffer(content, dtype_named(entry["dtype"])).reshape(entry["shape"])

        layout = json.loads(file.readline())["sets"]
        return [{role: load(entries) for role, entries in each.items()} for each in layout]


def flatten(value: Value) -> list[np.ndarray[Any, Any]]:
    if isinstance(value, list):
        return [array for item in value for array in flatten(item)]
    return [] if value is None else [value]
