"""Runs the user's build commands, in one tree that is kept from commit to commit."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from runners.builds.git.checkouts import CheckoutPart, check_out, untouched_files
from runners.builds.git.commands import git_environment
from runners.builds.packages import uv
from runners.compilers.compiler import Compiler
from runners.host.processes import run_tied_into, tail_of
from zoo.cache import READY, Lease, cache_folder
from zoo.errors import Unbuildable, Untestable

# Where the default build installs the checkout.
INSTALLED = ".zoowatch-installed"


def build_outputs(
    compiler: Compiler,
    tree_key: str,
    parts: list[CheckoutPart],
    tags: str,
    python: Path,
    into: Path,
    has_failed: bool,
) -> None:
    """Build `parts`, and copy what the build made to `into`.

    If it `has_failed` before, this failure would be remembered. So it must not be the tree's.
    """
    home = cache_folder("trees") / tree_key
    tree, unfinished = home / "tree", home / "unfinished"
    with Lease(home), FileLock(f"{home}.lock"):
        home.mkdir(exist_ok=True)
        (home / READY).write_text(compiler.name)
        suspect = unfinished.exists() or (has_failed and tree.exists())
        unfinished.touch()
        try:
            try:
                _build(compiler, tree, parts, tags, python)
            except Unbuildable:
                if not suspect:
                    raise
                # A build that was killed may have left half a file, and made this one fail.
                shutil.rmtree(tree)
                _build(compiler, tree, parts, tags, python)
        except Unbuildable:
            unfinished.unlink()
            raise
        unfinished.unlink()
        _collect(compiler, tree, parts, into)


def _build(
    compiler: Compiler, tree: Path, parts: list[CheckoutPart], tags: str, python: Path
) -> None:
    assert compiler.recipe
    check_out(tree, parts, tags)
    if compiler.recipe.commands is None:
        _install(tree, python)
        return
    env = git_environment()
    for name in ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"):
        env.pop(name, None)
    env |= compiler.env_in(tree)
    env["PATH"] = f"{python.parent}{os.pathsep}{env.get('PATH', os.defpath)}"
    with (tree.parent / "build.log").open("w+b", buffering=0) as log:
        for command in compiler.recipe.commands:
            log.write(f"$ {command}\n".encode())
            line = command.replace("{checkout}", shlex.quote(str(tree)))
            timeout = compiler.recipe.timeout
            try:
                code = run_tied_into(
                    ["sh", "-c", line], log, log, cwd=tree, env=env, timeout=timeout
                )
            except subprocess.TimeoutExpired:
                message = f"`{command}` was still running at its `build_timeout` of {timeout:g} s."
                raise Untestable(message, tail_of(log)) from None
            if code:
                killed = code < 0 or code in (137, 143)
                failure = Untestable if killed else Unbuildable
                raise failure(f"`{command}` exited with {code}.", tail_of(log))


def _install(tree: Path, python: Path) -> None:
    # setuptools would go on shipping the modules that an earlier commit left in build/lib.
    for stale in [tree / INSTALLED, *tree.glob("build/lib*")]:
        shutil.rmtree(stale, ignore_errors=True)
    flags = ["--no-deps", "--reinstall", "--link-mode=copy", "--target", str(tree / INSTALLED)]
    done = uv.uv("pip", "install", "--python", python, *flags, tree)
    if done.code:
        raise Unbuildable("It does not install as a package.", done.log)


def _collect(compiler: Compiler, tree: Path, parts: list[CheckoutPart], into: Path) -> None:
    assert compiler.recipe
    patterns = [INSTALLED] if compiler.recipe.commands is None else compiler.recipe.outputs
    matches = (
        [match for pattern in patterns for match in tree.glob(pattern)] if patterns else [tree]
    )
    # A source file among the outputs would pass for that of every commit that shares them.
    made = {file for match in matches for file in _files_at(match)} - untouched_files(tree, parts)
    if patterns and not made:
        raise Unbuildable(f"The build made nothing that matches `outputs`: {', '.join(patterns)}.")
    for file in made:
        copy = into / file.relative_to(tree)
        copy.parent.mkdir(parents=True, exist_ok=True)
        target = file.resolve()
        if not file.is_symlink() or (target.is_relative_to(tree.resolve()) and target.is_file()):
            shutil.copy2(file, copy)
        elif target.is_relative_to(tree.resolve()):  # The tree will move on; the link must not.
            copy.symlink_to(os.path.relpath(target, file.parent.resolve()))
        else:
            copy.symlink_to(target)


def _files_at(path: Path) -> Iterator[Path]:
    if path.name in (".git", "__pycache__"):
        return
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            yield from _files_at(child)
