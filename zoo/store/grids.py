"""Queries about each job of several builds, for pages on which all their results would be slow."""

import json
from collections.abc import Iterable, Sequence

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import (
    RAN,
    RESULT_COLUMNS,
    STRINGS,
    Row,
    Scope,
    about_jobs,
    results_about,
)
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


def unlike_results(
    store: Store, old: Build, new: Build, scope: Scope, pairings: Iterable[str]
) -> list[Result]:
    """List the results on two builds, but for each job whose two results are the same.

    They are the same if they differ only in when and where they ran. The jobs with one of
    `pairings` are always listed.
    """
    query = f"""
        WITH results AS MATERIALIZED (
            SELECT {RESULT_COLUMNS} FROM planned LEFT JOIN details USING (number)
        ), states AS (
            SELECT model, pipeline, target, build, pairing, hash(*COLUMNS(* EXCLUDE (
                build, job, arrival, inherited_from, machine,
                first_attempt, last_attempt, first_run, last_run
            ))) AS state
            FROM results
        ), same AS (
            SELECT model, pipeline, target FROM states GROUP BY ALL
            HAVING count(DISTINCT build) = 2 AND min(state) = max(state)
                AND NOT bool_or(pairing IN {STRINGS})
        )
        FROM results ANTI JOIN same USING (model, pipeline, target)
        ORDER BY arrival, model, pipeline, target
    """
    return results_about(store, [old, new], scope, query, json.dumps(list(pairings)))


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
            timed.* EXCLUDE (ran)
        FROM {RAN} jobs
        LEFT JOIN timed ON timed.ran = if(outcome IN ('pass', 'degraded'), jobs.ran, NULL)
        WHERE NOT removed ORDER BY place, model, pipeline, target
    """
    return about_jobs(store, builds, scope, query)
