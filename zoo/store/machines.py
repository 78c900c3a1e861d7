"""Queries about machines, and about the results that a change of one has put in doubt."""

import json
from collections.abc import Collection
from typing import NamedTuple

from zoowatch.zoo.records.machines import Machine
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.job_keys import builds_of_jobs
from zoowatch.zoo.store.rows import (
    RESULT_COLUMNS,
    STRINGS,
    Scope,
    read_rows,
    results_about,
)


class Unsettled(NamedTuple):
    """The keys of the jobs that must run again before their results hold for today's machine."""

    stale: set[str]  # The machine has since changed for the same job on another build.
    turning: dict[str, int]  # It has only so many attempts that are unlike the earlier ones.


def unsettled_jobs(store: Store, keys: Collection[str]) -> Unsettled:
    query = f"""
        SELECT job, is_turning, tested FROM derived.standing
        WHERE (is_turning OR changes_since > 0) AND job IN {STRINGS}
    """
    with store.reading() as connection:
        rows = connection.execute(query, [json.dumps([*keys])]).fetchall()
    unsettled = Unsettled(set(), {})
    for job, is_turning, attempts in rows:
        if is_turning:
            unsettled.turning[job] = attempts
        else:
            unsettled.stale.add(job)
    return unsettled


def identities_hit_by_a_change(store: Store) -> set[str]:
    """Return the identities of the jobs for which the machine was ever seen to change."""
    query = "SELECT DISTINCT identity FROM derived.machine_changes"
    with store.reading() as connection:
        return {identity for (identity,) in connection.sql(query).fetchall()}


def replaced_results(store: Store, keys: Collection[str]) -> dict[str, Result]:
    """Return, by key, the last result that a change of machine has replaced in each of `keys`."""
    query = f"""
        SELECT {RESULT_COLUMNS}
        FROM (FROM stretches WHERE is_replaced AND outcome != 'untested' AND key IN {STRINGS})
        JOIN details USING (number) ORDER BY number
    """
    builds = builds_of_jobs(store, keys)
    results = results_about(store, builds, Scope(), query, json.dumps([*keys]))
    return {result.job: result for result in results}


def stored_machine(store: Store, machine_id: str | None) -> Machine | None:
    query = f"SELECT {', '.join(Machine.__annotations__)} FROM raw.machines WHERE id = ?"
    rows = read_rows(store, query, machine_id)
    return Machine(**rows[0]) if rows else None
