"""The stored summaries of jobs' outputs."""

import json
from collections.abc import Sequence

from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Row, rows_of


def wrong_outputs(store: Store, build: str) -> dict[str, list[Row]]:
    """Return the summaries of each job whose outputs are wrong on that `build`, by its key."""
    query = """
        SELECT job, outputs FROM raw.verdicts
        WHERE outcome = 'mismatch' AND outputs IS NOT NULL
            AND job IN (SELECT key FROM raw.jobs WHERE build = ?)
    """
    with store.reading() as connection:
        return {row["job"]: row["outputs"] for row in rows_of(connection, query, build)}


def differing_outputs(
    store: Store, pairs: Sequence[tuple[Result, Result]]
) -> list[tuple[Result, list[Row], list[Row]]]:
    """Return the new result and both summaries, for each of `pairs` whose outputs differ."""
    query = """
        WITH pairs AS (
            SELECT unnest(old) AS old, unnest(new) AS new, generate_subscripts(old, 1) - 1 AS place
            FROM (
                SELECT json_extract_string(?, '$[*]') AS old, json_extract_string(?, '$[*]') AS new
            )
        )
        SELECT place, a.outputs AS old, b.outputs AS new
        FROM pairs JOIN raw.verdicts a ON a.job = old JOIN raw.verdicts b ON b.job = new
        WHERE [o.digest FOR o IN a.outputs] != [o.digest FOR o IN b.outputs] ORDER BY place
    """
    old_keys = json.dumps([old.job for old, _ in pairs])
    new_keys = json.dumps([new.job for _, new in pairs])
    with store.reading() as connection:
        rows = rows_of(connection, query, old_keys, new_keys)
    differing = []
    for row in rows:
        _, new = pairs[row["place"]]
        differing.append((new, row["old"], row["new"]))
    return differing
