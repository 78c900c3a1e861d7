"""Saves an ONNX model as a folder that the zoo can take."""

import json
import shutil
import tempfile
from pathlib import Path

from onnx import numpy_helper

from zoowatch.runners.sweep.references import case_file
from zoowatch.zoo.models.folders import SETTINGS_FILE, SETTINGS_KEYS
from zoowatch.zoo.models.model import Model
from zoowatch_probe.formats.cases import read_sets


def keep_model(model: Model, folder: Path) -> None:
    """Save `model` with its inputs and settings in `folder`, unless that exists.

    It gets no expected outputs, so that the reference judges it as it did.
    """
    if folder.exists():  # A killed round has found it before.
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".draft") as scratch:
        draft = Path(scratch) / "model"
        (draft / "test_data_set_0").mkdir(parents=True)
        shutil.copyfile(model.path, draft / "model.onnx")
        for data in read_sets(case_file(model))[:1]:
            for index, value in enumerate(data["inputs"]):
                content = numpy_helper.from_array(value).SerializeToString()
                (draft / "test_data_set_0" / f"input_{index}.pb").write_bytes(content)
        settings = model.settings.model_dump(include=SETTINGS_KEYS, exclude_defaults=True)
        (draft / SETTINGS_FILE).write_text(json.dumps(settings) + "\n")
        draft.rename(folder)
