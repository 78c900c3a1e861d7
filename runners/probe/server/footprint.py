"""Which Python files of a commit's checkout a job imports or opens, and which functions it uses.

A file counts as a whole, unless all that the job did with it was to import it and use functions.
"""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import linecache
import os
import sys
from types import CodeType, FrameType
from typing import Any, Callable

from zoowatch_probe.protocol import Event, File, FilesRead, FunctionsUsed
from zoowatch_probe.server.call_counts import is_working, watch_calls
from zoowatch_probe.server.used_functions import Functions

EVERYTHING = "*"  # We cannot see what another program reads.
_SPAWNS = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.spawn", "os.system")
# These start Python without an audit event. Each is imported when it is first needed.
_SPAWNERS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")
# Python's own library and NumPy ask these about the machine.
_HARMLESS = ("uname", "ldconfig", "lscpu")
# Modules that show a line of a file, and those through which they read it.
_QUOTERS = ("traceback", "warnings", "_py_warnings")
_READERS = ("linecache", "tokenize", "inspect", __name__)


class Footprint:
    """Made before the compiler is imported. A forked job starts with all that its parent read."""

    def __init__(self, checkout: File) -> None:
        self._root = os.path.join(os.path.realpath(checkout), "")  # noqa: PTH118
        self._files: set[str] = set()
        self._whole: set[str] = set()
        self._names: dict[str, str | None] = {}  # by absolute path, as code objects have it
        self._shared: set[int] = set()
        self._report: Callable[[Event], None] = lambda _: None
        self._is_forking = False
        for module in list(sys.modules.values()):  # Such as a sitecustomize.
            self._add(self._name_of(getattr(module, "__file__", None)))
        calls = watch_calls()
        self._functions = Functions(calls) if calls else None
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "import": self._imported,
        }
        self._handlers.update(dict.fromkeys(_SPAWNS, self._spawned))
        if calls:
            self._watch_linecache()
            self._handlers.update(
                {
                    "exec": self._executed,
                    "object.__getattr__": self._looked_into,
                    "code.__new__": self._code_made,
                    # What a fork calls stays in the fork.
                    **dict.fromkeys(("os.fork", "os.forkpty", *calls.blinded_by), self._blinded),
                }
            )
        sys.addaudithook(self._audit)

    def fork(self) -> int:
        """For the server, which takes nothing back from its forks."""
        self._is_forking = True
        try:
            return os.fork()
        finally:
            self._is_forking = False

    def note_shared(self) -> None:
        """What has been used until now is stored once, for all the jobs forked from here."""
        self._shared = self._functions.used() if self._functions else set()

    def report_to(self, send: Callable[[Event], None]) -> None:
        """From now on each file is reported at once, so that a crash hides none."""
        self._report = send
        send(FilesRead(sorted(self._files)))

    def report_functions(self) -> None:
        functions = self._functions
        if functions and is_working(functions.calls):
            whole = self._whole | (self._files - functions.files)
            own = functions.used() - self._shared
            self._report(FunctionsUsed(sorted(whole), sorted(self._shared), sorted(own)))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._handlers:
            self._handlers[event](*arguments)

    def _opened(self, file: Any = None, *_: Any) -> None:
        if name := self._name_of(file):
            opener = sys._getframe(1).f_back
            self._add(name, whole=not (_is_importing(opener) or _is_quoting(opener)))

    def _spawned(self, program: Any = None, *_: Any) -> None:
        if str(program).rpartition("/")[2] not in _HARMLESS:
            self._add(EVERYTHING)

    def _imported(self, module: Any = None, *_: Any) -> None:
        if module in _SPAWNERS:
            self._add(EVERYTHING)

    def _blinded(self, *_: Any) -> None:
        if not self._is_forking:
            self._functions = None

    def _executed(self, code: Any = None, *_: Any) -> None:
        is_module = isinstance(code, CodeType) and code.co_name == "<module>"
        if self._functions and is_module and (file := self._source_name(code.co_filename)):
            self._functions.add_module(file, code)

    def _looked_into(self, owner: Any = None, attribute: Any = None, *_: Any) -> None:
        if attribute == "__code__":
            for code in gc.get_referents(owner):  # To ask for `__code__` would bring us here again.
                if type(code) is CodeType:
                    self._code_made(None, code.co_filename, code.co_name)

    def _code_made(self, _code: Any = None, path: Any = None, name: Any = None, *_: Any) -> None:
        if self._functions and (file := self._source_name(path)):
            self._functions.examined(file, name)

    def _watch_linecache(self) -> None:
        """It hands out the text of a file that it has once opened, with no audit event."""
        plain = linecache.getlines

        def getlines(filename: Any, module_globals: Any = None) -> list[str]:
            if (name := self._source_name(filename)) and not _is_quoting(sys._getframe()):
                self._add(name)
            return plain(filename, module_globals)

        linecache.getlines = getlines

    def _source_name(self, path: Any) -> str | None:
        """Remembers, as `inspect` asks for the same few files thousands of times."""
        if not isinstance(path, str) or not path.startswith("/"):
            return None if str(path).startswith("<") else self._name_of(path)
        if path not in self._names:
            self._names[path] = self._name_of(path)
        return self._names[path]

    def _name_of(self, file: Any) -> str | None:
        """None for all but a Python file of the checkout."""
        if not isinstance(file, (str, bytes, os.PathLike)):
            return None
        # An error here would become the compiler's.
        with contextlib.suppress(ValueError, OSError):
            path = os.fsdecode(file)
            if path.endswith(".pyc"):
                path = importlib.util.source_from_cache(path)
            path = os.path.realpath(path)
            if path.endswith(".py") and path.startswith(self._root):
                return path[len(self._root) :]
        return None

    def _add(self, name: str | None, whole: bool = True) -> None:
        if name and whole:
            self._whole.add(name)
        if name and name not in self._files:
            self._files.add(name)
            self._report(FilesRead([name]))


def _is_importing(opener: FrameType | None) -> bool:
    """The same function also reads files for `get_source` and `pkgutil.get_data`."""
    caller = opener and opener.f_back
    if not opener or not caller:
        return False
    in_importlib = all("importlib._bootstrap" in f.f_code.co_filename for f in (opener, caller))
    return in_importlib and caller.f_code.co_name == "get_code"


def _is_quoting(reader: FrameType | None) -> bool:
    """Whether a file is read only to show a line that is running, as a traceback does."""
    while reader:
        module = reader.f_globals.get("__name__")
        if module in _QUOTERS or (module == "inspect" and reader.f_code.co_name == "getframeinfo"):
            return True
        if module not in _READERS:
            break
        reader = reader.f_back
    return False
