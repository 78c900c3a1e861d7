"""A folder of real inputs for one model: each file or subfolder in it is one data set."""

import re
from dataclasses import dataclass
from pathlib import Path

from zoo.errors import UserError


@dataclass(frozen=True)
class DataSet:
    """The files for one run of a model, in the order of the graph's inputs and outputs."""

    inputs: list[Path]
    outputs: list[Path]
    by_name: bool = False  # Each input file's stem says which input it is for.


def numbered(paths: list[Path], pattern: str) -> list[Path]:
    matches = ((re.fullmatch(pattern, path.name, re.IGNORECASE), path) for path in paths)
    return [path for _, path in sorted((int(match[1]), path) for match, path in matches if match)]


def numbered_data_set(folder: Path, suffixes: str = "pb") -> DataSet:
    files = list(folder.iterdir())
    inputs, outputs = (numbered(files, rf"{role}_(\d+)\.(?:{suffixes})") for role in _ROLES)
    return DataSet(inputs, outputs)


_ROLES = ("input", "output")


def data_sets_in(folder: Path, model: str) -> list[DataSet]:
    """In the order of their names."""
    try:
        found = [each for each in map(_data_set_at, _visible(folder)) if each.inputs]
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


def _data_set_at(path: Path) -> DataSet:
    if not path.is_dir():
        return DataSet([path] if path.suffix.lower() in (".npy", ".npz") else [], [])
    in_order = numbered_data_set(path, "pb|npy")
    named = [each for each in _visible(path) if each.suffix.lower() == ".npy"]
    named = [each for each in named if each not in in_order.outputs]
    # Keras calls an input "input_1", so only a count from 0 is taken for an order.
    if any(each.stem.lower() == "input_0" for each in in_order.inputs):
        return in_order
    return DataSet(named, in_order.outputs, by_name=True)
