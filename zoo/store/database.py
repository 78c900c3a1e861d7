"""Opening the store. Connections are short, so that several commands can share it.

They take turns by file locks, so a store needs a local disk. One of an older format is migrated in
one transaction. One of a newer format, or a damaged one, is refused and left as it is.
"""

import logging
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import duckdb

from zoowatch.zoo.store.connections import Connection, connect, copy_store, remove_database
from zoowatch.zoo.store.migrations import migrate_store, newest_format
from zoowatch.zoo.store.spool import NewRecord, Spool
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.locks import lock_files, turn

__all__ = ["EXPORT_MANIFEST", "Connection", "Store"]

_log = logging.getLogger("zoowatch.store")

EXPORT_MANIFEST = "zoowatch-export.json"


class Store:
    def __init__(self, path: Path) -> None:
        # Two names for one file must share its locks and its spool.
        self.path = path.resolve()
        if (self.path / EXPORT_MANIFEST).exists():
            own = f"{self.path.name}.duckdb"
            importing = shlex.join(["zoowatch", "import", str(self.path), "--store", own])
            raise UserError(
                f"{path} is an export, which is only read, and this command writes. Make a store "
                f"of it, and name that with --store: {importing}"
            )
        if self.path.is_dir():
            raise UserError(
                f"{path} is a folder. This command needs a store file: name one with --store."
            )
        self.spool = Spool(self.path)

    @classmethod
    def create(cls, path: Path) -> "Store":
        """Open a store to write to it, making it first if need be."""
        store = cls.of_format(path, newest_format())
        store.check_writable()
        store.catch_up()
        return store

    @classmethod
    def of_format(cls, path: Path, version: int) -> "Store":
        """Open the store at `path`. If there is none, make an empty one in format `version`."""
        store = cls(path)
        if not store.exists():
            try:
                store.path.parent.mkdir(parents=True, exist_ok=True)
                store._make(version)
            except (OSError, duckdb.IOException) as error:
                raise UserError(
                    f"Cannot make the store {path}: {error}. Choose another --store."
                ) from error
        return store

    @classmethod
    def open(cls, path: Path, must_write: bool = False) -> "Store":
        """Open a store that exists. If it is writable, upgrade it and take in its spool."""
        store = cls(path)
        if not store.exists():
            raise UserError(f"There is no store at {path}. Use `zoowatch run` first, or --store.")
        if must_write:
            store.check_writable()
        if store.is_writable:
            store.catch_up()
        elif store.spool.waiting():
            _log.warning(
                "This leaves out the results that wait in %s, as you may not write to the store. "
                "Any command of a user who may write to it stores them.",
                store.spool.folder,
            )
        return store

    @property
    def is_writable(self) -> bool:
        return not self._closed_to_us()

    def check_writable(self, *also: Path) -> None:
        """Refuse a store that cannot take results, before any work is done for it.

        `also` has other files that the command writes to.
        """
        if closed := self._closed_to_us(*also):
            raise UserError(
                f"The store {self.path} is read-only, and this command writes to it. Get the "
                f"right to write to {' and '.join(map(str, closed))}, or name another store with "
                "--store. That may be a writable copy of this one."
            )

    def _closed_to_us(self, *also: Path) -> list[Path]:
        """List what a writer needs and may not use. To lock a file, reading it is enough."""
        written = [self.path, self.path.parent, Path(f"{self.path}.wal"), self.spool.folder, *also]
        needs = dict.fromkeys(lock_files(self.path), os.R_OK) | dict.fromkeys(written, os.W_OK)
        return [path for path in needs if path.exists() and not os.access(path, needs[path])]

    def is_outdated(self) -> bool:
        with turn(self.path, write=False), self._connect(self.path, write=False) as connection:
            return self._format(connection) < newest_format()

    def exists(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def stamp(self) -> tuple[int, int]:
        """Return a value that changes whenever the tables do."""
        if not self.exists():
            return 0, 0
        stat = self.path.stat()
        return stat.st_mtime_ns, stat.st_size

    def put(self, record: NewRecord, passes: Iterable[bytes] = ()) -> None:
        """Spool `record`. Queries see it after the next `ingest`."""
        self.spool.put(record, newest_format(), passes)

    @contextmanager
    def reading(self, alone: bool = False) -> Iterator[Connection]:
        """Give a connection that can change nothing, and reach no other file."""
        with (
            turn(self.path, write=False),
            self._connect(self.path, write=False, alone=alone) as connection,
        ):
            if self._format(connection) < newest_format():
                raise UserError(
                    f"{self.path} is in an older format, and has not been upgraded. zoowatch "
                    "upgrades a store when it starts with the right to write to the file and its "
                    "folder. Give it that right, or copy the store and name the copy with --store."
                )
            yield connection

    @contextmanager
    def writing(self, migrate: bool = True, alone: bool = True) -> Iterator[Connection]:
        """Give the one connection that may write. With `migrate`, upgrade the store first."""
        with (
            turn(self.path, write=True),
            self._connect(self.path, write=True, alone=alone) as connection,
        ):
            version = self._format(connection)
            if migrate and version < newest_format():
                migrate_store(connection, version, newest_format())
            yield connection

    def catch_up(self) -> None:
        """Migrate, and move the spool into the tables."""
        if self.is_outdated():
            with self.writing():
                pass
        self.ingest()

    def ingest(self) -> None:
        """Move all that is in the spool now into the tables.

        Readers get their turn between the parts of a long backlog.
        """
        waiting = self.spool.waiting()
        while waiting := [file for file in waiting if file.exists()]:
            from zoowatch.zoo.store.ingest import ingest_some

            with self.writing(alone=False) as connection:
                ingest_some(connection, self.spool)

    def rewrite(self, changes: Mapping[str, str], **parameters: object) -> None:
        """Replace the store with a copy, as DuckDB never gives space back. All or nothing.

        `changes` has, for some tables, the query that fills them instead.
        """
        draft = Path(f"{self.path}.new")
        with turn(self.path, write=True):
            try:
                with self._connect(self.path, write=True, alone=True) as connection:
                    remove_database(draft)
                    copy_store(connection, draft, changes, parameters)
                shutil.copymode(self.path, draft)
                draft.replace(self.path)
            except duckdb.OperationalError as error:
                raise UserError(
                    f"Could not write a copy of {self.path}, which is unchanged: {error}"
                ) from error
            finally:
                remove_database(draft)

    def _make(self, version: int) -> None:
        draft = Path(f"{self.path}.new")
        with turn(self.path, write=True):
            if self.exists():
                return
            remove_database(draft)
            with self._connect(draft, write=True, alone=True) as connection:
                connection.execute("CREATE TABLE zoowatch_format AS SELECT 0 AS version")
                migrate_store(connection, 0, version)
            draft.replace(self.path)

    def _connect(
        self, path: Path, write: bool, alone: bool = False
    ) -> AbstractContextManager[Connection]:
        return connect(path, write, alone)

    def _format(self, connection: Connection) -> int:
        try:
            ((version,),) = connection.sql("SELECT version FROM zoowatch_format").fetchall()
        except duckdb.CatalogException:
            raise UserError(
                f"{self.path} is not a zoowatch store. Choose another with --store."
            ) from None
        if version > newest_format():
            raise UserError(
                f"{self.path} was written by a newer zoowatch: it has format {version}, and this "
                f"one reads up to {newest_format()}. Upgrade zoowatch, or choose another --store."
            )
        return int(version)
