"""What a native build has opened, and so which other commits would build the same.

A build can depend on a file's content only by opening the file, or by asking git. It can depend on
a file's presence in ways that nobody sees, so a file that comes or goes always counts.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from zoowatch.zoo.support.cache import read_note, write_whole

# A path's mode in git at two commits.
Differences = Mapping[str, tuple[str, str]]
GIT_HEAD = ".git/HEAD"  # Whatever reads a repository opens this first.
_REGULAR_FILE = "100"  # the start of its mode
_C_SOURCES = (".c", ".cc", ".cpp", ".cxx")


@dataclass(frozen=True)
class BuildInputs:
    commit: str
    opened: list[str] = field(default_factory=list)  # Empty: the build could not be watched.
    had_compiler_cache: bool = False

    @property
    def asked_git(self) -> bool:
        return GIT_HEAD in self._opened

    @property
    def compiled_c(self) -> bool:
        return any(path.endswith(_C_SOURCES) for path in self.opened)

    def changed(self, differences: Differences) -> list[str]:
        """Returns those of the `differences` from the built commit that call for another build."""
        if self.asked_git or not self.opened:
            return list(differences)
        paths = []
        for path, (old_mode, new_mode) in differences.items():
            is_edit = old_mode == new_mode and old_mode.startswith(_REGULAR_FILE)
            if path in self._opened or not is_edit:
                paths.append(path)
        return paths

    @cached_property
    def _opened(self) -> set[str]:
        return set(self.opened)

    def save(self, note: Path) -> None:
        write_whole(note, json.dumps(asdict(self)))

    @classmethod
    def load(cls, note: Path) -> Self | None:
        fields = read_note(note)
        return cls(**fields) if fields else None
