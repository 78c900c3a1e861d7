"""hf:ORG/REPO/FILE downloads, pinned to a revision."""

import os
import re
from pathlib import Path, PurePosixPath

from filelock import FileLock

from zoo.cache import cache_folder, write_whole
from zoo.errors import UserError
from zoo.hashing import digest
from zoo.models.external_data import external_files
from zoo.models.model import FORMATS, Source

_ADDRESS = re.compile(
    r"hf:(?://)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:@(?P<early>[^/@]+))?"
    r"/(?P<file>[^@]+)(?:@(?P<late>[^@]+))?"
)


def download(address: str) -> Source:
    """Fetch a model with its external data. A failed download is the source's `problem`."""
    match = _ADDRESS.fullmatch(address)
    file = PurePosixPath(match["file"] if match else "")
    if not match or file.suffix.lower() not in FORMATS or ".." in file.parts or file.is_absolute():
        raise UserError(
            f"{address!r} does not name a model. Write hf:ORG/REPO/FILE or "
            f"hf:ORG/REPO/FILE@REVISION, where FILE ends in {' or '.join(FORMATS)}."
        )
    repo, revision = match["repo"], match["early"] or match["late"] or "main"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        commit = _pin(repo, str(file), revision)
        folder = cache_folder("hub", *repo.split("/"), commit)
        model = _fetch(repo, commit, folder, folder / file)
        for weights in external_files(model) if file.suffix.lower() == ".onnx" else []:
            _fetch(repo, commit, folder, weights)
    except UserError:
        raise
    except Exception as error:  # The client raises its own errors and those of its HTTP library.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        problem = (
            f"Could not download {address}: {reason.rstrip('.')}. "
            "Check the name and the network; a private model needs HF_TOKEN."
        )
        return Source(file.stem, Path(file), problem=problem)
    return Source(file.stem, model)


def _pin(repo: str, file: str, revision: str) -> str:
    """The commit that `revision` meant when first asked: a moving model would pass for a change."""
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    note = cache_folder("hub", *repo.split("/")) / f"{digest(file, revision)}.pin"
    with FileLock(f"{note}.lock"):
        if not note.exists():
            from huggingface_hub import get_hf_file_metadata, hf_hub_url

            commit = get_hf_file_metadata(hf_hub_url(repo, file, revision=revision)).commit_hash
            if not commit or not commit.isalnum():
                raise OSError("the server did not say which commit the file belongs to")
            write_whole(note, commit)
    return note.read_text()


def _fetch(repo: str, commit: str, folder: Path, path: Path) -> Path:
    if not path.exists():
        from huggingface_hub import hf_hub_download

        hf_hub_download(repo, str(path.relative_to(folder)), revision=commit, local_dir=folder)
    return path
