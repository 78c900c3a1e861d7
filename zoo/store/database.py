"""Opening the store. Connections are short, so that several commands can share it."""

import os
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import duckdb

from zoowatch.zoo.store.migrations import migrate_store, newest_format
from zoowatch.zoo.store.spool import NewRecord, Spool
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.locks import turn

EXPORT_MANIFEST = "zoowatch-export.json"
_STORAGE = "v1.5.0"  # So that older DuckDB clients can read the file.
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "storage_compatibility_version": _STORAGE,
    # It would hold every column of all jobs for a query that reads them twice.
    "disabled_optimizers": "common_subplan",
    # Else an instance that is kept holds on to hundreds of MB that it has freed.
    "allocator_flush_threshold": "16MiB",
    "allocator_bulk_deallocation_flush_threshold": "16MiB",
}
# A checkpoint writes a table's last group anew. DuckDB's 122,880 attempts would take 250 MB for it.
_ROW_GROUP = 61_440
_LOCK_SECONDS = 10

Connection = duckdb.DuckDBPyConnection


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
        """Open a store, making it first if need be."""
        store = cls.of_format(path, newest_format())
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
    def open(cls, path: Path) -> "Store":
        """Open a store that exists, with whatever a stopped run left in its spool."""
        store = cls(path)
        if not store.exists():
            raise UserError(f"There is no store at {path}. Use `zoowatch run` first, or --store.")
        if store.is_writable:
            store.catch_up()
        return store

    @property
    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)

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
        with turn(self.path, write=False), self._connect(self.path, write=False) as connection:
            outdated = self._format(connection) < newest_format()
        if outdated:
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
                    _remove(draft)
                    _copy(connection, draft, changes, parameters)
                shutil.copymode(self.path, draft)
                draft.replace(self.path)
            except duckdb.OperationalError as error:
                raise UserError(
                    f"Could not write a copy of {self.path}, which is unchanged: {error}"
                ) from error
            finally:
                _remove(draft)

    def _make(self, version: int) -> None:
        draft = Path(f"{self.path}.new")
        with turn(self.path, write=True):
            if self.exists():
                return
            _remove(draft)
            with self._connect(draft, write=True, alone=True) as connection:
                connection.execute("CREATE TABLE zoowatch_format AS SELECT 0 AS version")
                migrate_store(connection, 0, version)
            draft.replace(self.path)

    @contextmanager
    def _connect(self, path: Path, write: bool, alone: bool = False) -> Iterator[Connection]:
        """Attach `path` to a DuckDB that is kept, as starting one costs more than most queries.

        With `alone`, nothing that the caller sets or makes outlives the connection.
        """
        idle = [] if alone else _idle_instances(path, write)
        try:
            instance = idle.pop()
        except IndexError:
            instance = _start_instance(path, write)
        try:
            _attach(instance, path, write)
            with instance.cursor() as connection:
                yield connection.execute("USE store")
            instance.execute("DETACH store")
        except BaseException as error:
            instance.close()
            if _is_damage(error):
                raise _damaged(path, error) from error
            raise
        if alone:
            instance.close()
        else:
            idle.append(instance)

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


@lru_cache(maxsize=4)
def _idle_instances(path: Path, write: bool) -> list[Connection]:
    """Return the one list in which the unused DuckDBs for `path` wait."""
    return []


def _start_instance(path: Path, write: bool) -> Connection:
    """Start a DuckDB. Unless it is to `write`, it can open no file but the store at `path`."""
    instance = duckdb.connect(config=_SETTINGS)
    if not write:
        # It looks for the last two after a writer was killed in a checkpoint.
        endings = ("", ".wal", ".wal.checkpoint", ".wal.recovery")
        instance.execute("SET allowed_paths = ?", [[f"{path}{ending}" for ending in endings]])
        instance.execute("SET enable_external_access = false")
    return instance


def _is_damage(error: BaseException) -> bool:
    """Decide whether `error` means that the store's file is damaged.

    DuckDB raises the same classes for a full disk, so often only its words tell.
    """
    if isinstance(error, duckdb.SerializationException):
        return True
    is_about_a_file = isinstance(error, duckdb.IOException | duckdb.FatalException)
    if is_about_a_file and "Could not read enough bytes" in str(error):
        return True
    return isinstance(error, duckdb.Error) and "corrupt database" in str(error).lower()


def _damaged(path: Path, error: BaseException) -> UserError:
    return UserError(
        f"The store {path} is damaged, and was left as it is. Put back a copy of it. Or move it "
        "away to start a new one, which `zoowatch import` can fill from an export. "
        f"DuckDB says: {error}"
    )


def _attach(instance: Connection, path: Path, write: bool) -> None:
    """Attach `path` as `store`, waiting a while if another program holds it."""
    deadline = time.monotonic() + _LOCK_SECONDS
    options = f"TYPE duckdb, READ_ONLY {not write}, ROW_GROUP_SIZE {_ROW_GROUP}"
    while True:
        try:
            instance.execute(f"ATTACH {quoted(path)} AS store ({options})")
            return
        except duckdb.Error as error:
            if _is_damage(error):
                raise
            is_locked = "lock" in str(error).lower().replace("block", "")
            if not is_locked:
                raise UserError(
                    f"Cannot open the store {path}: {error}\nChoose another with --store."
                ) from error
            if time.monotonic() > deadline:
                raise UserError(
                    f"Another program holds {path} open. Close it, and try again; finished "
                    f"results are safe. DuckDB says: {error}"
                ) from error
            time.sleep(0.1)


def quoted(text: object, mark: str = "'") -> str:
    return f"{mark}{str(text).replace(mark, 2 * mark)}{mark}"


def _remove(database: Path) -> None:
    for file in (database, Path(f"{database}.wal")):
        file.unlink(missing_ok=True)


def _copy(
    connection: Connection, to: Path, changes: Mapping[str, str], parameters: Mapping[str, object]
) -> None:
    """Copy the store to the file `to`, filling the tables in `changes` by their queries."""
    tables = connection.sql(
        "SELECT schema_name || '.' || table_name FROM duckdb_tables()"
    ).fetchall()
    connection.execute(f"""
        CHECKPOINT;
        ATTACH {quoted(to)} AS draft_of_store (STORAGE_VERSION '{_STORAGE}');
        COPY FROM DATABASE store TO draft_of_store (SCHEMA);
    """)
    for (table,) in tables:
        source = changes.get(table, f"FROM {table}")
        query = f"INSERT INTO draft_of_store.{table} {source}"
        given = parameters if table in changes else None
        try:  # Left alone, DuckDB keeps all that it has read in memory.
            connection.execute("SET memory_limit = '512MiB'; SET threads = 1").execute(query, given)
        except duckdb.OutOfMemoryException:
            connection.execute("RESET memory_limit").execute(query, given)
    connection.execute("DETACH draft_of_store")
