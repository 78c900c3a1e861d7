"""Where a build lives, and how any node makes it exist. All here is plain data that travels."""

import os
import shutil
from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from zoowatch.runners.builds.build_path import TREE, linked_build_path
from zoowatch.runners.builds.git.checkouts import CheckoutPart, check_out
from zoowatch.runners.builds.native.inputs import BuildInputs
from zoowatch.runners.builds.native.native_build import NativeBuild
from zoowatch.runners.builds.native.outputs import INSTALLED, place_of
from zoowatch.runners.builds.native.shared_builds import notes_folder
from zoowatch.runners.builds.packages import uv
from zoowatch.runners.builds.packages.folder_packages import FolderPackage
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.zoo.support.cache import MARKERS, Lease, cache_folder, is_ready, make_once
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest

_OUTPUTS_LIST = ".zoowatch-outputs"


@dataclass(frozen=True)
class Interpreter:
    python: str
    env: dict[str, str]
    # Where the compiler's package and its libraries must lie. Empty: anywhere.
    homes: list[Path] = field(default_factory=list)
    library_homes: list[Path] = field(default_factory=list)
    leases: list[Lease] = field(default_factory=list)  # keep the cache from pruning it
    checkout: Path | None = None  # a commit's


@dataclass(frozen=True)
class BuildSource:
    """A compiler that is already installed. The subclasses install or build theirs."""

    compiler: Compiler

    @property
    def file_sets(self) -> list[FileSet]:
        return []

    @property
    def beneath(self) -> Hashable:
        """All that a commit's jobs run on, other than the checkout's own files."""
        return None

    def in_use(self) -> AbstractContextManager[None]:
        """Returns the context in which a probe may run the build's code."""
        return nullcontext()

    def realize(self) -> Interpreter:
        """Makes the build exist on this machine, and returns how to run it."""
        return Interpreter(uv.find_python(self.compiler.python), self.compiler.env_in(None))


@dataclass(frozen=True)
class ReleaseSource(BuildSource):
    pins: list[str]
    folders: list[FolderPackage] = field(default_factory=list, kw_only=True)

    @property
    def is_installed(self) -> bool:
        python = uv.find_python(self.compiler.python)
        return is_ready(uv.environment_folder(self.pins, python, self.folders))

    def realize(self) -> Interpreter:
        lease = uv.environment_with(self.pins, uv.find_python(self.compiler.python), self.folders)
        return Interpreter(
            python=str(lease.folder / "bin/python"),
            env=self.compiler.env_in(None),
            homes=[lease.folder],
            library_homes=[lease.folder],
            leases=[lease],
        )


@dataclass(frozen=True)
class CommitSource(ReleaseSource):
    """A checkout of the commit, with the outputs of its native build laid over it."""

    label: str
    content: str  # a digest of its files
    tree_key: str  # of the tree in which it is built
    parts: list[CheckoutPart]
    tags: str
    outputs: FileSet | None  # None: there is nothing to build
    holds_compiler: bool  # as opposed to passes for a compiler that is installed beside them
    # If `outputs` are a release's libraries: the folder from which the compiler is imported.
    python_root: str | None = None

    @property
    def sources(self) -> list[FileSet]:
        parts = list(self.parts)
        for package in self.folders:
            parts += package.parts
        return list(dict.fromkeys(part.source for part in parts))

    @property
    def file_sets(self) -> list[FileSet]:
        if self.outputs:
            return [*self.sources, self.outputs]
        return self.sources

    @property
    def outputs_name(self) -> str | None:
        return self.outputs.name if self.outputs else None

    @property
    def beneath(self) -> Hashable:
        return self.outputs_name, *self.pins, *[package.edition for package in self.folders]

    def in_use(self) -> AbstractContextManager[None]:
        if self.outputs and self.python_root is None:
            return linked_build_path(self.tree_key)
        return nullcontext()

    @property
    def inputs_note(self) -> Path:
        assert self.outputs and self.compiler.recipe
        return notes_folder(self.tree_key, self.compiler.recipe) / self.outputs.name

    def build(self) -> None:
        """Makes the native outputs on this machine, unless they are here."""
        assert self.outputs
        if is_ready(self.outputs.folder()):
            return
        # Later commands find a build by its note, even one that fails among its packages.
        BuildInputs(self.parts[0].source.commit).save(self.inputs_note)
        environment = super().realize()
        python = Path(environment.python)
        native = NativeBuild(
            self.compiler, self.tree_key, self.parts, self.tags, python, self.inputs_note
        )
        make_once(self.outputs.folder(), native.make, self.label)

    @property
    def checkout(self) -> Path:
        """Where `realize` puts its files on this machine."""
        key = digest(self.content, self.outputs_name, _OUTPUTS_LIST)
        return cache_folder("checkouts") / key / TREE

    def realize(self) -> Interpreter:
        base = super().realize()
        checkout = self.checkout
        lease = Lease(checkout.parent)
        make_once(lease.folder, self._fill, self.label)
        env = self.compiler.env_in(checkout)
        homes = [lease.folder, *base.homes, *_absolute_paths_in(env)]
        names = (lease.folder / _OUTPUTS_LIST).read_text().splitlines()
        outputs = [place_of(Path(name), checkout) for name in names]
        if self.python_root is not None:
            _prepend(env, "PYTHONPATH", [checkout / self.python_root])
        elif (checkout / INSTALLED).exists():
            _prepend(env, "PYTHONPATH", [checkout / INSTALLED])
        # Libraries need each other by the path of their build, which another node may not have.
        library_folders = {file.parent for file in outputs if ".so" in file.name}
        _prepend(env, "LD_LIBRARY_PATH", sorted(library_folders))
        linked_libraries = [path for path in checkout.rglob("*lib*") if path.is_symlink()]
        return Interpreter(
            python=base.python,
            env=env,
            homes=[lease.folder] if self.holds_compiler else homes,
            library_homes=homes + linked_libraries + outputs,
            leases=[*base.leases, lease],
            checkout=checkout,
        )

    def _fill(self, folder: Path) -> None:
        """Checks the commit out below `folder`, lays its outputs over that, and lists them."""
        checkout = folder / TREE
        check_out(checkout, self.parts, self.tags)
        names = []
        if self.outputs:
            with Lease(self.outputs.folder()) as outputs:
                if not is_ready(outputs.folder):
                    raise Untestable("Its native build was pruned just now. Run the command again.")
                for file in outputs.folder.rglob("*"):
                    if file.name not in MARKERS and (file.is_symlink() or file.is_file()):
                        name = file.relative_to(outputs.folder)
                        link_or_copy(file, place_of(name, checkout))
                        names.append(name)
        (folder / _OUTPUTS_LIST).write_text("".join(f"{name}\n" for name in names))


def _absolute_paths_in(env: dict[str, str]) -> list[Path]:
    paths = []
    for value in env.values():
        paths += [Path(part) for part in value.split(":") if part.startswith("/")]
    return paths


def _prepend(env: dict[str, str], name: str, folders: list[Path]) -> None:
    if not folders:
        return
    entries = [str(folder) for folder in folders]
    if env.get(name):
        entries.append(env[name])
    env[name] = os.pathsep.join(entries)


def link_or_copy(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    try:
        os.link(file, copy, follow_symlinks=False)
    except OSError:
        shutil.copy2(file, copy, follow_symlinks=False)
