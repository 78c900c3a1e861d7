"""A case file: what the reference found out about a model, with its inputs and expected outputs.

The file is one line of JSON, and then the bytes of the tensors. It is our own format, because
NumPy's files do not carry bfloat16 and its kin from one NumPy to another.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, BinaryIO, Dict, List, Sequence

import numpy as np

from zoowatch_probe.formats.stand_ins import from_bytes
from zoowatch_probe.protocol import CaseFacts

# An array; a list of values, for a sequence; or None, for an empty optional.
Value = Any
# By role: its "inputs", its expected "outputs", their "rounding", and a builder's "weights".
DataSet = Dict[str, List[Value]]
# An input of so many bytes is stored once, if several data sets have that very array. Each step
# of a decoder has all that its encoder made.
_LARGE = 1 << 20


def dtype_named(name: str) -> Any:
    """Return the dtype called `name`, from ml_dtypes if NumPy lacks it."""
    try:
        return np.dtype(name)
    except TypeError:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))


def write_case(path: Path, facts: CaseFacts, sets: list[DataSet]) -> None:
    """Write `facts` and the data `sets` to `path`."""
    blocks: list[bytes] = []
    layout: list[dict[str, Any]] = []
    for data_set in sets:
        entries = {}
        for role, values in data_set.items():
            if role == "inputs" and layout:
                entries[role] = _lay_out_later_inputs(values, sets[0]["inputs"], blocks)
            else:
                entries[role] = _lay_out(values, blocks)
        layout.append(entries)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    with draft.open("wb") as file:
        file.write(json.dumps({**facts, "sets": layout}).encode() + b"\n")
        file.writelines(blocks)
    draft.replace(path)


def _lay_out(value: Value, blocks: list[bytes]) -> Any:
    """Return the entry for `value` in the line of JSON, and append its bytes to `blocks`."""
    if value is None:
        return None
    if isinstance(value, list):
        return [_lay_out(item, blocks) for item in value]
    if value.dtype.kind in "OSU":
        return {"shape": value.shape, "texts": [_as_text(element) for element in value.flat]}
    block = value.tobytes()
    blocks.append(block)
    return {"shape": value.shape, "dtype": value.dtype.name, "bytes": len(block)}


def _lay_out_later_inputs(inputs: list[Value], first: list[Value], blocks: list[bytes]) -> Any:
    entries = []
    for index, value in enumerate(inputs):
        if isinstance(value, np.ndarray) and value.nbytes >= _LARGE and value is first[index]:
            entries.append({"as_first": index})
        else:
            entries.append(_lay_out(value, blocks))
    return entries


def _as_text(element: Any) -> str:
    if isinstance(element, bytes):
        return element.decode("latin-1")
    return str(element)


def read_facts(path: Path) -> CaseFacts:
    with path.open("rb") as file:
        facts: CaseFacts = json.loads(file.readline())
    return facts


def is_whole(path: Path) -> bool:
    """Say whether the case at `path` exists, and has all the bytes that its first line promises."""
    try:
        with path.open("rb") as file:
            layout = json.loads(file.readline())["sets"]
            promised = file.tell()
        for data_set in layout:
            promised += _byte_count(list(data_set.values()))
        return path.stat().st_size == promised
    except (FileNotFoundError, ValueError):
        return False


def _byte_count(entry: Any) -> int:
    if not entry:
        return 0
    if isinstance(entry, list):
        return sum(map(_byte_count, entry))
    return int(entry.get("bytes", 0))


def read_sets(path: Path, stand_ins: bool = False) -> list[DataSet]:
    """Return the data sets of the case at `path`. With `stand_ins`, that needs only NumPy."""
    sets: list[DataSet] = []
    with path.open("rb") as file:
        for data_set in json.loads(file.readline())["sets"]:
            values = {}
            for role, entries in data_set.items():
                values[role] = _read_value(entries, file, stand_ins)
            for index, entry in enumerate(data_set.get("inputs", ())):
                if isinstance(entry, dict) and "as_first" in entry:
                    values["inputs"][index] = sets[0]["inputs"][index]
            sets.append(values)
    return sets


def _read_value(entry: Any, file: BinaryIO, stand_ins: bool) -> Value:
    """Return the value that `entry` describes. Its bytes come next in `file`."""
    if entry is None:
        return None
    if isinstance(entry, list):
        return [_read_value(item, file, stand_ins) for item in entry]
    if "as_first" in entry:
        return None
    if "texts" in entry:
        return np.array(entry["texts"], dtype=object).reshape(entry["shape"])
    content = bytearray(file.read(entry["bytes"]))
    if stand_ins:
        return from_bytes(content, entry["dtype"]).reshape(entry["shape"])
    return np.frombuffer(content, dtype_named(entry["dtype"])).reshape(entry["shape"])


def flatten(value: Value) -> list[np.ndarray[Any, Any]]:
    """List the arrays in `value`, however deeply they are nested."""
    if value is None:
        return []
    if not isinstance(value, list):
        return [value]
    arrays = []
    for item in value:
        arrays += flatten(item)
    return arrays


def is_identical(one: Any, other: Any) -> bool:
    """Tell whether two arrays have the very same bits, or strings.

    Most outputs are identical to the expected ones, and in a small job NumPy's arithmetic would
    cost as much as the run.
    """
    if one.shape != other.shape or one.dtype != other.dtype:
        return False
    if one.dtype.kind == "O":
        return bool(np.array_equal(one, other))
    return bool(one.tobytes() == other.tobytes())


def have_same_shapes(arrays: Sequence[Any], others: Sequence[Any]) -> bool:
    return [array.shape for array in arrays] == [array.shape for array in others]


def are_identical(values: list[Value], others: list[Value]) -> bool:
    arrays = flatten(values)
    other_arrays = flatten(others)
    return len(arrays) == len(other_arrays) and all(map(is_identical, arrays, other_arrays))
