"""Describes this interpreter and where a compiler would load from, without importing it."""

from __future__ import annotations

import importlib.util
import json
import platform
import re
import sys
from email import message_from_string
from importlib import metadata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zoowatch_probe.protocol import Survey


def main(module: str) -> None:
    packages: dict[str, str] = {}
    for distribution in metadata.distributions():
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO")
        # Its description follows the headers, and takes most of the time to parse.
        fields = message_from_string(text.partition("\n\n")[0]) if text else distribution.metadata
        if fields and fields["Name"]:
            packages.setdefault(re.sub(r"[-_.]+", "-", fields["Name"]).lower(), fields["Version"])
    try:
        spec = importlib.util.find_spec(module)
    except ModuleNotFoundError:  # the package around it
        spec = None
    survey: Survey = {
        "python": platform.python_version(),
        "platform": f"{sys.platform}-{platform.machine()}",
        "packages": packages,
        "origin": spec.origin if spec else None,
    }
    # On a line of its own: a site hook may have printed something.
    print("\n" + json.dumps(survey))
