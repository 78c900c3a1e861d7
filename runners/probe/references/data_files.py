"""Reads the files of a model's data sets."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.onnx_files import is_lfs_pointer
from zoowatch_probe.formats.reader import Input, Reader, Unfed, Unreadable
from zoowatch_probe.protocol import DataFiles, File


def one_by_one(data_sets: Sequence[DataFiles], inputs: list[Input]) -> Iterator[DataFiles]:
    """Yield `data_sets`, with one for each array where a folder holds many samples.

    That is so for a model whose `inputs` are a single one, and a folder such as a class's.
    """
    for files in data_sets:
        if files.by_name and len(inputs) == 1 and not files.outputs:
            for file in map(Path, files.inputs):
                yield replace(files, inputs=[file], name=f"{files.name}/{file.name}")
        else:
            yield files


def read_inputs(reader: Reader, files: DataFiles) -> list[tuple[str | None, Value]]:
    """Read the inputs in `files`, each with its name if the files tell it."""
    paths = list(map(Path, files.inputs))
    names = [spec.name for spec in reader.inputs]
    named_values: list[tuple[str | None, Value]]
    if paths and paths[0].suffix.lower() == ".npz":
        _, arrays = read_file(None, paths[0], "archive", 0)
        named_values = list(arrays.items())
    else:
        named_values = [read_file(reader, path, "inputs", i) for i, path in enumerate(paths)]
        if files.name and len(names) > 1 and paths[0].name == files.name:
            raise Unfed(f"It is one array, and the model has the inputs {', '.join(names)}.")
        if not files.by_name:
            return named_values
        named_values = [(path.stem, value) for path, (_, value) in zip(paths, named_values)]
    if not named_values:
        raise Unfed("It holds no array.")
    if len(named_values) == len(names) == 1:  # It can only be that input, whatever its name.
        return named_values
    for name, _ in named_values:
        if name not in names:
            raise Unfed(f"The model has no input {name!r}. Its inputs: {', '.join(names)}.")
    return named_values


def fitted(value: Value, spec: Input) -> Value:
    """Give `value` the dtype and the batch axis of `spec`, where it plainly stands for that.

    NumPy saves float64 and int64 unless told otherwise, and a sample often has no batch axis.
    """
    if not isinstance(value, np.ndarray) or spec.dtype is None:
        return value
    if spec.shape and len(spec.shape) == value.ndim + 1 and _may_be_one(spec.shape[0]):
        value = value[np.newaxis]
    if value.dtype.kind == spec.dtype.kind == "f":
        return value.astype(spec.dtype)
    if value.dtype.kind in "iu" and spec.dtype.kind in "iu":
        cast = value.astype(spec.dtype)
        if (cast == value).all():
            return cast
    return value


def _may_be_one(size: int | str) -> bool:
    return isinstance(size, str) or size == 1


def check_start(path: Path) -> None:
    """Raise Unreadable if the file at `path` is empty, or is a Git LFS pointer."""
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise Unreadable("The file is empty. Copy or download it again.")
    if is_lfs_pointer(start):
        raise Unreadable("The file is a Git LFS pointer, not its content. Run `git lfs pull`.")


def _native(array: Any) -> Any:
    if array.dtype.kind in "SU":
        return array.astype(str).astype(object)
    return array.astype(array.dtype.newbyteorder("="))


def read_file(reader: Reader | None, file: File, role: str, index: int) -> tuple[str | None, Value]:
    """Return the name that `file` gives its value, if any, and the value.

    `role` and `index` are as for `Reader.read_tensor`. For the role "archive", the value is a dict
    of an .npz file's arrays.
    """
    path = Path(file)
    try:
        check_start(path)
        if reader is None or path.suffix.lower() == ".npy":
            value = np.load(path, allow_pickle=False)
            if role == "archive":
                return None, {name: _native(value[name]) for name in value}
            return None, _native(value)
        return reader.read_tensor(path, role, index)
    except (Unfed, OSError):
        raise
    except Exception as error:
        # NumPy takes any other bytes for a pickle, and advises to run it.
        why = "it is no array of numbers or text" if "pickle" in str(error) else error
        raise Unreadable(f"Cannot read the tensor in {path.name}: {why}") from error
