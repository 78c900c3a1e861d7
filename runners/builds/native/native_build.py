"""Makes one native build, with the user's commands or by installing the checkout."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from zoowatch.runners.builds.git.checkouts import CheckoutPart, left_out
from zoowatch.runners.builds.git.commands import git_environment
from zoowatch.runners.builds.native.build_path import at_build_path
from zoowatch.runners.builds.native.inputs import notes_folder
from zoowatch.runners.builds.native.outputs import INSTALLED, collect, link_copies, without_copies
from zoowatch.runners.builds.native.tree import BuildTree
from zoowatch.runners.builds.packages import uv
from zoowatch.runners.compilers.compiler import Compiler, Recipe
from zoowatch.runners.host.processes import run_tied_into, tail_of
from zoowatch.zoo.support.cache import READY, Lease, cache_folder
from zoowatch.zoo.support.errors import Unbuildable, Untestable


def log_of(tree_key: str) -> Path:
    """Each build in that tree writes it anew."""
    return cache_folder("trees") / tree_key / "build.log"


@dataclass(frozen=True)
class NativeBuild:
    compiler: Compiler
    tree_key: str
    parts: list[CheckoutPart]
    tags: str
    python: Path

    def make(self, into: Path, has_failed: bool) -> None:
        """Copy its outputs to `into`. Whether or not it builds, note what it has read.

        If it `has_failed` before, this failure would be remembered. So it must not be the tree's.
        """
        home = cache_folder("trees") / self.tree_key
        with Lease(home), at_build_path(home) as folder:
            home.mkdir(exist_ok=True)
            (home / READY).write_text(self.compiler.name)
            tree = BuildTree(folder, home)
            note, commit = notes_folder(self.tree_key) / into.name, self.parts[0].source.commit
            commands = "\n".join(self._recipe.commands or [])
            unfinished = home / "unfinished"
            # A build that was killed may have left half a file.
            is_suspect = has_failed or unfinished.exists()
            unfinished.touch()
            try:
                with log_of(self.tree_key).open("w+b", buffering=0) as log:
                    self._build_truly(tree, is_suspect, log)
                inputs = replace(tree.inputs(commit, commands), has_built=True)
                if self._installs:
                    inputs = without_copies(inputs, link_copies(tree))
                collect(tree, [INSTALLED] if self._installs else self._recipe.outputs, into)
            except Unbuildable:
                unfinished.unlink()
                tree.inputs(commit, commands).save(note)
                raise
            unfinished.unlink()
            replace(inputs, without=self._recipe.ignore if left_out(self.parts) else []).save(note)

    @property
    def _recipe(self) -> Recipe:
        assert self.compiler.recipe
        return self.compiler.recipe

    @property
    def _installs(self) -> bool:
        return self._recipe.commands is None

    def _build_truly(self, tree: BuildTree, is_suspect: bool, log: IO[bytes]) -> None:
        """Once more in a clean tree, if the outcome may be owed to an earlier build."""
        if reason := tree.move_to(self.parts, self.tags):
            log.write(os.fsencode(f"In a clean tree, as {reason}.\n"))
        # Commands such as `mkdir build` fail in any used tree.
        has_worked_when_used = tree.home / "incremental"
        try:
            self._build(tree, log)
        except Unbuildable:
            if tree.is_clean or (has_worked_when_used.exists() and not is_suspect):
                raise
            reason = "it failed in a used one"
        else:
            if not tree.is_clean:
                has_worked_when_used.touch()
            if not (overlooked := tree.overlooked()):
                return
            reason = f"the build overlooked {overlooked[0]}"
        log.write(os.fsencode(f"Again in a clean tree, as {reason}.\n"))
        tree.clear()
        tree.move_to(self.parts, self.tags)
        self._build(tree, log)

    def _build(self, tree: BuildTree, log: IO[bytes]) -> None:
        if self._installs:
            # setuptools would go on shipping the modules that an earlier commit left in build/lib.
            for stale in [tree.folder / INSTALLED, *tree.folder.glob("build/lib*")]:
                shutil.rmtree(stale, ignore_errors=True)
        with tree.watched():
            if self._installs:
                self._install(tree.folder, log)
            for command in self._recipe.commands or []:
                self._run(command, tree.folder, log)

    def _run(self, command: str, folder: Path, log: IO[bytes]) -> None:
        env = git_environment()
        for name in ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"):
            env.pop(name, None)
        env |= self.compiler.env_in(folder)
        env["PATH"] = f"{self.python.parent}{os.pathsep}{env.get('PATH', os.defpath)}"
        log.write(f"$ {command}\n".encode())
        line, timeout = (
            command.replace("{checkout}", shlex.quote(str(folder))),
            self._recipe.timeout,
        )
        try:
            code = run_tied_into(["sh", "-c", line], log, log, cwd=folder, env=env, timeout=timeout)
        except subprocess.TimeoutExpired:
            message = f"`{command}` was still running at its `build_timeout` of {timeout:g} s."
            raise Untestable(message, tail_of(log)) from None
        if code:
            is_killed = code < 0 or code in (137, 143)
            failure = Untestable if is_killed else Unbuildable
            raise failure(f"`{command}` exited with {code}.", tail_of(log))

    def _install(self, folder: Path, log: IO[bytes]) -> None:
        flags = [
            "--no-deps",
            "--reinstall",
            "--link-mode=copy",
            "--target",
            str(folder / INSTALLED),
        ]
        log.write(b"Installing the checkout as a package.\n")
        done = uv.uv("pip", "install", "--python", self.python, *flags, folder)
        log.write(done.log.encode())
        if done.code:
            raise Unbuildable("It does not install as a package.", done.log)
