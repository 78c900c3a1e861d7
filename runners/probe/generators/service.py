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
        named, _, seed = request.generator.partition("@")
        module, _, function = named.partition(":")
        generate = getattr(
            importlib.import_module(f"{__package__}.{module}"), function or "generate"
        )
        # Each model's name, and what a [models.NAME] entry would say about it.
        settings = generate(folder, int(seed)) if seed else generate(folder)
        (folder / "settings.json").write_text(json.dumps(settings))
        trace.send(Finished())

    return Service(handle)
