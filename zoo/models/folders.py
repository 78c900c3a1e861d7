"""Finding the models in a file or a folder."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.models.data_folders import DataSet, numbered, numbered_data_set
from zoowatch.zoo.models.file_names import as_text, under_a_text_name
from zoowatch.zoo.models.formats import (
    FILE_SUFFIXES,
    SAVED_MODEL,
    SUFFIXES,
    format_of,
    is_model_file,
)
from zoowatch.zoo.models.model import Source
from zoowatch.zoo.models.passed_over import advice_on, possible_models
from zoowatch.zoo.models.pretrained import CONFIG, are_pickled, weights_in
from zoowatch.zoo.support.errors import UserError

# Beside a model.onnx. It can name no file and no package, as a folder may come from anywhere.
SETTINGS_FILE = "zoowatch-model.json"
SETTINGS_KEYS = {"dynamic", "run", "rtol", "atol", "cross_check", "tags"}


def sources_at(path: Path) -> list[Source]:
    """Return the model in the file `path`, or all the models below the folder `path`."""
    return [
        replace(source, name=as_text(source.name), path=under_a_text_name(source.path))
        for source in _sources_at(path)
    ]


def holds_models(folder: Path) -> bool:
    """Whether `folder` holds a model, or may hold one in a part that cannot be read."""
    if not folder.is_dir():
        return False
    try:
        return any(_walk(folder, set()))
    except UserError:  # A model is there, and its settings have a mistake.
        return True


def _sources_at(path: Path) -> list[Source]:
    if path.is_dir():
        sources = list(_walk(path, set()))
        if not sources and weights_in(path):  # Pickled ones count only in a folder that is named.
            return [Source(path.name, path / CONFIG)]
        if not sources:
            raise UserError(f"The folder {path} holds no model. {_what_it_lacks(path)}")
        return sources
    if format_of(path) in ("saved-model", "pretrained"):
        return [Source(path.parent.name, path)]
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(
            f"{path} is not a model that zoowatch reads. "
            f"It reads {', '.join(SUFFIXES)}, and SavedModel folders."
        )
    return [Source(path.stem, path)]


def _what_it_lacks(folder: Path) -> str:
    if files := list(possible_models(folder)):
        return advice_on(files, folder)
    return (
        f"Put a SavedModel there, a {CONFIG} with its weights, or a file that ends in one of "
        f"{', '.join(FILE_SUFFIXES)}. Hidden files and folders are left out."
    )


def _walk(folder: Path, seen: set[tuple[int, int]]) -> Iterator[Source]:
    """Yield the models below `folder`. `seen` has the device and inode of each folder so far."""
    try:
        stat = folder.stat()
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield Source(folder.name, folder, problem=f"Cannot read {folder}: {error.strerror}.")
        return
    if (stat.st_dev, stat.st_ino) in seen:  # A link leads back here.
        return
    seen.add((stat.st_dev, stat.st_ino))

    visible = [entry for entry in entries if not entry.name.startswith(".")]
    subfolders = [Path(entry.path) for entry in visible if entry.is_dir()]
    files = [Path(entry.path) for entry in visible if not entry.is_dir()]
    for file in files:
        if file.name.lower() == SAVED_MODEL:
            yield Source(folder.name, file)
            return

    files = list(filter(is_model_file, files))
    data_folders = numbered(subfolders, r"test_data_set_(\d+)")
    main = _main_onnx_file(files, has_data=bool(data_folders))
    settings_file = folder / SETTINGS_FILE
    if main and (data_folders or settings_file.exists()):
        data_sets = list(map(numbered_data_set, data_folders)) or [DataSet([], [])]
        settings = settings_in(settings_file)
        yield Source(folder.name, main, data_sets, settings, settings_file=settings_file)
        files.remove(main)
    for file in files:
        yield Source(file.stem, file, settings_file=settings_file if file == main else None)
    is_exported = bool(main or files)
    for subfolder in subfolders:
        if subfolder not in data_folders:
            for source in _walk(subfolder, seen):
                is_exported = is_exported or source.format != "pretrained"
                yield source
    # Beside its exports, a checkpoint is only where they came from.
    if not is_exported and (weights := weights_in(folder)) and not are_pickled(weights):
        yield Source(folder.name, folder / CONFIG)


def _main_onnx_file(files: list[Path], has_data: bool) -> Path | None:
    """Return the one of `files` that is the model, in the layout of the ONNX model zoo."""
    onnx_files = [file for file in files if format_of(file) == "onnx"]
    if not onnx_files:
        onnx_files = [file for file in files if format_of(file) in ("onnx-text", "ort")]
    if has_data and len(onnx_files) == 1:  # Its archives do not always call it model.onnx.
        return onnx_files[0]
    for file in onnx_files:
        if file.stem.lower() == "model":
            return file
    return None


def settings_in(file: Path) -> ModelSettings:
    try:
        settings = ModelSettings.model_validate_json(file.read_text("utf-8-sig"))
        if others := sorted(settings.model_fields_set - SETTINGS_KEYS):
            raise ValueError(f"`{others[0]}` belongs in the config")
    except FileNotFoundError:
        return ModelSettings()
    except (OSError, ValueError) as error:
        raise UserError(
            f"{file} has a mistake: {' '.join(str(error).split()[:40])}. It must be a JSON object "
            f"with some of the keys {', '.join(sorted(SETTINGS_KEYS))}."
        ) from error
    return settings
