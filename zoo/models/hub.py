"""hf:ORG/REPO/FILE downloads, pinned to a revision."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path, PurePosixPath

from filelock import FileLock

from zoowatch.zoo.models.external_data import external_files
from zoowatch.zoo.models.formats import FILE_SUFFIXES, FORMATS
from zoowatch.zoo.models.model import Source
from zoowatch.zoo.support.cache import Lease, cache_entry, cache_folder, write_whole
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest

_REPO = r"hf:(?://)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:@(?P<early>[^/@]+))?"
_ADDRESS = re.compile(_REPO + r"/(?P<file>[^@]+)(?:@(?P<late>[^@]+))?")
# Data alone: safetensors holds no code, as a pickled checkpoint may.
_CHECKPOINT = ("config.json", "model.safetensors")


def source_at(address: str) -> Source:
    """Check an hf: `address`. Nothing is fetched yet, as a pattern or a tag may leave it out."""
    match = _ADDRESS.fullmatch(address)
    file = PurePosixPath(match["file"] if match else "")
    if file.suffix.lower() not in FILE_SUFFIXES or ".." in file.parts or file.is_absolute():
        raise UserError(
            f"{address!r} does not name a model. Write hf:ORG/REPO/FILE or "
            f"hf:ORG/REPO/FILE@REVISION, where FILE ends in one of {', '.join(FILE_SUFFIXES)}."
        )
    return Source(file.stem, Path(file), download=address)


def fetched(source: Source) -> Source:
    """Download the file and external data of `source`, or its checkpoint, if it has any to fetch.

    A failed download becomes the `problem` of the source that is returned.
    """
    address = source.download or source.settings.checkpoint
    if not address or not address.startswith("hf:"):
        return source
    if source.download and FORMATS[source.format].runs_code and not source.settings.trust:
        raise UserError(
            f"Loading {address} could run any code with your rights. If you trust it, declare it "
            "in the config: [models.NAME] with its `path` and `trust = true`."
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        if source.download:
            is_onnx = source.format in ("onnx", "onnx-text")
            return replace(source, path=_fetch_model(address, is_onnx))
        return replace(source, checkpoint=_fetch_checkpoint(address))
    except UserError:
        raise
    except Exception as error:  # The client raises its own errors and those of its HTTP library.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        problem = (
            f"Could not download {address}: {reason.rstrip('.')}. "
            "Check the name and the network; a private model needs HF_TOKEN."
        )
        return replace(source, problem=problem)


def _fetch_model(address: str, is_onnx: bool) -> Path:
    match = _ADDRESS.fullmatch(address)
    assert match, "source_at has checked it"
    repo = match["repo"]
    commit = _pin(repo, match["file"], match["early"] or match["late"] or "main")
    folder = cache_entry("hub", *repo.split("/"), commit)
    folder.mkdir(exist_ok=True)
    model = _fetch(repo, commit, folder, folder / match["file"])
    if is_onnx:
        for weights in external_files(model):
            _fetch(repo, commit, folder, weights)
    return model


def _fetch_checkpoint(address: str) -> Path:
    match = re.fullmatch(_REPO, address)
    if not match:
        raise UserError(f"{address!r} does not name a checkpoint. Write hf:ORG/REPO@REVISION.")
    repo = match["repo"]
    commit = _pin(repo, _CHECKPOINT[-1], match["early"] or "main")
    folder = cache_entry("hub", *repo.split("/"), f"{commit}-checkpoint")
    folder.mkdir(exist_ok=True)
    for name in _CHECKPOINT:
        _fetch(repo, commit, folder, folder / name)
    return folder


def _pin(repo: str, file: str, revision: str) -> str:
    """Return the commit that `revision` meant when it was first asked for.

    A model that moved with its branch would pass for a change in the compiler.
    """
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    note = cache_folder("hub", *repo.split("/")) / f"{digest(file, revision)}.pin"
    with Lease(note), FileLock(f"{note}.lock"):
        if not note.exists():
            commit = _commit_of(repo, file, revision)
            if not commit or not commit.isalnum():
                raise OSError("the server did not say which commit the file belongs to")
            write_whole(note, commit)
    return note.read_text()


def _commit_of(repo: str, file: str, revision: str) -> str | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, is_offline_mode

    if is_offline_mode():
        cached = _in_their_cache(repo, file, revision)
        if cached:  # It lies at COMMIT/FILE there.
            return cached.parents[len(PurePosixPath(file).parts) - 1].name
    return get_hf_file_metadata(hf_hub_url(repo, file, revision=revision)).commit_hash


def _fetch(repo: str, commit: str, folder: Path, path: Path) -> Path:
    if not path.exists():
        from huggingface_hub import hf_hub_download

        name = str(path.relative_to(folder))
        if cached := _in_their_cache(repo, name, commit):  # Offline, the client does not look.
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(cached, path.with_name(f".{os.getpid()}.tmp")).replace(path)
        else:
            hf_hub_download(repo, name, revision=commit, local_dir=folder)
    return path


def _in_their_cache(repo: str, file: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repo, file, revision=revision)
    return Path(cached) if isinstance(cached, str) else None
