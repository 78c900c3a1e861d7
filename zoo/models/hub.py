"""The models that hf: addresses name: one file, or what a whole repository holds."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from zoowatch.zoo.models import pretrained
from zoowatch.zoo.models.external_data import external_files
from zoowatch.zoo.models.formats import FILE_SUFFIXES, FORMATS, SUFFIXES, format_of
from zoowatch.zoo.models.hub_files import Snapshot, listed_snapshot, snapshot_with
from zoowatch.zoo.models.model import Source
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import listing
from zoowatch_probe.facts import Phase

Say = Callable[[str], None]

SITE = "https://huggingface.co/"
_REPO = r"hf:(?://)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:@(?P<early>[^/@]+))?"
_WHOLE = re.compile(_REPO + "/?")
_ONE_FILE = re.compile(_REPO + r"/(?P<file>[^@]+)(?:@(?P<late>[^@]+))?")
_CHECKPOINT = "-checkpoint"  # ends the name of the folder with a config, its weights and tokenizer
_MOST_ONNX_FILES = 4  # Beyond that, they are a collection, and not the parts of one model.


class _Unreachable(Exception):
    """A download has failed."""


def sources_at(address: str) -> list[Source]:
    """Return the models at an hf: `address`.

    No weights are fetched yet, as a pattern or a tag may leave them out.
    """
    if whole := _WHOLE.fullmatch(address):
        name = whole["repo"].partition("/")[2]
        if whole["early"] == Phase.DECODE:
            raise UserError(
                f"What follows @ in {address!r} is a revision. For the decoding alone, write "
                f"hf:{whole['repo']}:{name}@{Phase.DECODE}."
            )
        source = Source(name, Path(pretrained.CONFIG), download=address, is_repository=True)
        try:
            with _downloading(address):
                return _in_repository(source, *_listed(address))
        except _Unreachable as error:
            return [replace(source, problem=str(error))]
    match = _ONE_FILE.fullmatch(address)
    file = PurePosixPath(match["file"] if match else "")
    if file.suffix.lower() not in FILE_SUFFIXES or not _stays_inside(file):
        raise UserError(
            f"{address!r} does not name a model. Write hf:ORG/REPO or hf:ORG/REPO/FILE, where FILE "
            f"ends in one of {', '.join(FILE_SUFFIXES)}. Either may end in @REVISION."
        )
    if file.name == pretrained.CONFIG:
        raise UserError(f"{address!r} is no model. Name its repository, as hf:ORG/REPO.")
    return [Source(file.stem, Path(file), download=address)]


def fetched(source: Source, say: Say = lambda text: None) -> Source:
    """Download all that `source` still lacks. A failure becomes the `problem` of the result."""
    address = source.download or source.settings.checkpoint
    if source.problem or not address or not address.startswith("hf:"):
        return source
    try:
        with _downloading(address):
            if not source.download:
                return replace(source, checkpoint=_fetch_checkpoint(address, source, say))
            if not source.is_repository:
                return replace(source, path=_fetch_one_file(source, say))
            if source.format == "pretrained":
                _fetch_checkpoint(address, source, say)
            else:
                snapshot, _ = _listed(address)
                _fetch_model(snapshot, source.path, say)
            return source
    except _Unreachable as error:
        return replace(source, problem=str(error))


def address_for(text: str) -> str | None:
    """Return the hf: address of `text`, if it looks like one that lacks that prefix."""
    address = "hf:" + re.sub(r"^(hf|hf\.co|huggingface\.co)/(?=.+/)", "", text)
    if _WHOLE.fullmatch(address) and PurePosixPath(text).suffix.lower() not in SUFFIXES:
        return address
    match = _ONE_FILE.fullmatch(address)
    if match and PurePosixPath(match["file"]).suffix.lower() in FILE_SUFFIXES:
        return address
    return None


def check_trust(source: Source, address: str) -> None:
    """Raise UserError unless `source`, whose files at `address` may hold code, is trusted."""
    if not source.settings.trust:
        raise UserError(
            f"Loading {address} could run any code with your rights. If you trust it, declare it "
            "in the config: [models.NAME] with its `path` and `trust = true`."
        )


@contextmanager
def _downloading(address: str) -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # The client raises its own errors and those of its HTTP library.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise _Unreachable(
            f"Could not download {address}: {reason.rstrip('.')}. "
            "Check the name and the network; a private or gated model needs HF_TOKEN."
        ) from error


def _listed(address: str) -> tuple[Snapshot, list[str]]:
    match = _WHOLE.fullmatch(address)
    if not match:
        raise UserError(f"{address!r} does not name a checkpoint. Write hf:ORG/REPO@REVISION.")
    return listed_snapshot(match["repo"], match["early"] or "main")


def _stays_inside(file: PurePosixPath) -> bool:
    return ".." not in file.parts and not file.is_absolute()


def _in_repository(source: Source, snapshot: Snapshot, names: list[str]) -> list[Source]:
    """Return the models among the files `names` of `snapshot`, each made from `source`."""
    has_config = pretrained.CONFIG in names
    is_pretrained = has_config and pretrained.weight_files(names)
    onnx_files = [] if is_pretrained else _main_onnx_files(source.location, names)
    folder = snapshot.folder(_CHECKPOINT)
    if is_pretrained:
        snapshot.fetch([pretrained.CONFIG], folder, say=lambda text: None)
        return [replace(source, path=folder / pretrained.CONFIG)]
    if has_config:
        snapshot.fetch(pretrained.small_files(names), folder, say=lambda text: None)
        source = replace(source, checkpoint=folder)
    if len(onnx_files) == 1:
        return [replace(source, path=snapshot.folder() / onnx_files[0])]
    parts = []
    for file in onnx_files:
        name = f"{source.name}@{file.stem}"
        path = snapshot.folder() / file
        parts.append(replace(source, name=name, path=path, entry=file.stem, is_part=True))
    return parts


def _main_onnx_files(address: str, names: list[str]) -> list[PurePosixPath]:
    """Return the ONNX files among `names` that make up the model, without their variants."""
    files = [PurePosixPath(name) for name in names if name.endswith(".onnx")]
    files = list(filter(_stays_inside, files))
    if not files:
        raise UserError(
            f"{address} has neither a config.json with weights for transformers or timm, nor an "
            "ONNX file. To test another file of it, write hf:ORG/REPO/FILE."
        )
    main = [file for file in files if file.stem == "model"]
    if not main:  # A variant's name goes on, as in encoder_model_quantized.
        beginnings = tuple(f"{file.stem}{mark}" for file in files for mark in "_.-")
        main = [file for file in files if not file.stem.startswith(beginnings)]
    if len(main) > _MOST_ONNX_FILES or len({file.stem for file in main}) < len(main):
        raise UserError(
            f"{address} holds {len(main)} models: {listing(list(map(str, main)))}. Name one, as in "
            f"{address.rstrip('/')}/{main[0]}."
        )
    return main


def _fetch_checkpoint(address: str, source: Source, say: Say) -> Path:
    snapshot, names = _listed(address)
    if pretrained.are_pickled(pretrained.weight_files(names)):
        check_trust(source, address)
    folder = snapshot.folder(_CHECKPOINT)
    snapshot.fetch(pretrained.needed_files(names, source.settings.trust), folder, say)
    return folder


def _fetch_one_file(source: Source, say: Say) -> Path:
    match = _ONE_FILE.fullmatch(source.location)
    assert match, "sources_at has checked it"
    if FORMATS[source.format].runs_code:
        check_trust(source, source.location)
    snapshot = snapshot_with(
        match["repo"], match["file"], match["early"] or match["late"] or "main"
    )
    path = snapshot.folder() / match["file"]
    _fetch_model(snapshot, path, say)
    return path


def _fetch_model(snapshot: Snapshot, path: Path, say: Say) -> None:
    """Download the file that is to lie at `path`, and its external data."""
    folder = snapshot.folder()
    snapshot.fetch([str(path.relative_to(folder))], folder, say)
    if format_of(path) in ("onnx", "onnx-text"):
        weights = [str(file.relative_to(folder)) for file in external_files(path)]
        snapshot.fetch(weights, folder, say)
