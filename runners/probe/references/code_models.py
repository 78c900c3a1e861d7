"""The case of a model that only a compiler can read: IR, a builder or a script.

So is a sound file that the reference cannot open, such as one from another version.
These are compared with the outputs that come with them, if any.
"""

from __future__ import annotations

import ast
from pathlib import Path

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.reader import Unreadable
from zoowatch_probe.protocol import CaseFacts, InputSettings

OWN_IR = "a model in a compiler's own IR needs `outputs`"


def check_source(path: Path, model_format: str) -> None:
    """Raise Unreadable unless `path` holds text or Python, as `model_format` demands."""
    is_text = model_format in ("relay", "mlir")
    try:
        if is_text:
            path.read_text("utf-8-sig")
        elif model_format in ("relax", "script", "builder"):
            ast.parse(path.read_bytes(), path.name)
    except (SyntaxError, ValueError) as error:
        kind = "UTF-8 text" if is_text else "valid Python"
        raise Unreadable(f"The file is not {kind}: {error}.") from error


def code_facts(settings: InputSettings, outputs: list[Value], why_unread: str) -> CaseFacts:
    """Return the facts of a model that has these `settings` and expected `outputs`.

    The job follows the recipe to make up the other inputs, once it knows the module's parameters.
    """
    return {
        "readable": True,
        "names": list(settings["inputs"]),
        "recipe": {**settings, "inputs": dict.fromkeys(settings["inputs"], ""), "outputs": []},
        "uncompared": None if outputs else why_unread,
    }
