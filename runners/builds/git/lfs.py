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
from zoowatch.runners.builds.git.repository import Repository, without_password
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
    """Those of a commit that is checked out `at` that path. A mirror fetches what it lacks."""
    files = [each for each in repository.files(commit) if each[0].startswith("100")]
    _read_pointers(repository, {blob for _, blob, _ in files} - _pointers.keys())
    pointers = {path: pointer for _, blob, path in files if (pointer := _pointers.get(blob))}
    wanted = {
        path: pointer
        for path, pointer in pointers.items()
        if not _is_ignored(PurePosixPath(at, path), ignore)
    }
    stored = _contents(repository, commit, at, wanted) if wanted else {}
    return tuple(
        LfsFile(path, pointers[path].oid, mode == "100755", stored.get(path))
        for mode, _, path in files
        if path in pointers
    )


def put_content(file: LfsFile, content: Path | None, target: Path) -> None:
    """Make `target` a copy of `content`, or absent. If it is one already, it is not touched."""
    if content and _holds(target, file):
        return
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    target.unlink(missing_ok=True)
    if content is None:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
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
    if target.is_symlink() or not target.is_file():
        return False
    if bool(target.stat().st_mode & 0o100) != file.is_executable:
        return False
    with target.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == file.oid


def _read_pointers(repository: Repository, blobs: set[str]) -> None:
    """By content, as `git lfs pull` does: attributes may be the user's own, or be forgotten."""
    if not blobs:
        return
    found: dict[str, Pointer | None] = dict.fromkeys(blobs)
    sizes = repository.blob_sizes(blobs)
    small = [blob for blob in blobs if sizes[blob] in _POINTER_SIZES]
    with tempfile.TemporaryFile() as stream:
        feed = "".join(f"{blob}\n" for blob in small)
        git(repository.folder, "cat-file", "--batch", feed=feed, into=stream)
        stream.seek(0)
        for blob in small:
            stream.readline()
            if match := _POINTER.fullmatch(stream.read(sizes[blob] + 1)):
                oid, size = match["oid"].decode(), int(match["size"])
                found[blob] = Pointer(blob, oid, size, bool(match["extensions"]))
    _pointers.update(found)


def _is_ignored(path: PurePosixPath, ignore: list[str]) -> bool:
    """As git matches pathspecs, but into submodules too."""
    return any(path.is_relative_to(each) or fnmatchcase(str(path), each) for each in ignore)


def _contents(
    repository: Repository, commit: str, at: str, wanted: dict[str, Pointer]
) -> dict[str, Path]:
    def refusal(paths: list[str], reason: str, log: str = "") -> Untestable:
        more = f" (and {count(len(paths) - 1, 'other file')})" if paths[1:] else ""
        return Untestable(
            f"{PurePosixPath(at, paths[0])}{more} is in Git LFS, and {reason} "
            "If no build or job reads it, name it or its folder in `ignore`.",
            log,
        )

    if extended := [path for path, pointer in wanted.items() if pointer.has_extensions]:
        raise refusal(extended, "needs an LFS extension, which zoowatch does not run.")
    stores, log = _stores(repository), ""
    found = _stored(wanted, stores)
    lacking = [path for path in wanted if path not in found]
    if lacking and repository.is_local:
        fetch = shlex.join(["git", "-C", repository.location, "lfs", "fetch", "--all"])
        raise refusal(lacking, f"the clone lacks its content at {commit[:10]}. Run `{fetch}`.")
    if lacking:
        if try_git(repository.folder, "lfs", "version") is None:
            raise refusal(lacking, "git-lfs is not installed on this machine. Install it.")
        try:
            repository.fetch_lfs({wanted[path].blob for path in lacking})
        except GitError as error:
            log = without_password(error.log)
        found = _stored(wanted, stores)
    if lacking := [path for path in wanted if path not in found]:
        url = without_password(repository.location)
        reason = f"its content at {commit[:10]} could not be fetched from {url}."
        raise refusal(lacking, f"{reason} Check your access, and that it was pushed.", log)
    return found


def _stores(repository: Repository) -> list[Path]:
    """Its own, then those of the repositories that it borrows objects from."""
    own = try_git(repository.folder, "config", "--type=path", "lfs.storage") or "lfs"
    alternates = repository.objects / "info/alternates"
    lenders = alternates.read_text().splitlines() if alternates.exists() else []
    return [
        repository.objects.parent / own,
        *(repository.objects / lender / "../lfs" for lender in lenders),
    ]


def _stored(wanted: dict[str, Pointer], stores: list[Path]) -> dict[str, Path]:
    found = {}
    for path, (_, oid, size, _) in wanted.items():
        for store in stores:
            file = store / "objects" / oid[:2] / oid[2:4] / oid
            if file.is_file() and file.stat().st_size == size:
                found[path] = file.resolve()
                break
    return found
