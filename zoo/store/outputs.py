"""The stored summaries of jobs' outputs."""

import json
from collections.abc import Sequence

from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.tokens import TokenCounts
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import STRINGS, Row, read_rows
from zoowatch_probe.protocol import MOST_OUTPUTS

# It takes the keys of the old jobs, and those of the new ones.
_PAIRS = """
    (
        SELECT unnest(old) AS old, unnest(new) AS new, generate_subscripts(old, 1) - 1 AS place
        FROM (SELECT json_extract_string(?, '$[*]') AS old, json_extract_string(?, '$[*]') AS new)
    )
    JOIN raw.verdicts a ON a.job = old JOIN raw.verdicts b ON b.job = new
"""
_ARE_SAME = "[o.digest FOR o IN a.outputs] = [o.digest FOR o IN b.outputs]"


def wrong_outputs(store: Store, build: str) -> dict[str, list[Row]]:
    """Return the summaries of each job whose outputs are wrong on that `build`, by its key."""
    query = """
        SELECT job, outputs FROM raw.verdicts
        WHERE outcome = 'mismatch' AND outputs IS NOT NULL
            AND job IN (SELECT key FROM raw.jobs WHERE build = ?)
    """
    return {row["job"]: row["outputs"] for row in read_rows(store, query, build)}


def differing_outputs(
    store: Store, pairs: Sequence[tuple[Result, Result]]
) -> list[tuple[Result, list[Row], list[Row]]]:
    """Return the new result and both summaries, for each of `pairs` whose outputs differ."""
    query = f"""
        SELECT place, a.outputs AS old, b.outputs AS new FROM {_PAIRS}
        WHERE NOT {_ARE_SAME} ORDER BY place
    """
    rows = read_rows(store, query, *_keys(pairs))
    differing = []
    for row in rows:
        _, new = pairs[row["place"]]
        differing.append((new, row["old"], row["new"]))
    return differing


def count_identical(store: Store, pairs: Sequence[tuple[Result, Result]]) -> int:
    """Count the `pairs` that have a summary of each of their outputs, and differ in no bit."""
    query = f"""
        SELECT count(*) AS jobs FROM {_PAIRS}
        WHERE {_ARE_SAME} AND len(b.outputs) BETWEEN 1 AND {MOST_OUTPUTS - 1}
    """
    return int(read_rows(store, query, *_keys(pairs))[0]["jobs"])


def token_counts(store: Store, results: Sequence[Result]) -> list[TokenCounts]:
    """Return the counts of those `results` that are of language models."""
    query = f"""
        SELECT job, unnest(tokens), list_median(latencies_ms) AS ms FROM raw.verdicts
        WHERE tokens IS NOT NULL AND job IN {STRINGS}
    """
    found = read_rows(store, query, json.dumps([result.job for result in results]))
    rows = {row.pop("job"): row for row in found}
    counts = []
    for result in results:
        if row := rows.get(result.job):
            counts.append(
                TokenCounts(result.model, result.build, result.pipeline, result.target, **row)
            )
    return counts


def _keys(pairs: Sequence[tuple[Result, Result]]) -> tuple[str, str]:
    return json.dumps([old.job for old, _ in pairs]), json.dumps([new.job for _, new in pairs])
