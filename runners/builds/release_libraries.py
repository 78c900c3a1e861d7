"""A release's native libraries, as the outputs of a build that nobody has to make.

They are laid over a commit's checkout as any build's outputs are. So the commit's Python is tested,
and its native code is not. One case cannot be seen: a commit that edits only Python may rely on a
native fix that is newer than the release, and then fails as if it were a regression.
"""

import posixpath
from collections import defaultdict
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path

from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.packages import uv
from zoowatch.runners.builds.packages.releases import ChosenRelease
from zoowatch.runners.builds.sources import link_or_copy
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.zoo.support.cache import Lease, cache_folder, make_once
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest

# Unless `native` says what a build reads, it may read anything but these and the tested Python.
_NOT_BUILT = ("docs", "doc", "tests", "test", "examples", ".*", "*.md", "*.rst")
_FOLDER_DEPTH = 2  # to which native edits are named


class ReleaseLibraries:
    def __init__(self, compiler: Compiler, release: ChosenRelease, repository: Repository) -> None:
        assert compiler.recipe
        self.name = f"{compiler.package} {release.version}"
        self.pins = release.pins
        self._compiler = compiler
        self._recipe = compiler.recipe
        self._repository = repository
        self._leases: list[Lease] = []

    def root_of(self, commit: str) -> str:
        """Returns the folder of `commit` from which Python is to import the compiler."""
        module = self._compiler.adapter.manifest.module
        root = python_root(self._repository, commit, module)
        if root is None:
            raise UserError(
                f"`libraries` runs a commit's own package, and {commit[:10]} has no {module}/"
                "__init__.py at its top, in python/ or in src/. For passes beside a release, "
                "name that release in `requires` instead."
            )
        return root

    def read_by_jobs(self, commit: str) -> list[str]:
        """Lists the folders of `commit` that the compiler can depend on.

        A release works without a checkout, so those are only what Python imports from, and what
        `env` names.
        """
        folders = {self.root_of(commit) or "."}
        for value in self._compiler.env.values():
            for entry in value.split(":"):
                if "{checkout}" in entry:
                    folders.add(posixpath.normpath("." + entry.partition("{checkout}")[2]))
        return sorted(folder for folder in folders if not folder.startswith(".."))

    def outputs(self, commit: str) -> FileSet:
        """Returns the release's files that a build would have added to `commit`."""
        root = self.root_of(commit)
        tracked = {file.path for file in self._repository.files(commit, root or ".")}
        return self._outputs(root, frozenset(self._never_tracked(root) - tracked))

    @cache  # noqa: B019 - This lives as long as the command.
    def _never_tracked(self, root: str) -> set[str]:
        """A file that some commit has is a source, and must stay away from one that deletes it."""
        if self._repository.is_shallow:
            raise UserError(
                "`libraries` needs the whole history, to tell a release's built files from sources "
                "that were deleted. The clone is shallow: run `git fetch --unshallow`."
            )
        paths = {posixpath.join(root, name) for name in self._released}
        return paths - self._repository.ever_added(root or ".")

    @cache  # noqa: B019
    def _outputs(self, root: str, paths: frozenset[str]) -> FileSet:
        def fill(folder: Path) -> None:
            for path in paths:
                link_or_copy(self._released[posixpath.relpath(path, root or ".")], folder / path)

        name = digest(self.pins, sorted(paths))
        folder = cache_folder("natives") / name
        self._leases.append(Lease(folder))
        make_once(folder, fill, f"the libraries of {self.name}")
        return FileSet(name, folder, cache_name="natives")

    @cached_property
    def _released(self) -> dict[str, Path]:
        """The files that the release installs for Python, by their path from its site-packages."""
        lease = uv.environment_with(self.pins, uv.find_python(self._compiler.python))
        self._leases.append(lease)
        folders = [str(folder) for folder in lease.folder.glob("lib/python*/site-packages")]
        files = {}
        for package in metadata.distributions(name=self._compiler.package, path=folders):
            for file in package.files or ():
                is_metadata = file.parts[0] == ".." or file.parts[0].endswith(".dist-info")
                if not is_metadata and file.suffix != ".pyc":
                    files[str(file)] = Path(file.locate())
        return files

    @cache  # noqa: B019
    def native_code(self, commit: str) -> dict[str, str]:
        """Returns a hash of each folder of `commit` that only a build would test."""
        pathspecs = list(self._recipe.native)
        if not pathspecs:
            pathspecs = [f":!{path}" for path in [*_NOT_BUILT, *self._recipe.ignore]]
            # At the top, Python beside the package may be part of the build.
            tested = self.root_of(commit) or self._compiler.adapter.manifest.module
            pathspecs += [f":!{tested}/*.py", f":!{tested}/*.pyi"]
        by_folder = defaultdict(list)
        for file in self._repository.files(commit, *pathspecs):
            by_folder["/".join(file.path.split("/")[:_FOLDER_DEPTH])].append(file)
        return {folder: digest(files)[:12] for folder, files in by_folder.items()}

    def commits_with_native_edits(self, old: str, new: str) -> list[str]:
        """Lists the commits on the way from `old` to `new` that edit native code."""
        edits = []
        for commit in self._repository.path(old, new)[1:]:
            parent = self._repository.parents(commit)[0]
            if self.native_code(commit) != self.native_code(parent):
                edits.append(commit)
        return edits


@cache
def python_root(repository: Repository, commit: str, module: str) -> str | None:
    """Returns the folder of `commit` that holds the package `module`, if any. The top is ""."""
    # Only near the top: a package of passes may well have a subpackage of that name.
    roots = {posixpath.join(root, module, "__init__.py"): root for root in ("", "python", "src")}
    for file in repository.files(commit, *roots):
        return roots[file.path]
    return None
