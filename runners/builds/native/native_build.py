"""Makes one native build from nothing, with the user's commands or by installing the checkout.

No tree is kept for incremental builds. Reported commits need clean ones, so it could only steer,
and a compiler cache saves nearly as much.
"""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from zoowatch.runners.builds.build_path import empty_build_path
from zoowatch.runners.builds.build_variables import install_variables, variables_for
from zoowatch.runners.builds.compiler_cache import installed_cache
from zoowatch.runners.builds.failures import error_for
from zoowatch.runners.builds.git.checkouts import CheckoutPart
from zoowatch.runners.builds.logs import new_log
from zoowatch.runners.builds.native.inputs import BuildInputs
from zoowatch.runners.builds.native.outputs import INSTALLED, collect
from zoowatch.runners.builds.native.watched_tree import WatchedTree
from zoowatch.runners.builds.packages import uv
from zoowatch.runners.compilers.compiler import Compiler, Recipe
from zoowatch.runners.host.processes import run_tied_into, tail_of
from zoowatch.zoo.support.errors import Untestable


@dataclass(frozen=True)
class NativeBuild:
    compiler: Compiler
    tree_key: str
    parts: list[CheckoutPart]
    tags: str
    python: Path
    inputs_note: Path

    def make(self, into: Path) -> None:
        """Copies the build's outputs `into` a folder. Notes what it opened, even if it fails."""
        with empty_build_path(self.tree_key) as folder, new_log(self.tree_key) as log:
            log.write(b"Checking the commit out.\n")
            tree = WatchedTree(folder, self.parts, self.tags)
            try:
                with tree.watched():
                    self._build(folder, log)
            finally:
                commit = self.parts[0].source.commit
                BuildInputs(commit, tree.opened(), bool(installed_cache())).save(self.inputs_note)
            patterns = [INSTALLED] if self._recipe.commands is None else self._recipe.outputs
            collect(tree, patterns, into)

    @property
    def _recipe(self) -> Recipe:
        assert self.compiler.recipe
        return self.compiler.recipe

    def _build(self, folder: Path, log: IO[bytes]) -> None:
        if self._recipe.commands is None:
            self._install(folder, log)
            return
        env = variables_for(self.compiler, folder)
        env["PATH"] = f"{self.python.parent}{os.pathsep}{env['PATH']}"
        log.write(b"Of your variables, it has the toolchain's, and those that the config names.\n")
        for command in self._recipe.commands:
            self._run(command, folder, env, log)

    def _run(self, command: str, folder: Path, env: dict[str, str], log: IO[bytes]) -> None:
        log.write(f"$ {command}\n".encode())
        line = command.replace("{checkout}", shlex.quote(str(folder)))
        timeout = self._recipe.timeout
        try:
            code = run_tied_into(["sh", "-c", line], log, log, cwd=folder, env=env, timeout=timeout)
        except subprocess.TimeoutExpired:
            message = f"`{command}` was still running at its `build_timeout` of {timeout:g} s."
            raise Untestable(message, tail_of(log)) from None
        if code:
            raise error_for(code, f"`{command}` exited with {code}.", tail_of(log))

    def _install(self, folder: Path, log: IO[bytes]) -> None:
        log.write(b"Installing the checkout as a package.\n")
        target = ["--python", str(self.python), "--target", str(folder / INSTALLED)]
        flags = ["--no-deps", "--reinstall", "--link-mode=copy"]
        variables = install_variables(self.compiler)
        if code := uv.uv_into(log, variables, "pip", "install", *target, *flags, folder):
            raise error_for(code, "It does not install as a package.", tail_of(log))
