"""Queries about each job of several builds, for pages on which all their results would be slow."""

from collections.abc import Sequence

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import RAN, Row, Scope, about_jobs
from zoowatch.zoo.store.trends import compile_ms


def outcome_matrix(store: Store, builds: Sequence[Build], scope: Scope) -> list[Row]:
    """Return one row for each job, with its outcomes on `builds`, in the order of their names.

    A row has `model`, `pipeline`, `target`, and its `places` with their `outcomes`. If the job
    passes on some with a failed type check, it lists them as `warned`, and if with an error beyond
    rounding, as `imprecise`.
    """
    query = """
        SELECT model, pipeline, target, list(place) AS places,
            list(coalesce(outcome, 'untested')) AS outcomes,
            list(place) FILTER (outcome = 'pass' AND has_faults) AS warned,
            list(place) FILTER (outcome = 'pass' AND drift > 1) AS imprecise
        FROM latest LEFT JOIN (
            SELECT number, len(faults) > 0 AS has_faults, drift FROM details
            WHERE has_faults OR drift > 1
        ) USING (number)
        GROUP BY model, pipeline, target ORDER BY model, pipeline, target
    """
    return about_jobs(store, builds, scope, query)


def sweep_figures(store: Store, builds: Sequence[Build], scope: Scope) -> list[Row]:
    """List each job's outcome on `builds`, with the one sample that a sweep took if the job works.

    Compile time is wall time, as `scoreboard` measures it.
    """
    query = f"""
        WITH timed AS (
            SELECT number AS ran, hardware, {compile_ms("wall_ms")} AS compile_ms,
                list_median(latencies_ms) AS run_ms, peak_memory
            FROM details WHERE inherited_from IS NULL
        )
        SELECT model, build, pipeline, target, coalesce(outcome, 'untested') AS outcome,
            jobs.ran != jobs.number AS is_inherited, timed.* EXCLUDE (ran)
        FROM {RAN} jobs
        LEFT JOIN timed ON timed.ran = if(outcome IN ('pass', 'degraded'), jobs.ran, NULL)
        WHERE NOT removed ORDER BY place, model, pipeline, target
    """
    return about_jobs(store, builds, scope, query)
