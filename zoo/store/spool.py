"""Results on their way into the database. Once a result is spooled, nothing can lose it."""

import json
import logging
import os
import time
import uuid
from pathlib import Path
from typing import Any

from zoo.errors import UserError

_log = logging.getLogger("zoowatch.store")

# Rows by table. An attempt's row holds its pass runs.
Record = dict[str, list[dict[str, Any]]]


class Spool:
    def __init__(self, database: Path) -> None:
        self.folder = Path(f"{database}.spool")

    def put(self, record: Record, version: int) -> None:
        # Names sort in the order of writing.
        path = self.folder / f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}.json"
        draft = path.with_suffix(".tmp")
        # Compilers print all sorts of bytes, and DuckDB takes only valid UTF-8.
        content = json.dumps([version, record], ensure_ascii=False).encode(errors="replace")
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

    def waiting(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def read(self, path: Path) -> Record | None:
        """A file that cannot be read is set aside, so that it does not hold up the others."""
        try:
            _version, record = json.loads(path.read_bytes())
            return dict(record)
        except (ValueError, TypeError) as error:
            self.set_aside(path, error)
            return None

    def set_aside(self, path: Path, reason: Exception) -> None:
        kept = path.rename(path.with_suffix(".unreadable"))
        _log.warning("A record does not fit the store, and was left in %s: %s", kept, reason)
