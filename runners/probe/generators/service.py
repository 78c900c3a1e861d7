"""The service that runs a generator."""

from __future__ import annotations

import importlib
import json
from pathlib import Path

from ..protocol import Finished, Generate, Options, Request
from ..server import Service
from ..trace import Trace


def start(options: Options) -> Service:
    def handle(request: Request, trace: Trace) -> None:
        assert isinstance(request, Generate)
        folder = Path(request.folder)
        generator = importlib.import_module(f"{__package__}.{request.generator}")
        # Each model's name, and what a [models.NAME] entry would say about it.
        settings = generator.generate(folder)
        (folder / "settings.json").write_text(json.dumps(settings))
        trace.send(Finished())

    return Service(handle)
