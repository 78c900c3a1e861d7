"""Finds jobs by their keys, on whatever builds they ran."""

import json
from collections.abc import Collection
from dataclasses import fields

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import (
    RESULT_COLUMNS,
    STRINGS,
    Scope,
    read_rows,
    results_about,
)


def keys_starting(store: Store, start: str) -> list[str]:
    query = "SELECT DISTINCT key FROM raw.jobs WHERE starts_with(key, ?)"
    with store.reading() as connection:
        return [key for (key,) in connection.execute(query, [start]).fetchall()]


def results_by_key(store: Store, keys: Collection[str]) -> list[Result]:
    """Return these jobs' results, under each name that they have had."""
    query = f"""
        SELECT {RESULT_COLUMNS}
        FROM (FROM planned WHERE key IN {STRINGS}) LEFT JOIN details USING (number)
        ORDER BY arrival
    """
    return results_about(store, builds_of_jobs(store, keys), Scope(), query, json.dumps([*keys]))


def builds_of_jobs(store: Store, keys: Collection[str]) -> list[Build]:
    """Return the builds that these jobs ran on, also one whose label now means another build."""
    query = f"""
        SELECT {", ".join(field.name for field in fields(Build))} FROM raw.builds
        WHERE (id, label) IN (SELECT (build_id, build) FROM raw.jobs WHERE key IN {STRINGS})
        ORDER BY arrival
    """
    return [Build(**row) for row in read_rows(store, query, json.dumps([*keys]))]
