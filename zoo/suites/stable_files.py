"""Takes out of TensorFlow's and Keras's files what differs each time that they are saved.

A model is known by its bytes, so it would else lose its results whenever its suite is made again.
"""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import Any

from tensorflow.core.protobuf import saved_model_pb2


def stabilize_saved_model(folder: Path) -> None:
    """Sorts the maps of the SavedModel in `folder`, and removes its fingerprint.

    The fingerprint holds a random id, and TensorFlow loads a model without it.
    """
    file = folder / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    file.write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)


def stabilize_keras(file: Path) -> None:
    """Rewrites the Keras archive `file` with fixed dates, and with no memory addresses."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    metadata = json.loads(members["metadata.json"])
    metadata["date_saved"] = "1980-01-01@00:00:00"
    members["metadata.json"] = json.dumps(metadata).encode()

    numbers: dict[int, int] = {}

    def renumbered(entry: dict[str, Any]) -> dict[str, Any]:
        if "shared_object_id" in entry:
            address = entry["shared_object_id"]
            entry["shared_object_id"] = numbers.setdefault(address, len(numbers) + 1)
        return entry

    config = json.loads(members["config.json"], object_hook=renumbered)
    members["config.json"] = json.dumps(config).encode()

    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # A bare name would be dated now.
