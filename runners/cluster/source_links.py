"""Lays our packages out in one folder, as a wheel does, by links.

In a clone the parts of `zoowatch` lie in separate folders, and only an import hook joins them.
Ray's upload to its nodes needs them in one, and so do mypy and import-linter.
"""

import sys
from importlib.util import find_spec
from pathlib import Path


def link_packages(folder: Path) -> list[Path]:
    """Make `zoowatch` and `zoowatch_probe` in an empty `folder`, and return their paths."""
    package = folder / "zoowatch"
    (package / "runners").mkdir(parents=True)
    (package / "__init__.py").symlink_to(_folder_of("zoowatch") / "__init__.py")
    (package / "zoo").symlink_to(_folder_of("zoowatch.zoo"))
    (package / "dashboard").symlink_to(_folder_of("zoowatch.dashboard"))
    for part in _folder_of("zoowatch.runners").iterdir():
        if part.name not in ("probe", "public"):  # These are installed under other names.
            (package / "runners" / part.name).symlink_to(part)

    probe = folder / "zoowatch_probe"
    probe.symlink_to(_folder_of("zoowatch_probe"))
    return [package, probe]


def _folder_of(package: str) -> Path:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


if __name__ == "__main__":
    link_packages(Path(sys.argv[1]))
