"""Environments for the tools that zoowatch is measured beside."""

import subprocess
import sys
from pathlib import Path

UV = [
    sys.executable,
    "-m",
    "zoowatch.runners.builds.packages.index",
    str(Path(sys.executable).with_name("uv")),
]


def beside_release(project, version, *tools):
    """The programs of one with `tools`, and the packages that zoowatch chose for the release."""
    folder = project.folder / version
    if not folder.exists():
        (build,) = project.sql(f"SELECT packages FROM builds WHERE version = '{version}'")
        pins = [f"{name}=={each}" for name, each in build["packages"].items()]
        subprocess.run([*UV, "venv", "-q", "--python", sys.executable, folder], check=True)
        install = ["pip", "install", "-q", "--compile-bytecode", "--python", folder, *pins, *tools]
        subprocess.run([*UV, *install], check=True)
    return folder / "bin"
