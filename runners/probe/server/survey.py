"""Describes this interpreter and where a compiler would load from, without importing it."""

from __future__ import annotations

import importlib.util
import json
import platform
import re
import sys
import sysconfig
from email import message_from_string
from importlib import metadata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zoowatch_probe.protocol import Survey


def _installed_packages() -> dict[str, str]:
    """Return each package's version, by its normalised name."""
    packages: dict[str, str] = {}
    for distribution in metadata.distributions():
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO")
        # Its description follows the headers, and takes most of the time to parse.
        fields = message_from_string(text.partition("\n\n")[0]) if text else distribution.metadata
        if fields and fields["Name"]:
            name = re.sub(r"[-_.]+", "-", fields["Name"]).lower()
            packages.setdefault(name, fields["Version"])
    return packages


def _import_path() -> list[str]:
    standard = sysconfig.get_path("stdlib")
    return [entry for entry in sys.path if entry not in (standard, f"{standard}/lib-dynload")]


def main(module: str) -> None:
    """Print the survey of this interpreter as JSON. `module` is the compiler's."""
    packages = _installed_packages()
    try:
        spec = importlib.util.find_spec(module)
    except ModuleNotFoundError:  # The package around it is missing.
        spec = None
    survey: Survey = {
        "python": platform.python_version(),
        "platform": f"{sys.platform}-{platform.machine()}",
        "packages": packages,
        "origin": spec.origin if spec else None,
        "import_path": _import_path(),
    }
    # On a line of its own: a site hook may have printed something.
    print("\n" + json.dumps(survey))
