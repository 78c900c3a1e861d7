"""Queries for the results that one commit can take from another."""

import json
from collections.abc import Iterable, Sequence

from zoo.jobs import Job
from zoo.results import Attempt
from zoo.store.database import Store
from zoo.store.rows import STRINGS, UNREADABLE, rows_of

# Times and pass runs are not handed on: they were not measured on the later commit.
_HANDED_ON = f"""
    outcome, stage, pass_name, message, diagnostic, goal, faults, checkers, composites, footprint,
    passes_before, frozen, printed, drift, score, outputs,
    {UNREADABLE} AS unreadable
"""
_FIRM = "outcome NOT IN ('untested', 'flaky')"


def shared_results(store: Store, jobs: Sequence[Job]) -> dict[str, Attempt]:
    """By job, the result of a commit that differs only in ignored paths."""
    query = f"""
        SELECT shares, build AS inherited_from, {_HANDED_ON}
        FROM raw.jobs JOIN raw.verdicts v ON job = key
        WHERE shares IN {STRINGS} AND {_FIRM} AND v.inherited_from IS NULL ORDER BY number
    """
    with store.reading() as connection:
        rows = rows_of(connection, query, json.dumps([job.shares for job in jobs if job.shares]))
    found = {row.pop("shares"): row for row in rows}
    return {job.key: Attempt(job.key, **found[job.shares]) for job in jobs if job.shares in found}


def tested_among(store: Store, labels: Sequence[str]) -> set[str]:
    query = f"""
        SELECT DISTINCT build FROM raw.jobs JOIN derived.standing ON job = key
        WHERE build IN {STRINGS} AND {_FIRM}
    """
    with store.reading() as connection:
        return {row["build"] for row in rows_of(connection, query, json.dumps(labels))}


def untouched_by(
    store: Store, keys: Iterable[str], files: Sequence[str], label: str
) -> dict[str, Attempt]:
    """The results of those jobs, of the build `label`, that are known to read none of `files`."""
    query = f"""
        SELECT job, coalesce(inherited_from, ?) AS inherited_from, {_HANDED_ON}
        FROM raw.verdicts WHERE job IN {STRINGS} AND {_FIRM} AND footprint IN (
            SELECT id FROM raw.footprints
            WHERE files IS NOT NULL AND NOT list_has_any(files, json_extract_string(?, '$[*]'))
        )
    """
    with store.reading() as connection:
        rows = rows_of(connection, query, label, json.dumps(list(keys)), json.dumps(files))
    return {row["job"]: Attempt(**row) for row in rows}
