"""Runs a generator of the built-in suites."""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
from pathlib import Path

from zoowatch_probe.protocol import Finished, Generate
from zoowatch_probe.trace import Trace

_PACKAGE = "zoowatch_suites"


def run_generator(request: Generate, trace: Trace) -> None:
    # By path, because a node's interpreter does not have zoowatch installed.
    spec = importlib.util.spec_from_file_location(_PACKAGE, Path(request.suites, "__init__.py"))
    assert spec is not None
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)

    generator, _, prefix = request.generator.partition("#")
    generator, _, seed = generator.partition("@")
    module_name, _, function_name = generator.partition(":")
    module = importlib.import_module(f"{_PACKAGE}.{module_name}")
    generate = getattr(module, function_name or "generate")
    folder = Path(request.folder)
    options: dict[str, object] = {}
    if seed:
        options["seed"] = int(seed)
    if prefix:
        options["prefix"] = prefix
    # Each model's name, and what a [models.NAME] entry would say about it.
    settings = generate(folder, **options)
    (folder / "settings.json").write_text(json.dumps(settings))
    trace.send(Finished())
