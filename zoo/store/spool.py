"""Results on their way into the database. Once a result is spooled, nothing can lose it.

Each record is written, synced and then renamed, so a kill leaves it whole or absent. The next
command ingests what a killed one left.
"""

import contextlib
import json
import logging
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from zoowatch.zoo.store.packing import encode
from zoowatch.zoo.support.errors import UserError

_log = logging.getLogger("zoowatch.store")
_BATCH_BYTES = 16 << 20

# Rows by table. An attempt's row holds its pass runs.
Tables = dict[str, list[dict[str, Any]]]
# The same, where rows may be encoded already.
NewRecord = Mapping[str, Iterable[Mapping[str, Any] | bytes]]


class Record(NamedTuple):
    """The content of one spooled file."""

    version: int  # the format of the store that it was written for
    tables: Tables


class Spool:
    def __init__(self, database: Path) -> None:
        self.folder = Path(f"{database}.spool")

    def put(self, record: NewRecord, version: int, passes: Iterable[bytes] = ()) -> None:
        """Write `record`, which is in the store format `version`, to a new file.

        The file is a line of JSON, and then `passes`, the pass runs of its packed attempts.
        """
        path = self.folder / f"{self._next_number():020}-{uuid.uuid4().hex[:12]}.record"
        draft = path.with_suffix(".tmp")
        tables = []
        for table, rows in record.items():
            tables.append(b"%s:[%s]" % (encode(table), b",".join(map(_encoded, rows))))
        content = b"[%d,{%s}]\n%s" % (version, b",".join(tables), b"".join(passes))
        try:
            self.folder.mkdir(exist_ok=True)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise UserError(
                f"Cannot write to {self.folder}: {error.strerror}. Finished results are safe; "
                "make room or choose another --store, and run the same command again."
            ) from error

    def _next_number(self) -> int:
        """Return a number above that of every file here, so that names sort in writing order."""
        last = 0
        with contextlib.suppress(OSError):  # There is no folder yet, or `put` says what is wrong.
            for file in self.folder.iterdir():
                if number := re.match(r"\d+", file.name):
                    last = max(last, int(number[0]))
        return last + 1

    def waiting(self) -> list[Path]:
        """Return the files that are still to be ingested, the oldest first."""
        files = self.folder.glob("[0-9]*")
        return sorted(path for path in files if path.suffix not in (".tmp", ".unreadable"))

    def batches(self) -> Iterator[list[Path]]:
        """Yield the waiting files, in batches that fit in memory."""
        batch: list[Path] = []
        size = 0
        for path in self.waiting():
            batch.append(path)
            size += path.stat().st_size
            if size >= _BATCH_BYTES:
                yield batch
                batch = []
                size = 0
        if batch:
            yield batch

    def read(self, path: Path) -> Record | None:
        """Read the file at `path`. A damaged one is set aside, so that it holds up no other."""
        try:
            with path.open("rb") as file:
                version, content = json.loads(file.readline())
                tables = dict(content)
                for attempt in tables.get("attempts", ()):
                    size = attempt["passes"]
                    if isinstance(size, int):
                        attempt["passes"] = file.read(size)
                        if len(attempt["passes"]) != size:
                            raise ValueError("its end is missing")
            return Record(int(version), tables)
        except (ValueError, TypeError, KeyError) as error:
            self.set_aside(path, error)
            return None

    def set_aside(self, path: Path, reason: object) -> None:
        kept = path.rename(path.with_suffix(".unreadable"))
        _log.warning("A record does not fit the store, and was left in %s: %s", kept, reason)


def _encoded(row: Mapping[str, Any] | bytes) -> bytes:
    return row if isinstance(row, bytes) else encode(row)
