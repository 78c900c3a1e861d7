"""Running git."""

import os
import subprocess
from pathlib import Path
from typing import IO

from zoowatch.runners.host.processes import run_tied
from zoowatch.zoo.support.errors import Untestable

# Inside a git hook these are set, and would point every command at the hook's repository.
_REDIRECTING = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
)
_SETTINGS = [
    "gc.auto=0",
    "maintenance.auto=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
]
_SETTINGS += ["core.autocrlf=false", "log.showSignature=false"]
# The filter would download, and write to the repository. lfs.py does its work.
_SETTINGS += [f"filter.lfs.{key}" for key in ("process=", "smudge=", "clean=", "required=false")]
_SETTINGS += ["lfs.fetchrecentalways=false"]


class GitError(Untestable):
    pass


def git_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    # Nothing may write to the user's clone: no index refresh, and no fetch of a missing object.
    kept |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    # We write the refs of our own checkouts as files, whatever the user's default is.
    return kept | {"GIT_DEFAULT_REF_FORMAT": "files"}


def _command(folder: Path, arguments: tuple[str | Path, ...]) -> list[str | Path]:
    return ["git", "-C", folder, *(word for each in _SETTINGS for word in ("-c", each)), *arguments]


def git(folder: Path, *arguments: str | Path, feed: str = "", into: IO[bytes] | None = None) -> str:
    """For what ends soon by itself."""
    try:
        done = subprocess.run(
            _command(folder, arguments),
            input=os.fsencode(feed),
            stdout=into or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=git_environment(),
        )
    except FileNotFoundError:
        raise Untestable("git is not installed on this machine. Install it.") from None
    if done.returncode:
        raise GitError(
            f"git {arguments[0]} failed in {folder}.", done.stderr.decode(errors="replace")
        )
    return os.fsdecode(done.stdout or b"").removesuffix("\n")


def try_git(folder: Path, *arguments: str | Path) -> str | None:
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def long_git(folder: Path, *arguments: str | Path) -> str:
    """For what writes and may take long, and so must not outlive us."""
    done = run_tied(_command(folder, arguments), env=git_environment())
    if done.code:
        raise GitError(f"git {arguments[0]} failed in {folder}.", done.log)
    return done.output


def object_format_of(object_id: str) -> str:
    """The flag for a new repository that is to hold it."""
    return f"--object-format=sha{256 if len(object_id) == 64 else 1}"
