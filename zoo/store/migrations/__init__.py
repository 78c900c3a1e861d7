"""Takes a store from an older format to a newer one.

The files whose names start with N take a store from format N - 1 to N, in the order of their names.
"""

from pathlib import Path

import duckdb

_HERE = Path(__file__).parent
STEPS = sorted(_HERE.glob("[0-9][0-9][0-9]*.sql"))


def newest_format() -> int:
    return int(STEPS[-1].name[:3])


def migrate_store(connection: duckdb.DuckDBPyConnection, version: int, wanted: int) -> None:
    """Migrate from format `version` to `wanted`. A failure leaves the store as it was."""
    connection.begin()
    for step in STEPS:
        if version < int(step.name[:3]) <= wanted:
            connection.execute(step.read_text())
    if wanted == newest_format():
        connection.execute((_HERE.parent / "views.sql").read_text())
    connection.execute("UPDATE zoowatch_format SET version = ?", [wanted])
    connection.commit()
