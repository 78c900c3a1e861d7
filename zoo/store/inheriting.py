"""Queries for the results that one commit can take from another."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.results import FACTS, Attempt, with_enums
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import STRINGS, rows_of

# Times and pass runs are not handed on: they were not measured on the later commit.
_HANDED_ON = f"""
    outcome, stage, pass_name, message, diagnostic, goal, faults, checkers, composites, footprint,
    fallbacks, passes_before, frozen, printed, drift, score, outputs, unknown_types,
    max_error, relative_error, checksums,
    coalesce(unreadable, false) AS unreadable, {", ".join(FACTS)}
"""
_FIRM = "outcome NOT IN ('untested', 'flaky') AND changes_since = 0"


@dataclass
class Edits:
    """What differs between two commits' Python files."""

    files: list[str] = field(default_factory=list)
    beyond_bodies: list[str] = field(default_factory=list)  # those that reach whoever reads them
    functions: list[int] = field(default_factory=list)  # with a new body, in the other files


def shared_results(store: Store, jobs: Sequence[Job]) -> dict[str, Attempt]:
    """By job, the result of a commit that differs only in ignored paths."""
    query = f"""
        SELECT shares, build AS inherited_from, {_HANDED_ON}
        FROM raw.jobs JOIN raw.verdicts v ON job = key
        WHERE shares IN {STRINGS} AND {_FIRM} AND v.inherited_from IS NULL ORDER BY number
    """
    with store.reading() as connection:
        rows = rows_of(connection, query, json.dumps([job.shares for job in jobs if job.shares]))
    found = {row.pop("shares"): with_enums(row) for row in rows}
    return {job.key: Attempt(job.key, **found[job.shares]) for job in jobs if job.shares in found}


def tested_among(store: Store, labels: Sequence[str]) -> set[str]:
    query = f"""
        SELECT DISTINCT build FROM raw.jobs JOIN derived.standing ON job = key
        WHERE build IN {STRINGS} AND {_FIRM}
    """
    with store.reading() as connection:
        return {row["build"] for row in rows_of(connection, query, json.dumps(labels))}


def untouched_by(store: Store, keys: Iterable[str], edits: Edits, label: str) -> dict[str, Attempt]:
    """The results of those jobs, of the build `label`, that `edits` are known not to reach."""
    query = f"""
        WITH edits AS (
            SELECT ?::JSON::VARCHAR[] AS any_part, ?::JSON::VARCHAR[] AS beyond_bodies,
                ?::JSON::INTEGER[] AS bodies
        ), offered AS (
            FROM raw.verdicts WHERE job IN {STRINGS} AND {_FIRM}
        ), own AS (
            FROM raw.footprints WHERE id IN (SELECT footprint FROM offered)
        ), untouched_bases AS (
            SELECT id FROM raw.footprints, edits
            WHERE id IN (SELECT base FROM own) AND NOT list_has_any(files, beyond_bodies)
                AND NOT list_has_any(whole_files, any_part) AND NOT list_has_any(functions, bodies)
        )
        SELECT job, coalesce(inherited_from, ?) AS inherited_from, {_HANDED_ON}
        FROM offered WHERE footprint IN (
            SELECT id FROM own, edits WHERE CASE
                WHEN base IS NULL THEN files IS NOT NULL AND NOT list_has_any(files, any_part)
                ELSE base IN (FROM untouched_bases) AND NOT list_has_any(functions, bodies)
            END
        )
    """
    lists = [edits.files, edits.beyond_bodies, edits.functions, list(keys)]
    with store.reading() as connection:
        rows = rows_of(connection, query, *map(json.dumps, lists), label)
    return {row["job"]: Attempt(**with_enums(row)) for row in rows}
