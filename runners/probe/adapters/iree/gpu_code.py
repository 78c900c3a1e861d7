"""Reads the code that iree-compile has made for a GPU. repro.py has a copy of this file's code."""

from __future__ import annotations

import re
from pathlib import Path

GPU_FOLDER = "gpu-code"
DUMP_GPU_CODE = f"--iree-hal-dump-executable-binaries-to={GPU_FOLDER}"


def gpu_code_in(folder: Path) -> list[tuple[str, bytes, str]]:
    """Return the language, content and architecture of each file that was dumped into `folder`."""
    pieces = []
    for file in sorted(folder.glob("*")):
        content = file.read_bytes()
        if file.suffix == ".ptx":
            stated = re.search(rb"(?m)^\.target (\w+)", content)
            pieces.append(("ptx", content, stated[1].decode() if stated else "sm_80"))
        elif file.suffix == ".spv":
            pieces.append(("spirv", content, ""))
        elif file.suffix not in (".hsaco", ".cubin"):  # Those are machine code already.
            pieces.append((file.suffix, content, ""))
    return pieces
