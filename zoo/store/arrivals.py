"""The order in which the store got its rows. No time of day orders anything, as clocks jump.

Ingestion numbers each record above all that the store holds, and its rows keep that number as their
`arrival`, also in an export. Attempts have a `number` of their own.
"""

import duckdb

from zoowatch.zoo.records.results import now

ORDERED_TABLES = (
    "runs", "builds", "jobs", "searches", "timings", "bundles", "removals", "rounds", "reported",
    "announcements", "deliveries", "acknowledgements",
)  # fmt: skip


def next_arrival(connection: duckdb.DuckDBPyConnection) -> int:
    """Return a number that is above the `arrival` of every row in the store.

    It is no lower than the time, so that an import can interleave two stores that have never seen
    each other's rows. Nothing else says which of those came first.
    """
    highest = ", ".join(f"(SELECT max(arrival) FROM raw.{table})" for table in ORDERED_TABLES)
    ((last,),) = connection.execute(f"SELECT greatest(0, {highest})").fetchall()
    return max(int(last) + 1, now())
