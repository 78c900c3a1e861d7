"""Packages that come from a folder of the checkout. Commits share the wheel of a state."""

import json
import posixpath
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from zoowatch.runners.builds.build_path import empty_build_path
from zoowatch.runners.builds.build_variables import install_variables
from zoowatch.runners.builds.failures import error_for
from zoowatch.runners.builds.git.checkouts import CheckoutPart, check_out, left_out
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.git.submodules import GITLINK, open_repository
from zoowatch.runners.builds.logs import new_log
from zoowatch.runners.builds.packages import uv
from zoowatch.runners.builds.packages.pins import declared_in
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.runners.host.processes import tail_of
from zoowatch.zoo.support.cache import (
    Lease,
    cache_folder,
    is_ready,
    make_once,
    read_note,
    this_command,
    write_whole,
)
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest


@dataclass(frozen=True)
class FolderPackage:
    compiler: Compiler
    name: str
    path: str  # from the top of the checkout
    key: str  # of its state
    edition: str  # names its wheel: the state, and the command that last had that built
    requires: list[str]
    parts: list[CheckoutPart]  # the repository that holds it, and the submodules below it
    inside: str  # its path in that repository
    tags: str

    @property
    def version(self) -> str:
        return f"file:{self.path}#{self.key[:10]}"

    @property
    def tree_key(self) -> str:
        return digest(self.compiler.name, self.path)

    @property
    def is_built(self) -> bool:
        """Whether this machine has its wheel."""
        return is_ready(cache_folder("wheels") / self.edition)

    def anew(self) -> "FolderPackage":
        """Returns it with a wheel that this command builds, and that later commands use too."""
        return replace(self, edition=_new_edition(self.key))

    def built(self, python: str) -> Lease:
        lease = Lease(cache_folder("wheels") / self.edition)
        make_once(lease.folder, lambda into: self._build(python, into), self.version)
        return lease

    def _build(self, python: str, into: Path) -> None:
        with empty_build_path(self.tree_key) as top, new_log(self.tree_key) as log:
            log.write(b"Checking the folder out.\n")
            check_out(top, self.parts, self.tags)
            folder = top / self.inside
            # What lies outside is no part of its state, and so must not reach it.
            _remove_all_around(folder, top)
            flags = ["--wheel", "--python", python, "--out-dir", str(into)]
            if code := uv.uv_into(log, install_variables(self.compiler), "build", *flags, folder):
                message = f"The folder {self.path} does not build as a package."
                raise error_for(code, message, tail_of(log))


def _edition_of(key: str) -> str:
    return read_note(cache_folder("pins") / f"wheel-{key}") or _new_edition(key)


def _new_edition(key: str) -> str:
    edition = f"{key}-{this_command()}"
    write_whole(cache_folder("pins") / f"wheel-{key}", json.dumps(edition))
    return edition


def find_folder(
    compiler: Compiler, top: Repository, parts: list[CheckoutPart], path: str, machine: object
) -> FolderPackage | None:
    """Returns the package at `path` in the commit whose `parts` these are, if it has that folder.

    `machine` is whatever else its wheel depends on.
    """
    around = [part for part in parts if not part.path or _is_within(path, part.path)]
    holder = around[-1]
    repository = top
    if holder.path:
        repository = open_repository(str(holder.source.root.parent))
    commit = holder.source.commit
    holder_path = holder.path or "."
    inside = posixpath.relpath(path, holder_path)
    for file in repository.files(commit, inside.partition("/")[0]):
        if file.mode == GITLINK and _is_within(inside, file.path):
            raise UserError(
                f"`requires` names {path}, which is in a submodule that `submodules` leaves out. "
                "Add that submodule to `submodules`."
            )
    files = repository.files(commit, inside)
    if not files:
        return None
    submodules = []
    for part in parts:
        if part is not holder and _is_within(part.path, path):
            submodules.append(replace(part, path=posixpath.relpath(part.path, holder_path)))
    lacking = [lfs_path for lfs_path in left_out(parts) if _is_within(lfs_path, path)]
    name, requires = declared_in(repository.read(commit, str(Path(inside, "pyproject.toml"))))
    key = digest(files, [part.path for part in submodules], machine, *lacking)
    return FolderPackage(
        compiler=compiler,
        name=name or canonicalize_name(Path(path).name),
        path=path,
        key=key,
        edition=_edition_of(key),
        requires=requires or [],
        parts=[replace(holder, path=""), *submodules],
        inside=inside,
        tags=repository.tags,
    )


def _remove_all_around(folder: Path, top: Path) -> None:
    """Leaves nothing below `top` but `folder`, the way to it, and git's own folders."""
    kept = folder
    while top in kept.parents:
        for other in set(kept.parent.iterdir()) - {kept, kept.parent / ".git"}:
            if other.is_dir() and not other.is_symlink():
                shutil.rmtree(other)
            else:
                other.unlink()
        kept = kept.parent


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
