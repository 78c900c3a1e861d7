"""Which functions of a checkout's modules a process has used.

Only those of a module or a class count. A nested function or a lambda is a part of the one around
it, without whose call it cannot exist.
"""

from __future__ import annotations

import inspect
import zlib
from array import array
from types import CodeType
from typing import Iterator

from zoowatch_probe.server.call_counts import Calls


def function_id(file: str, name: str) -> int:
    """Of a name such as "Relu._impl_v1". Functions that share an id only cost each other reruns."""
    return zlib.crc32(f"{file}:{name}".encode(errors="surrogateescape")) >> 1


class Functions:
    def __init__(self, calls: Calls) -> None:
        self.calls = calls
        self.files: set[str] = set()
        self._modules: list[CodeType] = []  # They keep their functions' code alive.
        self._ids: dict[tuple[str, str], list[int]] = {}  # by file and unqualified name
        # Each one's address, then its id. Reading objects would copy their pages in every fork.
        self._table = array("Q")
        self._examined: set[int] = set()

    def add_module(self, file: str, module: CodeType) -> None:
        self._modules.append(module)
        for name, code in _functions_in(module, ""):
            number = function_id(file, name)
            self._ids.setdefault((file, code.co_name), []).append(number)
            self._table.extend((id(code), number))
        self.files.add(file)

    def examined(self, file: str, name: str) -> None:
        """A function's code was read or copied, so it can matter without ever running."""
        self._examined.update(self._ids.get((file, name), ()))

    def used(self) -> set[int]:
        has_run, table = self.calls.has_run, iter(self._table)
        return {number for at, number in zip(table, table) if has_run(at)} | self._examined


def _functions_in(scope: CodeType, prefix: str) -> Iterator[tuple[str, CodeType]]:
    for code in scope.co_consts:
        if not isinstance(code, CodeType):
            continue
        if code.co_flags & inspect.CO_OPTIMIZED:
            yield prefix + code.co_name, code
        else:  # A class's body.
            yield from _functions_in(code, f"{prefix}{code.co_name}.")
