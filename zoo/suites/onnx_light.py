"""The whole networks that ship with onnx. Their weights are constant, so they are not run."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import onnx


def generate(folder: Path) -> dict[str, Any]:
    files = sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/*.onnx"))
    for file in files:
        shutil.copyfile(file, folder / file.name)
    return {file.stem: {"run": False, "tags": ["vision"]} for file in files}
