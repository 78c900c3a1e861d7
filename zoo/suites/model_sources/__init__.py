"""Python files that generators copy into their suites, as the source of builder models.

Such a model is known by the bytes of its source. Any edit here, even to a comment, makes it a new
model with no stored results.
"""

from __future__ import annotations

import shutil
from pathlib import Path


def copy_source(name: str, folder: Path) -> None:
    """Copies the file `name` of this package into `folder`."""
    shutil.copyfile(Path(__file__).with_name(name), folder / name)
