"""Relay prints its type errors, and raises an exception that only says so. This keeps them."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

from zoowatch_probe.adapters.tvm.errors import essence

_ERROR = 20  # Lower levels are worse.
_emitted: list[str] = []


def capture() -> None:
    """Begin to keep Relay's errors. Before October 2020, the exception itself held their text."""
    with contextlib.suppress(ImportError, AttributeError):
        importlib.import_module("tvm.ir.diagnostics").override_renderer(_render)


def _render(context: Any) -> None:
    for diagnostic in context.diagnostics:
        print(diagnostic.message)
        if diagnostic.level <= _ERROR:
            _emitted.append(" ".join(essence(str(diagnostic.message)).split()))


def take() -> list[str]:
    """Return the errors since the last call, each once."""
    taken = list(dict.fromkeys(_emitted))
    _emitted.clear()
    return taken
