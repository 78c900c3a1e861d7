"""Downloads files from huggingface.co into the cache, pinned to a commit.

A branch or a tag keeps the commit that it had when it was first asked for. A model that moved with
its branch would pass for a change in the compiler.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import FileLock

from zoowatch.zoo.support.cache import Lease, cache_entry, cache_folder, write_whole
from zoowatch.zoo.support.hashing import digest

_WORTH_A_WORD = 10**7  # bytes


class Snapshot(NamedTuple):
    """A repository at one commit."""

    repo: str
    commit: str

    def folder(self, ending: str = "") -> Path:
        folder = cache_entry("hub", *self.repo.split("/"), self.commit + ending)
        folder.mkdir(exist_ok=True)
        return folder

    def fetch(self, names: Sequence[str], folder: Path, say: Callable[[str], None]) -> None:
        """Put the files `names` into `folder`, and `say` beforehand if that is a large download."""
        missing = [name for name in names if not (folder / name).exists()]
        if not missing:
            return
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

        remote = []
        for name in missing:
            path = folder / name
            # With `local_dir`, an offline client does not look into its own cache.
            if cached := _in_their_cache(self.repo, name, self.commit):
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(cached, path.with_name(f".{os.getpid()}.tmp")).replace(path)
            else:
                remote.append(name)
        size = 0
        for name in remote:
            url = hf_hub_url(self.repo, name, revision=self.commit)
            size += get_hf_file_metadata(url).size or 0
        if size >= _WORTH_A_WORD:
            say(f"Downloading {size / 1e6:,.0f} MB of hf:{self.repo}; it will be cached.")
        for name in remote:
            hf_hub_download(self.repo, name, revision=self.commit, local_dir=folder)


def snapshot_with(repo: str, file: str, revision: str) -> Snapshot:
    """Return `repo` at the commit that `revision` is pinned to for its `file`."""
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return Snapshot(repo, revision)
    commit = _remembered(repo, digest(file, revision), lambda: _commit_of(repo, file, revision))
    return Snapshot(repo, commit)


def listed_snapshot(repo: str, revision: str) -> tuple[Snapshot, list[str]]:
    """Return `repo` at the commit that `revision` is pinned to, and the names of its files."""
    note = _remembered(repo, digest(revision), lambda: json.dumps(_listing(repo, revision)))
    commit, names = json.loads(note)
    return Snapshot(repo, commit), names


def _remembered(repo: str, key: str, ask: Callable[[], str]) -> str:
    note = cache_folder("hub", *repo.split("/")) / f"{key}.pin"
    with Lease(note), FileLock(f"{note}.lock"):
        if not note.exists():
            write_whole(note, ask())
    return note.read_text()


def _commit_of(repo: str, file: str, revision: str) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, is_offline_mode

    if is_offline_mode():
        cached = _in_their_cache(repo, file, revision)
        if cached:  # It lies at COMMIT/FILE there.
            return cached.parents[len(PurePosixPath(file).parts) - 1].name
    return _checked(get_hf_file_metadata(hf_hub_url(repo, file, revision=revision)).commit_hash)


def _listing(repo: str, revision: str) -> tuple[str, list[str]]:
    from huggingface_hub import is_offline_mode, model_info, snapshot_download

    if is_offline_mode():
        folder = Path(snapshot_download(repo, revision=revision, local_files_only=True))
        files = [path for path in folder.rglob("*") if path.is_file()]
        return folder.name, sorted(str(path.relative_to(folder)) for path in files)
    about = model_info(repo, revision=revision)
    return _checked(about.sha), sorted(file.rfilename for file in about.siblings or [])


def _checked(commit: str | None) -> str:
    if not commit or not commit.isalnum():
        raise OSError("the server did not name a commit")
    return commit


def _in_their_cache(repo: str, file: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repo, file, revision=revision)
    return Path(cached) if isinstance(cached, str) else None
