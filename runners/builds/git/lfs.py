"""Files in Git LFS: finding a commit's pointers, and putting the content in their place.

The content is copied from an LFS store, without git's filter. So a checkout is the same whatever
the user's git config says, and only a download needs git-lfs.
"""

import hashlib
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from zoowatch.runners.builds.git.commands import GitError, git, try_git
from zoowatch.runners.builds.git.mirror import without_password
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import count

_POINTER_SIZES = range(100, 1024)
_POINTER = re.compile(
    rb"\s*version \S+(?:git-lfs|hawser|git-media)\S+\s+(?P<extensions>(?:ext-.*\s+)*)"
    rb"oid sha256:(?P<oid>[0-9a-f]{64})\s+size (?P<size>\d+)\s*"
)


class Pointer(NamedTuple):
    blob: str
    oid: str
    size: int
    has_extensions: bool


@dataclass(frozen=True)
class LfsFile:
    path: str  # in its own repository
    oid: str  # the SHA-256 of its content
    is_executable: bool
    stored: Path | None  # on the driver. None: it is in `ignore`, and checkouts do not have it.


# By blob id. Commits share nearly all of their files, so a long range reads each once.
_pointers: dict[str, Pointer | None] = {}


def lfs_files(
    repository: Repository, commit: str, at: str, ignore: list[str]
) -> tuple[LfsFile, ...]:
    """Returns the files in LFS of a `commit` that is checked out `at` that path.

    A mirror fetches the content that it lacks, except for the paths in `ignore`.
    """
    plain_files = [file for file in repository.files(commit) if file.mode.startswith("100")]
    _read_pointers(repository, {file.id for file in plain_files} - _pointers.keys())
    in_lfs, wanted = [], {}
    for file in plain_files:
        if pointer := _pointers.get(file.id):
            in_lfs.append((file, pointer))
            if not _is_ignored(PurePosixPath(at, file.path), ignore):
                wanted[file.path] = pointer
    stored = _contents(repository, commit, at, wanted) if wanted else {}
    return tuple(
        LfsFile(file.path, pointer.oid, file.mode == "100755", stored.get(file.path))
        for file, pointer in in_lfs
    )


def put_content(file: LfsFile, content: Path | None, target: Path) -> None:
    """Replaces the pointer at `target` by a copy of `content`, or by nothing."""
    target.unlink()
    if content is None:
        return
    if content.is_file():
        shutil.copyfile(content, target)  # Not a link, through which a build could write.
        target.chmod(0o755 if file.is_executable else 0o644)
    if not _holds(target, file):
        target.unlink(missing_ok=True)
        copies = " and ".join(dict.fromkeys(map(str, [file.stored, content])))
        raise Untestable(
            f"The Git LFS content of {file.path} is damaged or gone. Delete {copies}, and run "
            "the command again."
        )


def _holds(target: Path, file: LfsFile) -> bool:
    if not target.is_file():
        return False
    with target.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == file.oid


def _read_pointers(repository: Repository, blobs: set[str]) -> None:
    """Notes in `_pointers` which of `blobs` are LFS pointers.

    It goes by content, as `git lfs pull` does: attributes may be the user's own, or be forgotten.
    """
    if not blobs:
        return
    pointers: dict[str, Pointer | None] = dict.fromkeys(blobs)
    sizes = repository.blob_sizes(blobs)
    small = [blob for blob in blobs if sizes[blob] in _POINTER_SIZES]
    with tempfile.TemporaryFile() as stream:
        feed = "".join(f"{blob}\n" for blob in small)
        git(repository.folder, "cat-file", "--batch", feed=feed, into=stream)
        stream.seek(0)
        for blob in small:
            stream.readline()
            if match := _POINTER.fullmatch(stream.read(sizes[blob] + 1)):
                pointers[blob] = Pointer(
                    blob=blob,
                    oid=match["oid"].decode(),
                    size=int(match["size"]),
                    has_extensions=bool(match["extensions"]),
                )
    _pointers.update(pointers)


def _is_ignored(path: PurePosixPath, ignore: list[str]) -> bool:
    """Matches `path` against `ignore` as git matches pathspecs, but inside submodules too."""
    return any(path.is_relative_to(spec) or fnmatchcase(str(path), spec) for spec in ignore)


def _contents(
    repository: Repository, commit: str, at: str, wanted: dict[str, Pointer]
) -> dict[str, Path]:
    """Returns where the content of each `wanted` path is stored, or raises Untestable."""

    def refusal(paths: list[str], reason: str, log: str = "") -> Untestable:
        subject = str(PurePosixPath(at, paths[0]))
        if len(paths) > 1:
            subject += f" (and {count(len(paths) - 1, 'other file')})"
        return Untestable(
            f"{subject} is in Git LFS, and {reason} "
            "If no build or job reads it, name it or its folder in `ignore`.",
            log,
        )

    extended = [path for path, pointer in wanted.items() if pointer.has_extensions]
    if extended:
        raise refusal(extended, "needs an LFS extension, which zoowatch does not run.")
    stores = _stores(repository)
    stored = _stored(wanted, stores)
    lacking = [path for path in wanted if path not in stored]
    if not lacking:
        return stored
    if repository.mirror is None:
        fetch = shlex.join(["git", "-C", repository.location, "lfs", "fetch", "--all"])
        raise refusal(lacking, f"the clone lacks its content at {commit[:10]}. Run `{fetch}`.")
    if try_git(repository.folder, "lfs", "version") is None:
        raise refusal(lacking, "git-lfs is not installed on this machine. Install it.")

    log = ""
    try:
        repository.mirror.fetch_lfs({wanted[path].blob for path in lacking})
    except GitError as error:
        log = without_password(error.log)
    stored = _stored(wanted, stores)
    lacking = [path for path in wanted if path not in stored]
    if lacking:
        url = without_password(repository.location)
        reason = f"its content at {commit[:10]} could not be fetched from {url}."
        raise refusal(lacking, f"{reason} Check your access, and that it was pushed.", log)
    return stored


def _stores(repository: Repository) -> list[Path]:
    """Returns the LFS store of `repository`, then those of the ones that lend it objects."""
    storage = try_git(repository.folder, "config", "--type=path", "lfs.storage") or "lfs"
    stores = [repository.objects.parent / storage]
    alternates = repository.objects / "info/alternates"
    if alternates.exists():
        for lender in alternates.read_text().splitlines():
            stores.append(repository.objects / lender / "../lfs")
    return stores


def _stored(wanted: dict[str, Pointer], stores: list[Path]) -> dict[str, Path]:
    """Finds the content of those `wanted` paths that any of the `stores` has."""
    contents = {}
    for path, pointer in wanted.items():
        oid = pointer.oid
        for store in stores:
            file = store / "objects" / oid[:2] / oid[2:4] / oid
            if file.is_file() and file.stat().st_size == pointer.size:
                contents[path] = file.resolve()
                break
    return contents
