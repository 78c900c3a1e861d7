"""The tree in which a recipe's commits are built. It is kept, so that builds are incremental.

A result must not depend on what was built before. So the tree is made anew wherever a build tool
would keep something of an earlier commit.
"""

import json
import os
import posixpath
import re
import shutil
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from pathlib import Path

from zoowatch.runners.builds.git.checkouts import CheckoutPart, check_out
from zoowatch.runners.builds.git.commands import git
from zoowatch.runners.builds.git.submodules import GITLINK
from zoowatch.runners.builds.native.inputs import (
    BuildInputs,
    folders_above,
    is_compiled,
    is_description,
    words_in,
)
from zoowatch.runners.builds.native.opened_files import EVERYTHING, watching
from zoowatch.zoo.support.cache import read_note, write_whole

_INDEX = ".git/index"
# A source, and not a header or the program of a check.
_FIRST_TO_COMPILE = re.compile(r"(?!(.*/)?(cmake|checks?)/).*\.(c|cc|cpp|cxx|cu|hip|m|mm|S|s|rs)")
_LONGEST_TEXT = 16 << 20  # bytes


@dataclass
class _State:
    ids: dict[str, str] = field(default_factory=dict)  # git's, of each file that is checked out
    stamps: dict[str, str | None] = field(default_factory=dict)  # of those, before the build
    # Changed files that no build has yet looked at, each with what it may open in their place.
    owed: dict[str, str] = field(default_factory=dict)
    restored: list[str] = field(default_factory=list)  # that a build had altered, as by a patch


class BuildTree:
    def __init__(self, folder: Path, home: Path) -> None:
        """`home` holds what is known of the tree in `folder`."""
        self.folder, self.home = folder, home
        # The journal is written while a build runs, so that one which is killed leaves it too.
        self._note, self._journal = home / "state.json", home / "opened"
        fields = read_note(self._note) if self.folder.exists() and self._journal.exists() else None
        self._state = _State(**fields) if fields else _State()
        self.is_clean = True  # whether it was made anew for the commit that it has been moved to

    @property
    def tracked(self) -> Collection[str]:
        return self._state.ids

    def altered(self) -> set[str]:
        """The tracked files that a build has written to, moved or linked."""
        stamps = self._state.stamps
        return {path for path, stamp in stamps.items() if self._stamp(path) != stamp}

    def clear(self) -> None:
        self._note.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        self._journal.write_bytes(b"")
        self._state = _State()

    def move_to(self, parts: list[CheckoutPart], tags: str) -> str | None:
        """Returns why the tree had to be made anew, if it was in use."""
        if not self._state.ids:
            self.clear()
        altered, before = self.altered(), self._state.ids
        self._write_down(altered)
        for path in altered:  # git overlooks an edit that came within the second.
            if not (self.folder / path).is_dir():
                (self.folder / path).unlink(missing_ok=True)
        read = self._read_files()
        check_out(self.folder, parts, tags)
        ids = self._ids(parts)
        changed = sorted(path for path in read if ids.get(path) != before[path])
        if reason := self._why_anew(changed, ids):
            self.clear()
            self.move_to(parts, tags)
            return reason
        self.is_clean = not before
        self._state.owed |= {path: path for path in changed} | self._to_be_noticed(read, ids)
        self._state.restored = sorted({*self._state.restored, *altered} & ids.keys())
        self._state.ids, self._state.stamps = ids, {path: self._stamp(path) for path in ids}
        self._save()
        for part in parts:
            # Else `git status` would read each file that is as new as the index.
            os.utime(self.folder / part.path / _INDEX, (time.time(), time.time() + 2))
        return None

    @contextmanager
    def watched(self) -> Iterator[None]:
        seen, state = set[str](), self._state
        folders = {*self._sizes(), ".git/"}
        with self._journal.open("ab", buffering=0) as journal:

            def opened(path: str) -> None:
                if path in state.ids or path in folders or path in (EVERYTHING, _INDEX):
                    if path not in seen:
                        journal.write(os.fsencode(path) + b"\0")
                    seen.add(path)

            try:
                with watching(self.folder, folders, opened):
                    yield
            finally:
                self._write_down(self.altered())
                state.owed = {p: by for p, by in state.owed.items() if not seen & {p, by}}
                self._save()

    def overlooked(self) -> list[str]:
        """Changes that earlier builds would have seen, and that no build has looked at since."""
        unread = self._state.owed if EVERYTHING not in self._journaled() else ()
        return sorted({*unread, *set(self._state.restored) - self.altered()})

    def inputs(self, commit: str, commands: str) -> BuildInputs:
        journaled, sizes = self._journaled(), self._sizes()
        read = journaled & self._state.ids.keys()
        words = set(words_in(commands.encode()))
        for file in (self.folder / path for path in read):
            if file.is_file() and file.stat().st_size < _LONGEST_TEXT:
                words.update(words_in(file.read_bytes()))
        # One that opened no source got them out of git, or ran on another machine.
        has_sources = any(not is_description(path) for path in read)
        return BuildInputs(
            commit,
            opened=sorted(read),
            # git's index lists every folder.
            listed=sorted(sizes if _INDEX in journaled else journaled & sizes.keys()),
            sizes=sizes,
            words=" ".join(words),
            is_watched=has_sources and EVERYTHING not in journaled,
        )

    def _why_anew(self, changed: list[str], ids: dict[str, str]) -> str | None:
        """Build tools follow edits to what they compile or copy, and little else."""
        links = [p for p, was in self._state.ids.items() if was[:3] == "120" and ids.get(p) != was]
        configuring = self._read_to_configure()
        has_python = any(path.endswith(".py") for path in changed)
        copies = self._names_of_copies() if has_python else set()
        for path in [*changed, *links]:
            if path not in ids:
                return f"{path} is gone"
            is_followed = is_compiled(path) or posixpath.basename(path) in copies
            if not is_followed or is_description(path) or path in links or path in configuring:
                return f"{path} has changed"
        return None

    def _read_to_configure(self) -> set[str]:
        """All that was opened before CMake was done. It keeps what its checks found in those."""
        order = [path for path in self._journaled_in_order() if path in self._state.ids]
        cmake = [i for i, path in enumerate(order) if path.endswith(("CMakeLists.txt", ".cmake"))]
        rest = order[cmake[-1] :] if cmake else []
        checked = takewhile(lambda path: not _FIRST_TO_COMPILE.fullmatch(path), rest)
        return {*order[: cmake[-1] if cmake else 0], *checked}

    def _names_of_copies(self) -> set[str]:
        """Of the Python files that builds have put in the tree."""
        found = (file.relative_to(self.folder) for file in self.folder.rglob("*.py"))
        return {file.name for file in found if str(file) not in self._state.ids}

    def _to_be_noticed(self, read: set[str], ids: dict[str, str]) -> dict[str, str]:
        """Files that come or go in a folder that was listed, and those that may hide another."""
        before, journaled, known = self._state.ids, self._journaled(), self._sizes()
        names, owed = set(map(posixpath.basename, read)), {}
        for path in ids.keys() ^ before.keys() if before else ():
            folder = next(each for each in folders_above(path) if each in known)
            if path in ids and posixpath.basename(path) in names:
                owed[path] = path
            elif folder in journaled and any(other.startswith(folder.lstrip("/")) for other in ids):
                owed[path] = folder
        return owed

    def _read_files(self) -> set[str]:
        journaled = self._journaled()
        return set(self._state.ids) if EVERYTHING in journaled else journaled & set(self._state.ids)

    def _journaled(self) -> set[str]:
        return set(self._journaled_in_order())

    def _journaled_in_order(self) -> list[str]:
        return list(dict.fromkeys(os.fsdecode(self._journal.read_bytes()).split("\0")))

    def _write_down(self, paths: Collection[str]) -> None:
        with self._journal.open("ab") as journal:
            journal.writelines(os.fsencode(path) + b"\0" for path in paths)

    def _save(self) -> None:
        write_whole(self._note, json.dumps(asdict(self._state)))

    def _sizes(self) -> dict[str, int]:
        return dict(Counter(folder for path in self._state.ids for folder in folders_above(path)))

    def _ids(self, parts: list[CheckoutPart]) -> dict[str, str]:
        ids = {}
        for part in parts:
            for line in git(self.folder / part.path, "ls-files", "-z", "--stage").split("\0"):
                about, _, path = line.partition("\t")
                if path and not about.startswith(GITLINK):
                    ids[posixpath.join(part.path, path)] = about
        return ids

    def _stamp(self, path: str) -> str | None:
        try:
            found = os.lstat(f"{self.folder}/{path}")
        except OSError:
            return None
        return f"{found.st_ino} {found.st_size} {found.st_ctime_ns}"
