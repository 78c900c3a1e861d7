"""Keeps PyTorch's caches from carrying anything from one job, or one build, to another.

All that jobs share is a precompiled copy of the build's own C++ header, made before any of them.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

import torch
from torch._inductor import codecache

_OFF = [
    "_inductor.config.fx_graph_cache",
    "_inductor.config.fx_graph_remote_cache",
    "_inductor.config.autotune_local_cache",
    "_inductor.config.autotune_remote_cache",
    "_functorch.config.enable_autograd_cache",
    "_functorch.config.enable_remote_autograd_cache",
    "_dynamo.config.automatic_dynamic_local_pgo",
    "_dynamo.config.automatic_dynamic_remote_pgo",
]


def turn_off() -> None:
    """Turn the caches off. The probe calls this once, and what it writes goes with its folder."""
    for path in _OFF:
        package, _, name = path.split(".")
        config = getattr(torch, package).config
        if hasattr(config, name):
            setattr(config, name, False)
    torch._inductor.config.compile_threads = 1  # A pool of workers would not survive a fork.
    _use(Path("inductor-probe"))
    if hasattr(codecache, "_precompile_header") and hasattr(codecache, "_HEADER_DIR"):
        _precompile_only_here()
    elif hasattr(torch._inductor.config, "cpp_cache_precompile_headers"):
        torch._inductor.config.cpp_cache_precompile_headers = False


def start_empty() -> None:
    """Give a job an empty cache folder, without what the last job left, which may have died."""
    _use(Path("inductor-job"))


def _use(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder.absolute())


def _precompile_only_here() -> None:
    """Let only this process precompile headers, and its forks use those that it has made.

    A header takes longer to precompile than it saves one job, and would speed up the next.
    """
    probe = os.getpid()
    precompile = codecache._precompile_header
    paths: dict[tuple[str, str], str] = {}

    def precompiled(header: str, command: str, **options: Any) -> str | None:
        if os.getpid() == probe:
            paths[header, command] = precompile(header, command, **options)
        return paths.get((header, command))

    codecache._HEADER_DIR = str(Path("inductor-headers").absolute())
    codecache._HEADER_LOCK_DIR = f"{codecache._HEADER_DIR}/locks"
    codecache._precompile_header = precompiled
