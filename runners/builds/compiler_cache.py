"""Sends a build's C and C++ compilers through ccache or sccache, which make a clean build cheap."""

import os
import shlex
import shutil
from functools import partial
from pathlib import Path

from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.hashing import digest

_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
# Both caches can answer without preprocessing. They then overlook a new header that hides another,
# and need not open the headers, which is how we learn what a build depends on.
_ALWAYS_PREPROCESS = {"CCACHE_NODIRECT": "1", "SCCACHE_DIRECT": "false"}


def installed_cache() -> str | None:
    return shutil.which("ccache") or shutil.which("sccache")


def with_compiler_cache(env: dict[str, str]) -> dict[str, str]:
    """Returns `env`, with stand-ins for its compilers at the start of its PATH.

    A launcher in CMake's variables would miss Makefiles, and clash with a project's own.
    """
    env = env | _ALWAYS_PREPROCESS
    cache = installed_cache()
    if cache is None:
        return env
    compilers = {}
    for name in _COMPILERS:
        if compiler := shutil.which(name, path=env["PATH"]):
            compilers[name] = compiler
    # A cache that the project calls itself takes a stand-in for the compiler, and goes by its time.
    times = [Path(compiler).stat().st_mtime_ns for compiler in compilers.values()]
    folder = cache_entry("compilers", digest(cache, compilers, times))
    make_once(folder, partial(_write_stand_ins, cache, compilers))
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}"}


def _write_stand_ins(cache: str, compilers: dict[str, str], folder: Path) -> None:
    for name, compiler in compilers.items():
        stand_in = folder / name
        if Path(cache).name == "ccache":  # It finds the compiler by the name that it is called by.
            stand_in.symlink_to(cache)
        else:
            stand_in.write_text(f'#!/bin/sh\nexec {shlex.join([cache, compiler])} "$@"\n')
            stand_in.chmod(0o755)
