"""The service that runs a generator."""

from __future__ import annotations

import importlib
import json
from pathlib import Path
from typing import Any

from ..server import Service
from ..trace import Trace


def start(options: dict[str, Any]) -> Service:
    def handle(request: dict[str, Any], trace: Trace) -> None:
        folder = Path(request["folder"])
        generator = importlib.import_module(f"{__package__}.{request['generator']}")
        # Each model's name, and what a [models.NAME] entry would say about it.
        settings = generator.generate(folder)
        (folder / "settings.json").write_text(json.dumps(settings))
        trace.emit("end")

    return Service(handle)
