"""Runs git, with settings under which it neither writes to the user's clone nor runs its hooks."""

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
    "core.autocrlf=false",
    "log.showSignature=false",
    # The filter would download, and write to the repository. lfs.py does its work.
    "filter.lfs.process=",
    "filter.lfs.smudge=",
    "filter.lfs.clean=",
    "filter.lfs.required=false",
    "lfs.fetchrecentalways=false",
]


class GitError(Untestable):
    pass


def git_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    # Nothing may write to the user's clone: no index refresh, and no fetch of a missing object.
    kept |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    # We write the refs of our own checkouts as files, whatever the user's default is.
    return kept | {"GIT_DEFAULT_REF_FORMAT": "files"}


def _command(folder: Path, arguments: tuple[str | Path, ...]) -> list[str | Path]:
    command: list[str | Path] = ["git", "-C", folder]
    for setting in _SETTINGS:
        command += ["-c", setting]
    return [*command, *arguments]


def git(folder: Path, *arguments: str | Path, feed: str = "", into: IO[bytes] | None = None) -> str:
    """Runs a git command that ends soon by itself, in `folder`, with `feed` as its input.

    What it prints is returned, or else written `into` that stream.
    """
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
    """Runs `git`, and returns None if the command fails."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def long_git(folder: Path, *arguments: str | Path) -> str:
    """Runs a git command that writes and may take long, and so must not outlive this process."""
    done = run_tied(_command(folder, arguments), env=git_environment())
    if done.code:
        raise GitError(f"git {arguments[0]} failed in {folder}.", done.log)
    return done.output


def object_format_of(object_id: str) -> str:
    """Returns the flag of `git init` for a repository that is to hold `object_id`."""
    if len(object_id) == 64:
        return "--object-format=sha256"
    return "--object-format=sha1"
