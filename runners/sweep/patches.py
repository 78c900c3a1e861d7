"""Records what tested commits change, so that an acknowledgement can follow its pull request."""

import heapq
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence

from zoowatch.runners.builds.git.commands import GitError, git
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.git.submodules import open_repository
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.records.patches import Patch
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.patches import patch_ends, put_patches
from zoowatch.zoo.support.hashing import digest

_MOST_LINES = 10_000  # A larger patch keeps a sample, and may not be known again.


def record_patches(
    store: Store, builds: Sequence[ResolvedBuild], since: ResolvedBuild | None = None
) -> None:
    """Store what each commit among `builds` changes against `since`, or else its first parent."""
    commits = [resolved for resolved in builds if resolved.build.kind == "git"]
    if not commits:
        return
    stored = patch_ends(store)
    patches = []
    for resolved in commits:
        build = resolved.build
        old = since.build.commit if since else next(iter(build.parents), None)
        ends = f"{build.compiler}@git:{old}", build.label
        if old in (None, build.commit) or ends in stored:
            continue
        assert old and build.commit and resolved.compiler.recipe
        repository = open_repository(resolved.compiler.recipe.repo)
        try:
            lines, authorship = read_patch(repository, old, build.commit)
        except GitError:  # A partial clone lacks the files. Then nothing is proved the same.
            continue
        patches.append(Patch(*ends, lines, authorship))
    put_patches(store, patches)


def read_patch(repository: Repository, old: str, new: str) -> tuple[list[int], str | None]:
    """Return the `lines` and the `authorship` of the patch from the commit `old` to `new`."""
    with tempfile.TemporaryFile() as diff:
        flags = ["-r", "--unified=0", "--no-renames", "--full-index", "--ignore-submodules=none"]
        git(repository.folder, "diff-tree", *flags, old, new, "--", into=diff)
        diff.seek(0)
        lines = sorted(set(heapq.nsmallest(_MOST_LINES, map(zlib.crc32, _edits(diff)))))
    if repository.parents(new) != [old]:
        return lines, None
    about = git(repository.folder, "log", "-1", "--format=%ae %at %s", new, "--")
    return lines, digest(about)


def _edits(diff: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each added or removed line of `diff` with its file, and without its position."""
    file = blobs = b""
    is_in_hunks = False
    for line in diff:
        if line.startswith(b"diff --git "):
            file, is_in_hunks = line, False
        elif line.startswith(b"index "):
            blobs = line
        elif line.startswith(b"Binary files "):
            yield file + blobs
        elif line.startswith(b"@@"):
            is_in_hunks = True
        elif is_in_hunks and line.startswith((b"+", b"-")):
            yield file + line
