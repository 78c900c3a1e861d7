"""Gives a test the same id wherever its project lies, and in every process.

pytest's own ids stay as they are, since `-k`, `--deselect` and plugins go by them.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, Iterable
from urllib.parse import quote

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+|\b0x[0-9a-f]{12}\b")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


def path_of(node: Any) -> Path:
    """Return the file or the folder of pytest's `node`. Before pytest 7, it has no `path`."""
    return Path(getattr(node, "path", None) or node.fspath)


def id_of(node: Any) -> str:
    """Return pytest's id for `node`, within its file."""
    return str(node.nodeid).partition("::")[2]


def steady_ids(items: list[Any], projects: list[Path], import_path: list[str]) -> dict[Any, str]:
    """Return an id for each of `items`, which are in the order of their definitions.

    A path in an id starts from `.`, if it lies in one of `projects` or on `import_path`. An address
    is left out. Ids that are then equal in one file are numbered.
    """
    roots = _pattern_of(_roots(projects, import_path))
    ids = {}
    seen: Counter[tuple[Path, str]] = Counter()
    for item in items:
        name, bracket, parameters = (id_of(item) or str(item.name)).partition("[")
        parameters = _with_paths_spelt_out(parameters, item, roots)
        parameters = _ADDRESS.sub("0x", roots.sub(".", parameters))
        name += bracket + parameters
        key = path_of(item), name
        seen[key] += 1
        ids[item] = name if seen[key] == 1 else f"{name}#{seen[key]}"
    return ids


def _roots(projects: list[Path], import_path: list[str]) -> set[Path]:
    """Return the folders whose places differ between builds, by each way that leads to them."""
    real_projects = {project.resolve() for project in projects}
    roots = {*projects, *real_projects}
    for entry in map(Path, import_path):
        if not entry.is_absolute():
            continue
        ways_in = [
            folder for folder in (entry, *entry.parents) if folder.resolve() in real_projects
        ]
        roots.update(ways_in)
        if not ways_in or entry.name in _PACKAGE_FOLDERS:
            roots.update([entry, entry.resolve()])
    return roots - {Path("/")}


def _pattern_of(folders: Iterable[Path]) -> re.Pattern[str]:
    """Return a pattern for `folders` as text, bytes or a URL, whether pytest escaped it or not."""
    spellings = set()
    for folder in folders:
        as_bytes = os.fsencode(folder)
        for text in (str(folder), repr(as_bytes)[2:-1], quote(as_bytes)):
            spellings.update([text, _escaped(text)])
    longest_first = sorted(spellings, key=len, reverse=True)
    return re.compile(f"(?:{'|'.join(map(re.escape, longest_first))})(?!\\w)")


def _with_paths_spelt_out(parameters: str, item: Any, roots: re.Pattern[str]) -> str:
    """Put back into `parameters` each path of `item` that pytest has numbered or hashed.

    It does that to long text, and how long a path is depends on the checkout. It numbers every
    `Path`, and the order of a folder's files depends on the checkout too.
    """
    if not hasattr(item, "callspec"):
        return parameters
    for argument, value in item.callspec.params.items():
        if not isinstance(value, (str, bytes, os.PathLike)):
            continue
        value = os.fspath(value)
        text = _escaped(value)
        if not roots.search(text):
            continue
        hashed = hashlib.sha256(os.fsencode(value)).hexdigest()
        stand_in = re.search(rf"(?<![^-])({re.escape(argument)}\d+|{hashed})(?=[-\]])", parameters)
        if stand_in:
            parameters = parameters[: stand_in.start()] + text + parameters[stand_in.end() :]
    return parameters


def _escaped(text: str | bytes) -> str:
    """Return `text` in ASCII, as pytest writes it in an id."""
    if isinstance(text, bytes):
        return text.decode("ascii", "backslashreplace")
    return text.encode("unicode_escape").decode("ascii")
