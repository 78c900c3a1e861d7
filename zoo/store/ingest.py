"""Writes spooled records into the tables. Writing one twice changes nothing."""

from collections import defaultdict
from typing import Any

import duckdb
import pyarrow

from zoo.results import PassRun
from zoo.store.spool import Record

# A later row replaces an earlier one with the same key.
KEYS = {
    "runs": ("id",),
    "builds": ("id", "label"),
    "models": ("id",),
    "footprints": ("id",),
    "commits": ("id",),
    "timings": ("id",),
    "rounds": ("id",),
    "blames": ("job",),
    "bundles": ("job",),
    "notices": ("id", "webhook"),
    "announcements": ("id",),
    "reported": ("id",),
    "zoos": ("id",),
    "removals": ("kind", "name"),
    "searches": ("id",),
    "jobs": ("key", "model", "build", "pipeline"),
}

# Jobs from before format 4 learn theirs when they are next planned, on any build.
_FILL_IN_IDENTITIES = """
    UPDATE raw.jobs SET identity = new.identity
    FROM (SELECT DISTINCT pairing, identity FROM incoming WHERE identity != pairing) new
    WHERE jobs.identity IS NULL AND jobs.pairing = new.pairing
"""

# Beside its columns, an attempt has its pass runs, and what is stored as its footprint.
_STORED_ELSEWHERE = {"attempts": {"passes", "touched", "functions"}}

Row = dict[str, Any]


class Malformed(Exception):
    """Some record does not fit the tables. None was written. The message says what is wrong."""


def ingest(connection: duckdb.DuckDBPyConnection, records: list[Record]) -> None:
    connection.begin()
    try:
        _write(connection, records)
    except (LookupError, TypeError, ValueError, OverflowError, duckdb.IntegrityError) as error:
        connection.rollback()
        raise Malformed(repr(error)) from error
    connection.commit()


def _write(connection: duckdb.DuckDBPyConnection, records: list[Record]) -> None:
    rows: dict[str, list[Row]] = defaultdict(list)
    for record in records:
        for table, more in record.items():
            rows[table] += more
    if unknown := rows.keys() - {*KEYS, "attempts"}:
        raise LookupError(f"there is no table {min(unknown)}")
    for table, key in KEYS.items():
        if rows[table]:
            newest = {tuple(row[column] for column in key): row for row in rows[table]}
            _stage(connection, table, list(newest.values()))
            same = " AND ".join(f"old.{column} = incoming.{column}" for column in key)
            connection.execute(f"DELETE FROM raw.{table} old USING incoming WHERE {same}")
            connection.execute(f"INSERT INTO raw.{table} FROM incoming")
            if table == "jobs":
                connection.execute(_FILL_IN_IDENTITIES)
    if rows["attempts"]:
        _append_attempts(connection, rows["attempts"])


def restate(connection: duckdb.DuckDBPyConnection, since: int) -> None:
    """Work out the standing of the jobs that have an attempt numbered above `since`."""
    jobs = f"(SELECT job FROM raw.attempts WHERE number > {since:d})"
    connection.execute(f"""
        CREATE OR REPLACE TEMPORARY VIEW touched AS FROM raw.attempts WHERE job IN {jobs};
        DELETE FROM derived.standing WHERE job IN {jobs};
        INSERT INTO derived.standing FROM raw.standing_of('touched');
    """)


def last_attempt(connection: duckdb.DuckDBPyConnection) -> int:
    ((last,),) = connection.sql("SELECT coalesce(max(number), 0) FROM raw.attempts").fetchall()
    return int(last)


def _append_attempts(connection: duckdb.DuckDBPyConnection, attempts: list[Row]) -> None:
    by_id = {attempt["id"]: attempt for attempt in attempts}
    connection.register("incoming", pyarrow.table({"id": list(by_id)}))
    for (known,) in connection.sql(
        "SELECT id FROM raw.attempts JOIN incoming USING (id)"
    ).fetchall():
        del by_id[known]
    last = last_attempt(connection)
    fresh: list[Row] = [
        attempt | {"number": last + i} for i, attempt in enumerate(by_id.values(), 1)
    ]
    _stage(connection, "attempts", fresh)
    connection.execute("INSERT INTO raw.attempts FROM incoming")
    restate(connection, last)

    runs = [(attempt["number"], *PassRun(*run)) for attempt in fresh for run in attempt["passes"]]
    if runs:
        columns = dict(zip(("attempt", *PassRun._fields), zip(*runs, strict=True), strict=True))
        connection.register("incoming", pyarrow.table(columns, _schema(connection, "pass_runs")))
        connection.execute("INSERT INTO raw.pass_runs FROM incoming")


def _stage(connection: duckdb.DuckDBPyConnection, table: str, rows: list[Row]) -> None:
    schema, elsewhere = _schema(connection, table), _STORED_ELSEWHERE.get(table, set())
    _refuse_unknown(set().union(*rows) - elsewhere, schema.names, table)
    for column in schema:
        if pyarrow.types.is_struct(item := getattr(column.type, "value_type", column.type)):
            items = (each for row in rows for each in row.get(column.name) or ())
            _refuse_unknown(set().union(*items), item.names, f"{table}.{column.name}")
    # Through Arrow, rows go in a hundred times faster than through executemany.
    connection.register("incoming", pyarrow.Table.from_pylist(rows, schema))


def _refuse_unknown(fields: set[str], columns: list[str], table: str) -> None:
    """Arrow would drop them without a word."""
    if unknown := fields - set(columns):
        raise LookupError(f"{table} has no column {min(unknown)}")


def _schema(connection: duckdb.DuckDBPyConnection, table: str) -> Any:
    return connection.sql(f"FROM raw.{table} LIMIT 0").to_arrow_table().schema
