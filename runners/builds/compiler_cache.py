"""Sends a build's C and C++ compilers through ccache or sccache, which make a clean build cheap."""

import os
import shlex
import shutil
from functools import partial
from pathlib import Path

from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.hashing import digest

_CACHES = ("ccache", "sccache")
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
# Both caches can answer without preprocessing. They then overlook a new header that hides another,
# and need not open the headers, which is how we learn what a build depends on.
_ALWAYS_PREPROCESS = {"CCACHE_NODIRECT": "1", "SCCACHE_DIRECT": "false"}


def installed_cache() -> str | None:
    return next(filter(None, map(shutil.which, _CACHES)), None)


def with_compiler_cache(env: dict[str, str]) -> dict[str, str]:
    """Returns `env`, with stand-ins for its compilers at the start of its PATH.

    A launcher in CMake's variables would miss Makefiles, and clash with a project's own.
    """
    env = env | _ALWAYS_PREPROCESS
    cache = installed_cache()
    if cache is None:
        return env
    if assembler := shutil.which("as", path=env["PATH"]):  # Objects depend on it too.
        env = {"CCACHE_EXTRAFILES": assembler, "SCCACHE_EXTRAFILES": assembler} | env
    compilers = {}
    for name in _COMPILERS:
        compiler = _real_compiler(name, env["PATH"])
        # A cache knows a compiler by its file, and would not see what a script has come to run.
        if compiler and not _is_script(compiler):
            stat = compiler.stat()
            compilers[str(compiler)] = stat.st_mtime_ns + stat.st_size
    folder = cache_entry("compilers", digest(cache, compilers))
    make_once(folder, partial(_write_stand_ins, cache, compilers))
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}"}


def _real_compiler(name: str, path: str) -> Path | None:
    """Finds the compiler `name` on the `path`, behind any link to a cache."""
    for folder in path.split(os.pathsep):
        program = shutil.which(name, path=folder)
        if program and Path(program).resolve().name not in _CACHES:
            return Path(program)
    return None


def _is_script(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(2) == b"#!"


def _write_stand_ins(cache: str, compilers: dict[str, int], folder: Path) -> None:
    """Writes a script for each of `compilers`, which are given with their stamps, into `folder`.

    A project that calls a cache itself hands it the script, and the cache knows the compiler by
    that file's time or content. With a link in its place, objects would outlive an upgrade.
    """
    for compiler, stamp in compilers.items():
        script = folder / Path(compiler).name
        script.write_text(f'#!/bin/sh\n# {stamp}\nexec {shlex.join([cache, compiler])} "$@"\n')
        script.chmod(0o755)
        os.utime(script, ns=(stamp, stamp))
