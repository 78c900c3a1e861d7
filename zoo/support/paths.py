"""Paths as users write them."""

import os
from pathlib import Path


def local_path(text: str | Path, base: Path | None = None) -> Path:
    """Return the full path of `text`, which starts from `base` or else from the current folder."""
    # Not resolve(): a virtual environment's interpreter is a link that must not be followed.
    # Nor Path.expanduser(), which raises for an unknown user.
    return Path(os.path.normpath((base or Path.cwd()) / os.path.expanduser(text)))  # noqa: PTH111
