"""The user's clone as it is on disk, with work that is not yet committed."""

import ast
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from zoowatch.runners.builds.git.commands import GitError, git, try_git
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.git.submodules import GITLINK
from zoowatch.zoo.support import limits, syntax_trees
from zoowatch.zoo.support.errors import UserError

TOP = PurePosixPath()
# Where a repository keeps the code that is to be imported.
PYTHON_FOLDERS = (PurePosixPath("python"), PurePosixPath("src"), TOP)
_BESIDE_THE_CODE = {"test", "tests", "doc", "docs", "example", "examples", "benchmarks", "build"}
_FOREIGN = {"3rdparty", "third_party", "thirdparty", "vendor", "external", "extern"}


@dataclass(frozen=True)
class WorkingTree:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "WorkingTree":
        try:
            return cls(Path(git(folder, "rev-parse", "--show-toplevel")))
        except GitError as error:
            raise UserError(
                f"{folder} is not in a git clone, and zoowatch tests commits. Go to your "
                f"repository, or make one with `git init`. Git says: {error.log.strip()}"
            ) from error

    @cached_property
    def files(self) -> list[PurePosixPath]:
        """All that git does not ignore, the shallowest first. Submodules are not entered."""
        listed = git(self.top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = {name for name in listed.split("\0") if name.isprintable() and self.has(name)}
        paths = sorted(map(PurePosixPath, names), key=lambda path: (len(path.parts), path))
        return [path for path in paths if "site-packages" not in path.parts]

    @cached_property
    def submodules(self) -> list[PurePosixPath]:
        paths = []
        for entry in git(self.top, "ls-files", "-z", "--stage").split("\0"):
            path = entry.partition("\t")[2]
            if entry.startswith(GITLINK) and path.isprintable():
                paths.append(PurePosixPath(path))
        return paths

    @cached_property
    def own_python(self) -> list[PurePosixPath]:
        """Its Python files, without tests, examples and other people's code."""
        return [file for file in self.files if _is_own_python(file)]

    @property
    def has_commits(self) -> bool:
        return try_git(self.top, "rev-parse", "--verify", "HEAD") is not None

    def ignores(self, path: Path) -> bool:
        return try_git(self.top, "check-ignore", "--", path) is not None

    def has(self, path: str | PurePosixPath) -> bool:
        return (self.top / path).is_file()

    def text(self, path: PurePosixPath) -> str:
        """Return the text of the file `path`, or nothing if it is absent or huge."""
        file = self.top / path
        if not file.is_file() or file.stat().st_size > limits.SOURCE_BYTES:
            return ""
        return file.read_text(encoding="utf-8-sig", errors="replace")

    def parsed(self, path: PurePosixPath) -> ast.Module | None:
        """Parse the file `path`, or return None if it is not valid Python."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return syntax_trees.parse(self.text(path))
        except (SyntaxError, ValueError, RecursionError):
            return None

    def lacking_in(self, revision: str, paths: list[PurePosixPath]) -> list[str]:
        """List the `paths` that the commit `revision` does not have."""
        commit = Repository(str(self.top)).find(revision)
        listed = git(self.top, "ls-tree", "-r", "-z", "--name-only", commit) if commit else ""
        return sorted({*map(str, paths)} - {*listed.split("\0")})

    def uncommitted(self) -> list[str]:
        """List the edited and new files among its Python and its build files."""
        kinds = ["*.py", "*.toml", "*CMakeLists.txt"]
        flags = ["--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=all"]
        entries = git(self.top, "status", *flags, "--", *kinds).split("\0")
        return [entry[3:] for entry in entries if entry and "/site-packages/" not in entry]

    def default_branch(self) -> str | None:
        """Return origin's default branch, or one with a usual name, or else the current one."""
        origins = try_git(self.top, "symbolic-ref", "refs/remotes/origin/HEAD") or ""
        origins = origins.removeprefix("refs/remotes/origin/")
        configured = try_git(self.top, "config", "init.defaultBranch")
        current = try_git(self.top, "branch", "--show-current")
        for name in (origins, configured, "main", "master", "trunk", current):
            if not name:
                continue
            for ref in (f"refs/heads/{name}", f"refs/remotes/origin/{name}"):
                if self._has_ref(ref):
                    # Git would take a tag of that name, which never moves.
                    return ref if self._has_ref(f"refs/tags/{name}") else name
        return current or None

    def _has_ref(self, ref: str) -> bool:
        return bool(try_git(self.top, "show-ref", "--verify", ref))


def is_beside_the_code(folder: PurePosixPath) -> bool:
    """Whether `folder` is hidden, or holds tests, docs or the like."""
    return any(part in _BESIDE_THE_CODE or part.startswith(".") for part in folder.parts)


def _is_own_python(file: PurePosixPath) -> bool:
    if file.suffix != ".py" or file.stem in ("setup", "conftest", "noxfile", "__main__"):
        return False
    if file.stem.startswith("test_") or file.stem.endswith("_test"):
        return False
    return not is_beside_the_code(file.parent) and _FOREIGN.isdisjoint(file.parts)
