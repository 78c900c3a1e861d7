"""Attaches a store's file to DuckDB, copies it, and words what goes wrong with the file."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import duckdb

from zoowatch.zoo.support.errors import UserError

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


@contextmanager
def connect(path: Path, write: bool, alone: bool = False) -> Iterator[Connection]:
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
            if "Could not set lock" not in str(error):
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


def remove_database(database: Path) -> None:
    for file in (database, Path(f"{database}.wal")):
        file.unlink(missing_ok=True)


def copy_store(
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
