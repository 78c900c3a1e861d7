"""Names files apart. A model has its file's stem, and its folders too where that is ambiguous."""

import filecmp
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from zoowatch.zoo.models.model import Source

# Exporters call every file so, and it says nothing beside its folder's name.
_GENERIC_STEM = "model"


def possible_names(source: Source) -> list[str]:
    """List the names that `source` may take, in order of preference.

    They are "net", "a/net", "zoo/a/net" and so on, and at last "net.onnx" and "a/net.onnx".
    """
    if source.is_named:
        return [source.name]
    return [name + source.name_ending for name in _names_of_file(source)]


def _names_of_file(source: Source) -> list[str]:
    place = PurePosixPath(_unpinned(source.location).removeprefix("hf:"))
    *folders, file = [part for part in place.parts if part.strip("/")]
    if source.is_repository:
        return [file, "/".join([*folders, file])]
    endings = [folders[-length:] for length in range(1, len(folders) + 1)]
    if source.data_sets or source.format in ("saved-model", "pretrained"):  # by their folder
        return ["/".join(ending) for ending in endings] or [file]
    names = [place.stem]
    for ending in endings:
        if place.stem.lower() == _GENERIC_STEM:
            names.append("/".join(ending))
        else:
            names.append("/".join([*ending, place.stem]))
    return [*names, file, "/".join([*folders[-1:], file])]


@dataclass
class _Claim:
    """A source, and the names that it may still take. It now claims the first of them."""

    source: Source
    names: list[str]


def named_apart(sources: Sequence[Source], stored: Mapping[str, str] | None = None) -> list[Source]:
    """Return `sources` with names that tell them apart, from each other and from stored models.

    `stored` has the file that each name meant last, and a file keeps the name that it has there.
    Only two declared names, or two revisions of one download, can stay alike.
    """
    stored = stored or {}
    claims = [_Claim(source, _names_left(source, stored)) for source in sources]
    while _give_up_contested_names(claims, stored):
        pass
    return [replace(claim.source, name=claim.names[0]) for claim in claims]


def _give_up_contested_names(claims: list[_Claim], stored: Mapping[str, str]) -> bool:
    """Move each of `claims` whose name is contested to a longer one. Return whether any moved."""
    by_name = defaultdict(list)
    for claim in claims:
        # The functions of one file take longer names together.
        by_name[claim.names[0].removesuffix(claim.source.name_ending)].append(claim)
    has_moved = False
    for claimants in by_name.values():
        rivals = list({claim.source.location: claim.source for claim in claimants}.values())
        for claim in claimants:
            earlier = stored.get(claim.names[0])
            if len(claim.names) > 1 and _is_contested(claim.source, rivals, earlier):
                claim.names = _longer_names(claim, rivals)
                has_moved = True
    return has_moved


def _names_left(source: Source, stored: Mapping[str, str]) -> list[str]:
    """Return the possible names of `source`, from the longest that it has or has had."""
    names = possible_names(source)
    for name in reversed(names):
        if name == source.name or stored.get(name) == source.location:
            return names[names.index(name) :]
    return [source.name]


def _longer_names(claim: _Claim, rivals: list[Source]) -> list[str]:
    """Return the names that are left to `claim` once it gives up the one that `rivals` share."""
    path = PurePosixPath(claim.source.location)
    for rival in rivals:
        other = PurePosixPath(rival.location)
        if other != path and other.with_suffix("") == path.with_suffix(""):
            # No folder tells net.onnx from the net.tflite beside it. The last two have the suffix.
            return claim.names[1:][-2:]
    return claim.names[1:]


def _is_contested(source: Source, rivals: list[Source], earlier: str | None) -> bool:
    """Whether the name of `source` also means another file: a rival's, or the stored `earlier`."""
    if any(not _is_one_file(source.location, rival.location) for rival in rivals):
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
