"""A folder of real inputs for one model: each file or subfolder in it is one data set."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from zoowatch.zoo.support.errors import UserError

_ROLES = ("input", "output")


@dataclass(frozen=True)
class DataSet:
    """The files for one run of a model, in the order of the graph's inputs and outputs."""

    inputs: list[Path]
    outputs: list[Path]
    by_name: bool = False  # Each input file's stem says which input it is for.
    name: str | None = None  # in a `data` folder


def numbered(paths: list[Path], pattern: str) -> list[Path]:
    matches = ((re.fullmatch(pattern, path.name, re.IGNORECASE), path) for path in paths)
    return [path for _, path in sorted((int(match[1]), path) for match, path in matches if match)]


def numbered_data_set(folder: Path, suffixes: str = "pb") -> DataSet:
    files = list(folder.iterdir())
    inputs, outputs = (numbered(files, rf"{role}_(\d+)\.(?:{suffixes})") for role in _ROLES)
    return DataSet(inputs, outputs)


def data_sets_in(folder: Path, model: str) -> list[DataSet]:
    """In the order of their names."""
    try:
        found = list(_data_sets_below(folder, folder))
    except OSError as error:
        raise UserError(
            f"The `data` of {model} must be a folder that can be read. {error.filename}: "
            f"{error.strerror}."
        ) from error
    if not found:
        raise UserError(
            f"The `data` of {model}, {folder}, holds no inputs. Save each data set there as a "
            ".npy file, as a .npz file with the inputs' names, or as a folder of NAME.npy files."
        )
    return found


def _visible(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if not each.name.startswith((".", "__MACOSX")))


def _data_sets_below(folder: Path, top: Path) -> Iterator[DataSet]:
    name, entries = str(folder.relative_to(top)), _visible(folder)
    in_order = numbered_data_set(folder, "pb|npy")
    arrays = dict.fromkeys(e for e in entries if e.suffix.lower() == ".npy" and not e.is_dir())
    # Keras calls an input "input_1", so only a count from 0 is taken for an order.
    if folder != top and any(each.stem.lower() == "input_0" for each in in_order.inputs):
        yield replace(in_order, name=name)
    elif folder != top and (named := [each for each in arrays if each not in in_order.outputs]):
        yield DataSet(named, in_order.outputs, True, name)
    for entry in entries:
        if entry.is_dir() and not folder.resolve().is_relative_to(entry.resolve()):
            yield from _data_sets_below(entry, top)
        elif entry.suffix.lower() == ".npz" or (folder == top and entry in arrays):
            yield DataSet([entry], [], name=str(entry.relative_to(top)))
