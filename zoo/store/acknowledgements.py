"""What `zoowatch ack` keeps. None is ever removed, so that a withdrawal reaches other stores."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date

from zoowatch.zoo.analysis.triage.acknowledgements import (
    AcknowledgedFailures,
    AcknowledgedJob,
    AcknowledgedResults,
    Acknowledgement,
    JobName,
    Past,
)
from zoowatch.zoo.analysis.triage.known import Known, excuse_id
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.job_keys import results_by_key
from zoowatch.zoo.store.machines import replaced_results
from zoowatch.zoo.store.rows import read_rows

# The names and identities that acknowledged jobs have had since. A job is followed through a new
# name and through an edit, in either order.
_LATER_NAMES = """
    WITH acknowledged AS (
        SELECT DISTINCT id, made, key, j.model, j.pipeline, j.target,
            coalesce(identity, pairing) AS identity
        FROM (
            SELECT id, arrival AS made, unnest(jobs) AS job FROM raw.acknowledgements
            WHERE (withdrawn_at IS NOT NULL) = ?
        ) JOIN raw.jobs j ON key = job.new_job AND j.model = job.model
    ), later AS (
        SELECT model, pipeline, target, coalesce(identity, pairing) AS identity,
            max(arrival) AS planned
        FROM raw.jobs GROUP BY ALL
    )
    SELECT id, key, l.model, l.pipeline, l.target, l.identity
    FROM acknowledged a JOIN later l USING (identity) WHERE planned > made
    UNION SELECT id, key, model, pipeline, target, l.identity
    FROM acknowledged a JOIN later l USING (model, pipeline, target) WHERE planned > made
"""


def standing_acknowledgements(store: Store) -> list[Acknowledgement]:
    """List the acknowledgements that were not withdrawn, the latest first."""
    return _acknowledgements(store, withdrawn=False)


def _acknowledgements(store: Store, withdrawn: bool) -> list[Acknowledgement]:
    query = """
        SELECT * EXCLUDE (arrival) REPLACE (
            epoch_us(made_at) AS made_at, epoch_us(withdrawn_at) AS withdrawn_at
        )
        FROM raw.acknowledgements WHERE (withdrawn_at IS NOT NULL) = ? ORDER BY arrival DESC, id
    """
    rows = read_rows(store, query, withdrawn)
    for row in rows:
        if row["until"]:
            row["until"] = date.fromisoformat(row["until"])
        for job in row["jobs"]:
            job["failure"] = FailureKey(**job["failure"])
        row["jobs"] = [AcknowledgedJob(**job) for job in row["jobs"]]
    return [Acknowledgement(**row) for row in rows]


def put_acknowledgements(store: Store, records: Iterable[Acknowledgement]) -> None:
    """Store `records` at once, so that a kill cannot leave one withdrawn and the next not made."""
    rows = []
    for record in records:
        until = record.until.isoformat() if record.until else None
        rows.append(asdict(record) | {"until": until})
    store.put({"acknowledgements": rows})
    store.ingest()


def seen_to_lapse(store: Store) -> set[str]:
    """Return the ids of the excuses that `note_lapses` has stored."""
    return {row["excuse"] for row in read_rows(store, "FROM raw.lapses")}


def note_lapses(store: Store, known: Known) -> None:
    """Store which excuses have lapsed, so that a clock that is later slow revives none."""
    if rows := [{"excuse": excuse_id(name, known.entries[name])} for name in known.lapsed]:
        store.put({"lapses": rows})


def acknowledged_failures(
    store: Store, past: Past, withdrawn: bool = False
) -> dict[str, AcknowledgedFailures]:
    """Return the standing acknowledgements by name, or else the `withdrawn` ones.

    A job that the store lacks is not covered.
    """
    records = _acknowledgements(store, withdrawn)
    if not records:
        return {}
    keys = set()
    for record in records:
        for job in record.jobs:
            keys |= {job.old_job, job.new_job}
    results = {result.job: result for result in results_by_key(store, keys)}
    replaced = replaced_results(store, keys)
    later_names: dict[tuple[str, str], set[JobName]] = defaultdict(set)
    for row in read_rows(store, _LATER_NAMES, withdrawn):
        case = row["model"], row["pipeline"], row["target"]
        later_names[row["id"], row["key"]] |= {case, row["identity"]}

    entries = {}
    for record in records:
        covered = []
        for job in record.jobs:
            old, new = results.get(job.old_job), results.get(job.new_job)
            if job.old_job == job.new_job:  # The machine changed under that one job.
                old = replaced.get(job.old_job)
            if old and new:
                names = {job.case, new.identity, *later_names[record.id, job.new_job]}
                covered.append(AcknowledgedResults(job, old, new, names))
        entries[record.name] = AcknowledgedFailures(record, covered, past)
    return entries
