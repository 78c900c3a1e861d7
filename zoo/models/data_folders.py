"""A folder of real inputs for one model: each file or subfolder in it is one data set."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from zoowatch.zoo.support.errors import UserError


@dataclass(frozen=True)
class DataSet:
    """The files for one run of a model, in the order of the graph's inputs and outputs."""

    inputs: list[Path]
    outputs: list[Path]
    by_name: bool = False  # Each input file's stem says which input it is for.
    name: str | None = None  # in a `data` folder


def numbered(paths: list[Path], pattern: str) -> list[Path]:
    """Return the `paths` whose names match `pattern`, in the order of the number it captures."""
    matching = []
    for path in paths:
        if match := re.fullmatch(pattern, path.name, re.IGNORECASE):
            matching.append((int(match[1]), path))
    return [path for _, path in sorted(matching)]


def numbered_data_set(folder: Path, suffixes: str = "pb") -> DataSet:
    """Return the input_N and output_N files in `folder`. `suffixes` is a regular expression."""
    files = list(folder.iterdir())
    inputs = numbered(files, rf"input_(\d+)\.(?:{suffixes})")
    outputs = numbered(files, rf"output_(\d+)\.(?:{suffixes})")
    return DataSet(inputs, outputs)


def data_sets_in(folder: Path, model: str) -> list[DataSet]:
    """Return the data sets in `folder`, the `data` of `model`, in the order of their names."""
    try:
        data_sets = list(_data_sets_below(folder, folder))
    except OSError as error:
        raise UserError(
            f"The `data` of {model} must be a folder that can be read. {error.filename}: "
            f"{error.strerror}."
        ) from error
    if not data_sets:
        raise UserError(
            f"The `data` of {model}, {folder}, holds no inputs. Save each data set there as a "
            ".npy file, as a .npz file with the inputs' names, or as a folder of NAME.npy files."
        )
    return data_sets


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _data_sets_below(folder: Path, top: Path) -> Iterator[DataSet]:
    """Yield the data sets in `folder` and below it, named by their paths from `top`."""
    entries = _visible(folder)
    if folder != top:
        arrays = list(filter(_is_array, entries))
        if data_set := _folder_as_data_set(folder, arrays):
            yield replace(data_set, name=str(folder.relative_to(top)))
    for entry in entries:
        if entry.is_dir() and not folder.resolve().is_relative_to(entry.resolve()):
            yield from _data_sets_below(entry, top)
        elif entry.suffix.lower() == ".npz" or (folder == top and _is_array(entry)):
            yield DataSet([entry], [], name=str(entry.relative_to(top)))


def _folder_as_data_set(folder: Path, arrays: list[Path]) -> DataSet | None:
    """Take the files in `folder` as one run's: by their numbers, or else `arrays` by name."""
    in_order = numbered_data_set(folder, "pb|npy")
    # Keras calls an input "input_1", so only a count from 0 is taken for an order.
    if any(file.stem.lower() == "input_0" for file in in_order.inputs):
        return in_order
    inputs = [file for file in arrays if file not in in_order.outputs]
    if not inputs:
        return None
    return DataSet(inputs, in_order.outputs, by_name=True)


def _is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy" and not path.is_dir()
