"""Writes spooled records into the tables. Writing one twice changes nothing."""

import struct
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow
import pyarrow.compute

from zoowatch.zoo.records.results import PassRun
from zoowatch.zoo.store.arrivals import ORDERED_TABLES, next_arrival
from zoowatch.zoo.store.connections import Connection
from zoowatch.zoo.store.migrations import migrate_store, newest_format
from zoowatch.zoo.store.packing import (
    CODES,
    RECORD,
    TEXT_COLUMNS,
    TEXT_END,
    pack_passes,
    records_and_texts,
)
from zoowatch.zoo.store.spool import Record, Spool, Tables

# A later row replaces an earlier one with the same key.
KEYS = {
    "runs": ("id",),
    "builds": ("id", "label"),
    "inventories": ("build_id",),
    "models": ("id",),
    "machines": ("id",),
    "commits": ("id",),
    "timings": ("id",),
    "rounds": ("id",),
    "blames": ("job",),
    "bundles": ("id",),
    "announcements": ("id",),
    "reported": ("id",),
    "zoos": ("id",),
    "acknowledgements": ("id",),
    "deliveries": ("announcement", "recipient"),
    "lapses": ("excuse",),
    "patches": ("old", "new"),
    "removals": ("kind", "name"),
    "searches": ("id",),
    "jobs": ("key", "model", "build", "pipeline"),
}

# DuckDB keeps what it has written in memory until the connection ends.
_MOST_BATCHES = 6

Row = dict[str, Any]


_MISFITS = (
    LookupError, TypeError, ValueError, OverflowError, struct.error, duckdb.IntegrityError,
)  # fmt: skip


def ingest_some(connection: Connection, spool: Spool) -> None:
    """Write the oldest records of `spool`, and remove their files.

    A record that does not fit the tables is set aside, and holds up no other.
    """
    for files in islice(spool.batches(), _MOST_BATCHES):
        records = [record for record in map(spool.read, files) if record]
        if _try_to_write(connection, records):
            _write_one_by_one(connection, spool, files)
        for file in files:
            file.unlink(missing_ok=True)
        pyarrow.default_memory_pool().release_unused()


def _write_one_by_one(connection: Connection, spool: Spool, files: list[Path]) -> None:
    for file in files:
        if not file.exists():  # It could not be read, and has been set aside.
            continue
        record = spool.read(file)
        if not record:
            continue
        if error := _try_to_write(connection, [record]):
            _write_jobs_that_fit(connection, record)
            spool.set_aside(file, error)


def _try_to_write(connection: Connection, records: list[Record]) -> str | None:
    """Write all of `records`. If one does not fit, write none and return what is wrong."""
    connection.begin()
    try:
        _write(connection, [_upgraded(connection, record) for record in records])
    except _MISFITS as error:
        connection.rollback()
        return repr(error)
    connection.commit()
    return None


def _write_jobs_that_fit(connection: Connection, record: Record) -> None:
    """Write what can be saved of a `record` that does not fit, by halving its jobs.

    A job's attempts stay together: without one of them, a flaky job could pass.
    """
    try:
        jobs = list(dict.fromkeys(attempt["job"] for attempt in record.tables["attempts"]))
    except _MISFITS:
        return
    if len(jobs) < 2:
        return
    middle = len(jobs) // 2
    for half in (set(jobs[:middle]), set(jobs[middle:])):
        attempts = [row for row in record.tables["attempts"] if row["job"] in half]
        part = Record(record.version, record.tables | {"attempts": attempts})
        if _try_to_write(connection, [part]):
            _write_jobs_that_fit(connection, part)


def _upgraded(connection: Connection, record: Record) -> Tables:
    """Return the rows of `record` in today's format.

    Those of an older format go through the migrations, in a store of their own in memory.
    """
    if record.version >= newest_format():
        return record.tables
    try:
        with connection.cursor() as scratch:
            scratch.execute("ATTACH ':memory:' AS spooled; USE spooled")
            return _migrated(scratch, record)
    finally:
        with connection.cursor() as cleaner:
            cleaner.execute("DETACH DATABASE IF EXISTS spooled")


def _migrated(scratch: Connection, record: Record) -> Tables:
    scratch.execute("CREATE TABLE zoowatch_format AS SELECT 0 AS version")
    migrate_store(scratch, 0, record.version)
    passes_by_attempt = {}
    for number, attempt in enumerate(record.tables.get("attempts", ())):
        attempt["number"] = number
        passes_by_attempt[attempt["id"]] = attempt["passes"]
    for table, rows in record.tables.items():
        if table not in _table_names(scratch):
            raise LookupError(f"there is no table {table}")
        _stage(scratch, table, rows)
        scratch.execute(f"INSERT INTO raw.{table} FROM incoming")
    migrate_store(scratch, record.version, newest_format())

    tables = {}
    for table in _table_names(scratch):
        if rows := scratch.sql(f"FROM raw.{table}").to_arrow_table().to_pylist():
            tables[table] = rows
    for attempt in tables.get("attempts", ()):
        attempt["passes"] = passes_by_attempt[attempt["id"]]
    return tables


def _table_names(connection: Connection) -> list[str]:
    query = """
        SELECT table_name FROM duckdb_tables()
        WHERE database_name = current_database() AND schema_name = 'raw'
    """
    return [name for (name,) in connection.sql(query).fetchall()]


def _write(connection: Connection, records: list[Tables]) -> None:
    rows: dict[str, list[Row]] = defaultdict(list)
    for arrival, record in enumerate(records, next_arrival(connection)):
        for table, more in record.items():
            if table in ORDERED_TABLES:
                for row in more:
                    row["arrival"] = arrival
            rows[table] += more
    if unknown := rows.keys() - {*KEYS, "attempts"}:
        raise LookupError(f"there is no table {min(unknown)}")
    for table in KEYS:
        if rows[table]:
            _replace_rows(connection, table, rows[table])
    if rows["attempts"]:
        _append_attempts(connection, rows["attempts"])


def _replace_rows(connection: Connection, table: str, rows: list[Row]) -> None:
    """Write `rows` to `table`, in place of any that have the same key."""
    key = KEYS[table]
    newest = {}
    for row in rows:
        newest[tuple(row[column] for column in key)] = row
    _stage(connection, table, list(newest.values()))
    same = " AND ".join(f"old.{column} = incoming.{column}" for column in key)
    connection.execute(f"DELETE FROM raw.{table} old USING incoming WHERE {same}")
    connection.execute(f"INSERT INTO raw.{table} FROM incoming")


def restate(connection: Connection, since: int) -> None:
    """Work out the standing of the jobs that have an attempt numbered above `since`."""
    connection.execute(f"""
        DELETE FROM derived.stretches
        WHERE job IN (SELECT job FROM raw.attempts WHERE number > {since:d});
        INSERT INTO derived.stretches FROM raw.stretches_of({since:d});
    """)
    if connection.sql("SELECT 1 FROM derived.stretches WHERE is_replaced LIMIT 1").fetchall():
        connection.execute("""
            UPDATE derived.stretches s SET changes_since = changes
            FROM derived.stale_stretches stale
            WHERE (s.job, s.number) = (stale.job, stale.number) AND changes_since != changes
        """)


def last_attempt(connection: Connection) -> int:
    ((last,),) = connection.sql("SELECT coalesce(max(number), 0) FROM raw.attempts").fetchall()
    return int(last)


def _append_attempts(connection: Connection, attempts: list[Row]) -> None:
    """Number and write those of `attempts` that the store lacks, with their pass runs."""
    by_id = {attempt["id"]: attempt for attempt in attempts}
    connection.register("incoming", pyarrow.table({"id": list(by_id)}))
    stored = connection.sql("SELECT id FROM raw.attempts JOIN incoming USING (id)").fetchall()
    for (known,) in stored:
        del by_id[known]
    if not by_id:
        return
    last = last_attempt(connection)
    fresh = list(by_id.values())
    for number, attempt in enumerate(fresh, last + 1):
        attempt["number"] = number
    _stage(connection, "attempts", fresh)
    connection.execute("INSERT INTO raw.attempts FROM incoming")
    restate(connection, last)

    runs = _pass_runs(fresh, _schema(connection, "pass_runs"))
    connection.register("incoming", runs)
    connection.execute("INSERT INTO raw.pass_runs FROM incoming")


def _pass_runs(attempts: list[Row], schema: Any) -> Any:
    """Decode the pass runs of `attempts`, column by column, into a table with this `schema`."""
    packed = []
    for attempt in attempts:
        passes = attempt["passes"]
        if isinstance(passes, list):  # The attempt was spooled as a plain row.
            passes = pack_passes([PassRun(*run) for run in passes])
        packed.append(passes)
    blocks, joined = zip(*map(records_and_texts, packed), strict=True)
    layout = [(name, f"<{code}") for name, code in CODES.items()]
    records = np.frombuffer(b"".join(blocks), layout)
    counts = [len(block) // RECORD.size for block in blocks]
    split = pyarrow.compute.split_pattern(pyarrow.array(joined, pyarrow.binary()), TEXT_END)
    texts = split.values.cast(pyarrow.string())
    # A pass run names a text by its place among the texts of its own attempt.
    first_text = np.repeat(split.offsets.to_numpy()[:-1], counts)
    columns = {"attempt": np.repeat([attempt["number"] for attempt in attempts], counts)}
    for name, code in CODES.items():
        values = records[name].copy()
        is_none = np.isnan(values) if code == "d" else values < 0
        if name in TEXT_COLUMNS:
            columns[name] = texts.take(pyarrow.array(values + first_text, mask=is_none))
        else:
            columns[name] = pyarrow.array(values, mask=is_none)
    return pyarrow.table(columns).select(schema.names).cast(schema)


def _stage(connection: Connection, table: str, rows: list[Row]) -> None:
    """Make `rows` the view `incoming`, with the columns of `table`."""
    schema = _schema(connection, table)
    elsewhere = {"passes"} if table == "attempts" else set()  # Pass runs have their own table.
    _refuse_unknown(set().union(*rows) - elsewhere, schema.names, table)
    for column in schema:
        item_type = getattr(column.type, "value_type", None)
        if item_type is None or not pyarrow.types.is_struct(item_type):
            continue
        fields: set[str] = set()
        for row in rows:
            for item in row.get(column.name) or ():
                fields.update(item)
        _refuse_unknown(fields, item_type.names, f"{table}.{column.name}")
    # Through Arrow, rows go in a hundred times faster than through executemany.
    structs = pyarrow.array(rows, pyarrow.struct(schema))
    connection.register("incoming", pyarrow.Table.from_struct_array(structs))


def _refuse_unknown(fields: set[str], columns: list[str], table: str) -> None:
    """Refuse `fields` that are not among `columns`, as Arrow would drop them without a word."""
    if unknown := fields - set(columns):
        raise LookupError(f"{table} has no column {min(unknown)}")


def _schema(connection: Connection, table: str) -> Any:
    return connection.sql(f"FROM raw.{table} LIMIT 0").to_arrow_table().schema
