"""What `zoowatch ack` keeps. None is ever removed, so that a withdrawal reaches other stores."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict
from datetime import date

from zoowatch.zoo.analysis.triage.acknowledgements import (
    AcknowledgedFailures,
    AcknowledgedJob,
    AcknowledgedResults,
    Acknowledgement,
    Past,
)
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Result, now
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import RESULT_COLUMNS, STRINGS, Scope, results_about, rows_of

# Through a new name and through an edit, in either order.
_LATER_NAMES = """
    WITH acknowledged AS (
        SELECT DISTINCT id, made_at, key, j.model, j.pipeline, j.target,
            coalesce(identity, pairing) AS identity
        FROM (
            SELECT id, made_at, unnest(jobs) AS job FROM raw.acknowledgements
            WHERE withdrawn_at IS NULL
        ) JOIN raw.jobs j ON key = job.new_job AND j.model = job.model
    ), later AS (
        SELECT model, pipeline, target, coalesce(identity, pairing) AS identity,
            max(planned_at) AS planned_at
        FROM raw.jobs GROUP BY ALL
    )
    SELECT id, key, l.model, l.pipeline, l.target, l.identity
    FROM acknowledged a JOIN later l USING (identity) WHERE planned_at > made_at
    UNION SELECT id, key, model, pipeline, target, l.identity
    FROM acknowledged a JOIN later l USING (model, pipeline, target) WHERE planned_at > made_at
"""


def standing_acknowledgements(store: Store) -> list[Acknowledgement]:
    """Those that were not withdrawn, the latest first."""
    query = """
        SELECT * EXCLUDE (changed_at) REPLACE (epoch_us(made_at) AS made_at)
        FROM raw.acknowledgements WHERE withdrawn_at IS NULL ORDER BY made_at DESC, id
    """
    with store.reading() as connection:
        rows = rows_of(connection, query)
    for row in rows:
        row["until"] = row["until"] and date.fromisoformat(row["until"])
        row["jobs"] = [AcknowledgedJob(**job) for job in row["jobs"]]
    return [Acknowledgement(**row) for row in rows]


def put_acknowledgements(store: Store, records: Iterable[Acknowledgement]) -> None:
    """All at once, so that a kill cannot leave one withdrawn and the next not made."""
    rows = [
        asdict(each) | {"until": each.until and each.until.isoformat(), "changed_at": now()}
        for each in records
    ]
    store.put({"acknowledgements": rows})
    store.ingest()


def acknowledged_failures(store: Store, past: Past) -> dict[str, AcknowledgedFailures]:
    """By their names among the known failures. A job that the store lacks is not covered."""
    if not (records := standing_acknowledgements(store)):
        return {}
    keys = {key for each in records for job in each.jobs for key in (job.old_job, job.new_job)}
    results = {each.job: each for each in results_by_key(store, keys)}
    later: dict[object, set[object]] = defaultdict(set)
    with store.reading() as connection:
        for record, key, *case, identity in connection.sql(_LATER_NAMES).fetchall():
            later[record, key] |= {tuple(case), identity}

    def with_results(record: Acknowledgement) -> Iterable[AcknowledgedResults]:
        for job in record.jobs:
            if (old := results.get(job.old_job)) and (new := results.get(job.new_job)):
                names = {job.case, new.identity, *later[record.id, job.new_job]}
                yield AcknowledgedResults(job, old, new, names)

    return {r.name: AcknowledgedFailures(r, list(with_results(r)), past) for r in records}


def results_by_key(store: Store, keys: Collection[str]) -> list[Result]:
    """Under each name that these jobs have had, and also on a build whose label has moved on."""
    query = f"""
        SELECT {RESULT_COLUMNS}
        FROM (FROM planned WHERE key IN {STRINGS}) LEFT JOIN details USING (number)
        ORDER BY planned_at
    """
    return results_about(store, builds_of_jobs(store, keys), Scope(), query, json.dumps([*keys]))


def builds_of_jobs(store: Store, keys: Collection[str]) -> list[Build]:
    """With only the names by which their results are read."""
    query = f"SELECT DISTINCT build_id, build FROM raw.jobs WHERE key IN {STRINGS}"
    with store.reading() as connection:
        rows = connection.execute(query, [json.dumps([*keys])]).fetchall()
    return [Build(key, label, label.partition("@")[0], "") for key, label in rows]


def keys_starting(store: Store, start: str) -> list[str]:
    query = "SELECT DISTINCT key FROM raw.jobs WHERE starts_with(key, ?)"
    with store.reading() as connection:
        return [key for (key,) in connection.execute(query, [start]).fetchall()]
