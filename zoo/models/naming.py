"""Names files apart. A model has its file's stem, and its folders too where that is ambiguous."""

import filecmp
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from zoowatch.zoo.models.model import Source

# Exporters call every file so, and it says nothing beside its folder's name.
_GENERIC_STEM = "model"


def possible_names(source: Source) -> list[str]:
    """The shortest first: "net", "a/net", "zoo/a/net", and at last with the file's suffix."""
    if source.is_named:
        return [source.name]
    place = PurePosixPath(_unpinned(source.location).removeprefix("hf:"))
    *folders, file = (part for part in place.parts if part.strip("/"))
    if source.data_sets or source.format == "saved-model":  # These go by their folder.
        return ["/".join(folders[start:]) for start in reversed(range(len(folders)))] or [file]
    stem = place.stem
    tail = [] if stem.lower() == _GENERIC_STEM else [stem]
    longer = ["/".join([*folders[start:], *tail]) for start in reversed(range(len(folders)))]
    return [stem, *longer, file, "/".join([*folders[-1:], file])]


def named_apart(sources: Sequence[Source], stored: Mapping[str, str] | None = None) -> list[Source]:
    """`stored` has the file that each name meant last. A file keeps the name that it has there.

    Only two declared names, or two revisions of one download, can stay alike.
    """
    stored = stored or {}
    left = [_names_left(source, stored) for source in sources]
    while True:
        claims = defaultdict(list)
        for source, names in zip(sources, left, strict=True):
            claims[names[0]].append((source, names))
        moves = [
            (names, _next_name(source, names, [other for other, _ in rivals]))
            for name, rivals in claims.items()
            for source, names in rivals
            if len(names) > 1 and _is_contested(source, rivals, stored.get(name))
        ]
        if not moves:
            return [replace(s, name=names[0]) for s, names in zip(sources, left, strict=True)]
        for names, index in moves:
            del names[:index]


def _names_left(source: Source, stored: Mapping[str, str]) -> list[str]:
    names = possible_names(source)
    had = [name for name in names if name == source.name or stored.get(name) == source.location]
    return names[names.index(had[-1]) :] if had else [source.name]


def _next_name(source: Source, names: list[str], rivals: list[Source]) -> int:
    """No folder tells net.onnx from the net.tflite beside it."""
    own = PurePosixPath(source.location)
    others = (PurePosixPath(each.location) for each in rivals)
    has_twin = any(
        other != own and other.with_suffix("") == own.with_suffix("") for other in others
    )
    return max(len(names) - 2, 1) if has_twin else 1


def _is_contested(
    source: Source, rivals: Sequence[tuple[Source, list[str]]], earlier: str | None
) -> bool:
    if any(not _is_one_file(source.location, other.location) for other, _ in rivals):
        return True
    if earlier is None or _is_one_file(source.location, earlier):
        return False
    if earlier.startswith("hf:") or source.download:
        return True
    # A file that is gone has left its name free, and a copy of it is the same model.
    are_there = Path(earlier).is_file() and source.path.is_file()
    return are_there and not filecmp.cmp(earlier, source.path, shallow=False)


def _is_one_file(one: str, other: str) -> bool:
    if one.startswith("hf:") or other.startswith("hf:"):
        return _unpinned(one) == _unpinned(other)
    return one == other or Path(one).resolve() == Path(other).resolve()


def _unpinned(location: str) -> str:
    """A download's address without its revision."""
    if not location.startswith("hf:"):
        return location
    return "/".join(part.partition("@")[0] for part in location.split("/"))
