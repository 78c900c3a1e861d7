"""Describes the machine that this process runs on."""

import os
import platform
import subprocess
from functools import cache
from pathlib import Path

from zoowatch.zoo.records.machines import Machine
from zoowatch.zoo.records.results import hardware

_GPU_MODULES = ("nvidia", "amdgpu")
# Each prints a line for each package: its name, a space and its version.
_PACKAGE_LISTS = (
    ["dpkg-query", "--show", "--showformat=${binary:Package} ${Version}\n"],
    ["rpm", "--query", "--all", "--queryformat=%{NAME} %{VERSION}-%{RELEASE}\n"],
)
_SECONDS = 30


@cache
def this_machine() -> Machine:
    """Describe this machine, once for each worker. A worker serves one command."""
    packages = {}
    for command in _PACKAGE_LISTS:
        for line in _lines_from(command):
            name, _, version = line.partition(" ")
            packages[name] = version
    return Machine(
        processor=hardware(),
        kernel=platform.release(),
        libc=" ".join(platform.libc_ver()).strip() or None,
        gpu_driver=_gpu_driver(),
        c_compiler=_version_of(os.getenv("CC") or "cc"),
        cxx_compiler=_version_of(os.getenv("CXX") or "c++"),
        packages=packages,
    )


def _gpu_driver() -> str | None:
    drivers = []
    for module in _GPU_MODULES:
        version = Path("/sys/module", module, "version")
        if version.exists():
            drivers.append(f"{module} {version.read_text().strip()}")
    return ", ".join(drivers) or None


def _version_of(compiler: str) -> str | None:
    lines = _lines_from([*compiler.split(), "--version"])
    return lines[0] if lines else None


def _lines_from(command: list[str]) -> list[str]:
    """Return the lines that `command` prints. One that this machine lacks prints none."""
    try:
        output = subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return output.decode(errors="replace").splitlines()
