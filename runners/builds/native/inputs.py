"""What a native build has read, and so which differences between commits matter to it."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Self

from zoowatch.zoo.support.cache import cache_entry, read_note, write_whole

# A path's mode in git at two commits. A path that one of them lacks has ABSENT there.
Differences = Mapping[str, tuple[str, str]]
ABSENT = "000000"
DOCUMENTS = (".md", ".rst", ".ipynb", ".png", ".jpg", ".svg")
# Build tools keep what these said, in caches and in outputs that they no longer make.
_DESCRIPTIONS = re.compile(
    r"(GNUm|M|m)akefile.*|CMakeLists\.txt|CMakePresets\.json|meson\.build|meson_options\.txt"
    r"|SCons(truct|cript)|configure(\.\w+)?|setup\.(py|cfg)|pyproject\.toml|MANIFEST\.in"
    r"|build\.py|.*\.(mk|cmake|ninja|gn|gni|sh|bash)"
)


def is_description(path: str) -> bool:
    """Whether it says how to build, and is not something that is built."""
    return bool(_DESCRIPTIONS.fullmatch(posixpath.basename(path)))


def is_compiled(path: str) -> bool:
    """Whether it is a source or a header, whose edits a build tool follows."""
    return bool(
        re.search(r"\.(c|cc|cpp|cxx|cu|hip|m|mm|[sS]|rs|pyx|h|hh|hpp|hxx|cuh|inc|inl)$", path)
    )


def folders_above(path: str) -> Iterator[str]:
    """The nearest first, each with a slash at its end. The top is "/"."""
    while path:
        path = posixpath.dirname(path)
        yield f"{path}/"


@dataclass(frozen=True)
class BuildInputs:
    """Of all the builds in a tree since it was clean: each reads only what has changed."""

    commit: str
    opened: list[str] = field(default_factory=list)  # the files that were opened
    listed: list[str] = field(default_factory=list)  # the folders that were opened
    sizes: dict[str, int] = field(default_factory=dict)  # the count of files below each folder
    words: str = ""  # all those in the commands, and in the files that were opened
    is_watched: bool = False  # If not, it may have read more.
    has_built: bool = False
    without: list[str] = field(default_factory=list)  # `ignore`, if that kept files in LFS from it

    def has_opened(self, path: str) -> bool:
        return path in self._opened

    def changed(self, differences: Differences, *, declared: bool = False) -> list[str]:
        """The paths that call for another build.

        A look for a file that is not there cannot be watched. So a file that comes or goes counts,
        unless it is Python or a document that the build has no sign of wanting. With `declared`,
        the user has said that the build reads none of these, and so any kind of file may be such.
        """
        if not self.is_watched and not declared:
            return list(differences)
        removed = (path for path, (_, new) in differences.items() if new == ABSENT)
        losses = Counter(folder for path in removed for folder in folders_above(path))
        emptied = {folder for folder, lost in losses.items() if lost >= self.sizes.get(folder, 0)}

        def matters(path: str, old: str, new: str) -> bool:
            if self.has_opened(path):
                return True
            if is_edit(old, new):
                return False
            if not is_edit(old.replace(ABSENT, new), new.replace(ABSENT, old)):
                return self.is_watched  # a link, a submodule, or the right to run a file
            is_plain = declared or path.endswith((".py", ".pyi", *DOCUMENTS))
            return not is_plain or self._may_be_sought(path, emptied)

        return [path for path, modes in differences.items() if matters(path, *modes)]

    def unproven(self, differences: Differences) -> list[str]:
        """The paths that only the user's word, or the lack of a sign, says it does not need."""
        return [
            path for path, modes in differences.items() if not (self.is_watched and is_edit(*modes))
        ]

    def _may_be_sought(self, path: str, emptied: Collection[str]) -> bool:
        """Whether the build lists its folder, or knows its name or that of a folder it brings."""
        names = [PurePosixPath(path).stem]
        for folder in folders_above(path):
            if folder in self._listed:
                return True
            if folder in self.sizes and folder not in emptied:
                break
            names.append(PurePosixPath(folder).name)
        return any(set(words_in(name.encode(errors="replace"))) <= self._words for name in names)

    @cached_property
    def _opened(self) -> set[str]:
        return set(self.opened)

    @cached_property
    def _listed(self) -> set[str]:
        return set(self.listed)

    @cached_property
    def _words(self) -> set[str]:
        return set(self.words.split())

    def save(self, note: Path) -> None:
        write_whole(note, json.dumps(asdict(self)))

    @classmethod
    def load(cls, note: Path) -> Self | None:
        return cls(**fields) if (fields := read_note(note)) else None


def is_edit(old: str, new: str) -> bool:
    return old == new and old.startswith("100")


def words_in(content: bytes) -> list[str]:
    return [word.decode() for word in set(re.findall(rb"\w+", content))]


def notes_folder(tree_key: str) -> Path:
    """Holds the inputs of each build of one recipe, made or failed, under that build's name."""
    folder = cache_entry("inputs", tree_key)
    folder.mkdir(exist_ok=True)
    return folder
