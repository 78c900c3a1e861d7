"""Checkouts of our own. They borrow objects from a repository, and never write to it."""

import posixpath
import shutil
from dataclasses import dataclass
from pathlib import Path

from zoowatch.runners.builds.git.commands import GitError, git, long_git, object_format_of
from zoowatch.runners.builds.git.lfs import LfsFile, put_content
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.zoo.support.hashing import digest


@dataclass(frozen=True)
class CommitFiles(FileSet):
    """One commit's files without its history. Its folder is a git object directory."""

    commit: str = ""
    lfs_files: tuple[LfsFile, ...] = ()

    def members(self, scratch: Path) -> dict[str, Path]:
        borrow(scratch, self.root, self.commit, shallow=True)
        objects = git(
            scratch, "rev-list", "--objects", "--no-object-names", "--no-walk", self.commit
        )
        git(scratch, "pack-objects", "--quiet", "--window=0", scratch / "pack", feed=objects + "\n")
        packs = {f"pack/{file.name}": file for file in scratch.glob("pack-*")}
        contents = {f"lfs/{file.oid}": file.stored for file in self.lfs_files if file.stored}
        return packs | contents

    def content_of(self, file: LfsFile) -> Path | None:
        """Returns where the content of `file` is on this machine, or None if it is left out."""
        if file.stored and self.is_copied:
            return self.folder() / "lfs" / file.oid
        return file.stored


@dataclass(frozen=True)
class CheckoutPart:
    """A repository's commit, and where it goes in a checkout."""

    path: str
    source: CommitFiles

    @classmethod
    def of(
        cls, path: str, objects: Path, commit: str, lfs_files: tuple[LfsFile, ...]
    ) -> "CheckoutPart":
        sent = [file.path for file in lfs_files if file.stored]
        name = f"source-{commit}"
        if sent:
            name += f"-{digest(sent)}"
        return cls(path, CommitFiles(name, objects, commit=commit, lfs_files=lfs_files))


def left_out(parts: list[CheckoutPart]) -> list[str]:
    """Lists the files in Git LFS that a checkout of `parts` lacks, as they are in `ignore`."""
    paths = []
    for part in parts:
        for file in part.source.lfs_files:
            if not file.stored:
                paths.append(posixpath.join(part.path, file.path))
    return paths


def borrow(folder: Path, objects: Path, commit: str, shallow: bool) -> None:
    """Makes `folder` a repository that reads from `objects`. If `shallow`, it ends at `commit`."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--template=", object_format_of(commit))
    (folder / ".git/objects/info/alternates").write_text(f"{objects}\n")
    cut = folder / ".git/shallow"
    if shallow:
        cut.write_text(f"{commit}\n")
    elif (objects.parent / "shallow").exists():
        shutil.copyfile(objects.parent / "shallow", cut)


def check_out(folder: Path, parts: list[CheckoutPart], tags: str = "") -> None:
    """Checks `parts` out into the empty `folder`, with the repository's `tags`."""
    for part in parts:
        place, source = folder / part.path, part.source
        borrow(place, source.folder(), source.commit, shallow=source.is_copied)
        # Builds often take their version from `git describe`.
        if tags and not part.path and not source.is_copied:
            (place / ".git/packed-refs").write_text(f"{tags}\n")
        (place / ".git/HEAD").write_text(f"{source.commit}\n")
        _write_files(place, source)


def _write_files(place: Path, source: CommitFiles) -> None:
    """Writes the files of `source` into the checkout at `place`."""
    try:
        long_git(place, "read-tree", "--reset", "-u", "--no-recurse-submodules", source.commit)
    except GitError as error:
        raise GitError(
            f"Could not check out {source.commit[:10]}. A partial clone lacks the files: "
            "name a full clone, or a URL, as `repo`.",
            error.log,
        ) from error
    if source.lfs_files:  # Else git would call each one edited, as it is not its pointer.
        paths = "".join(f"{file.path}\0" for file in source.lfs_files)
        git(place, "update-index", "--skip-worktree", "-z", "--stdin", feed=paths)
    for file in source.lfs_files:
        put_content(file, source.content_of(file), place / file.path)
