"""Queries for the results that one commit can take from another."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.results import FACTS, Attempt, with_enums
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import IS_FINAL, STRINGS, read_rows

# Times and pass runs are not handed on: they were not measured on the later commit.
_HANDED_ON = f"""
    coalesce(inherited_from, build) AS inherited_from,
    coalesce(inherited_attempt, v.id) AS inherited_attempt,
    outcome, stage, pass_name, message, diagnostic, goal, faults, checkers, composites, imported,
    fallbacks, passes_before, frozen, printed, drift, score, tokens, outputs, unknown_types,
    max_error, relative_error, checksums, conversion, offloaded, left_behind,
    coalesce(unreadable, false) AS unreadable, {", ".join(FACTS)}
"""
_FIRM = f"{IS_FINAL} AND outcome != 'flaky' AND changes_since = 0"


class Offer(NamedTuple):
    """A result that a job can inherit, if its model imports as it did then."""

    attempt: Attempt
    import_ms: float  # CPU time


def shared_results(
    store: Store, jobs: Sequence[Job], by: Literal["shares", "code_path"]
) -> dict[str, Attempt]:
    """Return for each of `jobs` the result of another job that has the same id `by`, if any."""
    query = f"""
        SELECT {by} AS shares, {_HANDED_ON} FROM raw.jobs JOIN raw.verdicts v ON job = key
        WHERE {by} IN {STRINGS} AND {_FIRM}
        QUALIFY row_number() OVER (PARTITION BY {by} ORDER BY number DESC) = 1
    """
    keys = {job.key: shares for job in jobs if (shares := getattr(job, by))}
    rows = read_rows(store, query, json.dumps(list(keys.values())))
    found = {row.pop("shares"): with_enums(row) for row in rows}
    return {key: Attempt(key, **found[shares]) for key, shares in keys.items() if shares in found}


def offers_for(store: Store, jobs: Sequence[Job]) -> dict[str, dict[str, Offer]]:
    """Return the results of commits that differ only in frontends, by job and then by their IR."""
    query = f"""
        SELECT backend, list_sum([s.cpu_ms FOR s IN stages IF s.name = 'import']) AS import_ms,
            {_HANDED_ON}
        FROM raw.jobs JOIN raw.verdicts v ON job = key
        WHERE backend IN {STRINGS} AND {_FIRM} AND imported IS NOT NULL
            AND v.inherited_from IS NULL
        QUALIFY row_number() OVER (PARTITION BY backend, imported ORDER BY number DESC) = 1
    """
    keys = defaultdict(list)
    for job in jobs:
        if backend := job.backend:
            keys[backend].append(job.key)
    rows = read_rows(store, query, json.dumps(list(keys)))
    offers: dict[str, dict[str, Offer]] = defaultdict(dict)
    for row in rows:
        import_ms = row.pop("import_ms") or 0.0
        for key in keys[row.pop("backend")]:
            offers[key][row["imported"]] = Offer(Attempt(key, **with_enums(row)), import_ms)
    return dict(offers)
