"""Queries across many builds. Each leaves the bulk in DuckDB, and returns what a page shows."""

import json
from collections.abc import Iterable, Sequence
from typing import Literal

from zoowatch.zoo.analysis.verdicts.rules import NO_SUCH_PASS
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import (
    NOT_RUN,
    RESULT_COLUMNS,
    STRINGS,
    Row,
    Scope,
    about_jobs,
    read_rows,
    results_about,
)


def compile_ms(clock: str) -> str:
    """Return SQL for an attempt's compile time by `clock`, which is cpu_ms or wall_ms."""
    return f"list_sum([s.{clock} FOR s IN stages IF s.name IN ('import', 'transform', 'codegen')])"


def first_parents(store: Store) -> dict[str, str | None]:
    """Map each stored commit to its first parent."""
    with store.reading() as connection:
        return dict(connection.sql("SELECT id, parent FROM raw.commits").fetchall())


def first_tested_by_a_search(store: Store) -> set[str]:
    """Return the labels of the builds that a search was the first to test, between its ends."""
    query = """
        SELECT DISTINCT build FROM (
            SELECT build, arg_min(a.run, number) AS run
            FROM raw.jobs JOIN raw.attempts a ON job = key GROUP BY build
        ) JOIN raw.searches s USING (run)
        WHERE build NOT IN (good, bad)
            AND list_contains([step.build FOR step IN steps IF step.purpose != 'known'], build)
    """
    with store.reading() as connection:
        if not connection.sql("SELECT 1 FROM raw.searches LIMIT 1").fetchall():
            return set()
        return {label for (label,) in connection.sql(query).fetchall()}


def has_cut_messages(store: Store) -> bool:
    """Say whether some failure came through a shared export, which drops its host too."""
    query = "SELECT 1 FROM raw.attempts WHERE host IS NULL AND message IS NOT NULL LIMIT 1"
    with store.reading() as connection:
        return bool(connection.sql(query).fetchall())


def scope_choices(store: Store) -> dict[str, list[str]]:
    """Return the values that each filter can take."""
    names = ("suite", "frontend", "pipeline", "target")
    rows = read_rows(store, f"SELECT DISTINCT {', '.join(names)} FROM raw.jobs")
    choices = {}
    for name in names:
        choices[name] = sorted({row[name] for row in rows} - {None})
    return choices


def turning_points(store: Store, builds: Sequence[Build]) -> list[Result]:
    """List the results around each change of a job, over `builds`.

    A job's results form stretches in which they are all alike, and the first and the last of each
    stretch are listed. A job that never changed is left out.

    A build on which the machine changed has both results, the replaced one first. Each change
    shows once, on the latest build that ran before it. So what older builds have done since is
    left out.

    But a job may fail for two reasons. If a change is undone on one build, and a later build has
    run since, then older failures of that kind on later builds say nothing until they run again.
    """
    lacks_pass = " OR ".join(f"cause = '{cause}'" for cause in NO_SUCH_PASS)
    query = f"""
        WITH changes AS MATERIALIZED (
            SELECT DISTINCT c.*, place
            FROM derived.machine_changes c JOIN stretches ON key = c.job
        ), in_doubt AS MATERIALIZED (
            SELECT s.key, s.number, s.place
            FROM changes c JOIN stretches s USING (identity) JOIN stretches again USING (identity)
            WHERE undoes_the_last AND c.place < s.place AND list_has_any(s.states, old_states)
                AND NOT s.is_replaced AND s.last_attempt < first_after AND s.last_run != new_run
                AND c.place < again.place
                AND (again.last_attempt > first_after OR again.last_run = new_run)
        ), left_out AS (
            FROM in_doubt
            UNION SELECT key, number, s.place FROM stretches s JOIN changes later USING (identity)
            WHERE s.place < later.place AND list_has_any(states, new_states)
                AND first_attempt > last_before AND first_run != old_run
            UNION SELECT s.job, s.number, c.place
            FROM changes c
            JOIN (FROM stretches ANTI JOIN in_doubt USING (key, number, place)) later
                USING (identity)
            JOIN derived.stretches s ON s.first_attempt = first_after
            WHERE c.place < later.place AND list_has_any(later.states, old_states)
                AND later.last_attempt < first_after AND later.last_run != new_run
        ), states AS MATERIALIZED (
            SELECT key, number, place, identity, arrival, hash(model, pipeline, target) AS name,
                hash(
                    outcome, stage, pass_name, goal, checkers, composites, fallbacks, failed_as,
                    if(outcome = 'mismatch', floor(log2(greatest(max_error, 1e-300))), NULL),
                    floor(log2(greatest(relative_error, 1e-300))),
                    [checksum.sums FOR checksum IN checksums],
                    [checksum.type FOR checksum IN checksums],
                    floor(log2(greatest(drift, 0.0625))), coalesce({lacks_pass}, false),
                    [(fault.pass_name, fault.checker) FOR fault IN faults], unknown_types
                ) AS state,
                hash(state, tested, timeout, memory) AS evidence
            FROM stretches ANTI JOIN left_out USING (key, number, place)
            JOIN details USING (number)
            WHERE outcome != 'untested' AND unreadable IS NOT TRUE
        ), changing AS (
            SELECT identity FROM states GROUP BY identity HAVING min(state) != max(state)
            UNION SELECT identity FROM states
            WHERE name IN (SELECT name FROM states GROUP BY name HAVING min(state) != max(state))
        ), edges AS (
            SELECT key, number, place, name AS named FROM states SEMI JOIN changing USING (identity)
            WINDOW series AS (PARTITION BY name, identity ORDER BY place, arrival, number)
            QUALIFY evidence IS DISTINCT FROM lag(evidence) OVER series
                OR evidence IS DISTINCT FROM lead(evidence) OVER series
        )
        SELECT {RESULT_COLUMNS}
        FROM stretches JOIN edges USING (key, number, place) JOIN details USING (number)
        WHERE named = hash(model, pipeline, target) ORDER BY place, model, pipeline, target, number
    """
    return results_about(store, builds, Scope(), query)


def last_tested(store: Store, builds: Sequence[Build], scope: Scope) -> list[Result]:
    """List each job's result on the last of `builds` on which it was tested."""
    query = f"""
        WITH last AS MATERIALIZED (
            SELECT identity, max(place) AS place FROM planned JOIN details USING (number)
            WHERE outcome != 'untested' AND unreadable IS NOT TRUE GROUP BY identity
        )
        SELECT {RESULT_COLUMNS}
        FROM planned SEMI JOIN last USING (identity, place) JOIN details USING (number)
    """
    return results_about(store, builds, scope, query)


def outcome_counts(
    store: Store, builds: Sequence[Build], scope: Scope, by: Literal["frontend", "suite"] | None
) -> list[Row]:
    """Count the `jobs` of each `place`, `outcome` and `part`, which is the value of `by`."""
    query = f"""
        SELECT place, coalesce({by or "NULL"}, '') AS part,
            coalesce(outcome, 'untested') AS outcome, count(*) AS jobs
        FROM latest GROUP BY ALL ORDER BY ALL
    """
    return about_jobs(store, builds, scope, query)


def job_names(store: Store, builds: Sequence[Build], scope: Scope) -> list[Row]:
    """List the `model`, `pipeline` and `target` of each job planned on `builds`."""
    query = "SELECT DISTINCT model, pipeline, target FROM planned ORDER BY ALL"
    return about_jobs(store, builds, scope, query)


def builds_with(store: Store, scope: Scope) -> set[str]:
    """Return the labels of the builds on which a job in `scope` was planned."""
    query = f"SELECT DISTINCT build FROM raw.jobs WHERE {scope.condition}"
    return {row["build"] for row in read_rows(store, query, *scope.values)}


def cases_tested_on(
    store: Store, build: Build, line: Sequence[Build], scope: Scope
) -> dict[Case, bool]:
    """Map each job that is planned on a `line` of builds to whether `build` has tested it.

    A job that was taken out of the zoo is there only if `build` has.
    """
    query = """
        SELECT model, pipeline, target,
            coalesce(bool_or(build = ? AND outcome != 'untested'), false) AS is_tested
        FROM planned GROUP BY ALL HAVING is_tested OR NOT bool_and(removed)
    """
    rows = about_jobs(store, line, scope, query, build.label)
    return {(row["model"], row["pipeline"], row["target"]): row["is_tested"] for row in rows}


def cases_that_passed(store: Store, builds: Sequence[Build], scope: Scope) -> set[Case]:
    """Return the jobs that do not always pass on `builds`, but have at least once."""
    query = """
        SELECT model, pipeline, target FROM stretches GROUP BY ALL
        HAVING bool_or(outcome = 'degraded' OR outcome = 'pass' OR passed > 0)
            AND bool_or(outcome != 'pass')
    """
    rows = about_jobs(store, builds, scope, query)
    return {(row["model"], row["pipeline"], row["target"]) for row in rows}


def any_pair(store: Store, builds: Sequence[Build], scope: Scope) -> bool:
    """Say whether some job was tested on the last of `builds`, and on an earlier one."""
    query = """
        SELECT 1 FROM planned WHERE outcome != 'untested'
        GROUP BY identity HAVING max(place) = ? AND min(place) < max(place) LIMIT 1
    """
    return bool(about_jobs(store, builds, scope, query, len(builds) - 1))


def last_used(store: Store) -> dict[str, int]:
    """Number the labels of the builds, with the highest for the one that was used last."""
    with store.reading() as connection:
        return dict(
            connection.sql("SELECT label, max(arrival) FROM raw.builds GROUP BY 1").fetchall()
        )


def measures(store: Store, builds: Sequence[Build], scope: Scope) -> list[Row]:
    """List each job's outcome and figures on `builds`. `scope` should be as narrow as a model."""
    query = f"""
        SELECT place, coalesce(outcome, 'untested') AS outcome, stage, pass_name, message,
            faults, pairing, hardware, inherited_from, {compile_ms("cpu_ms")} AS compile_ms,
            list_median(latencies_ms) AS run_ms, peak_memory / 1048576 AS memory_mib
        FROM latest LEFT JOIN details USING (number) ORDER BY place
    """
    return about_jobs(store, builds, scope, query)


def untested_jobs(store: Store, builds: Sequence[Build], scope: Scope) -> list[Row]:
    """Group the untested `jobs` and their `models` by `place` and `why`, the latest first."""
    query = f"""
        SELECT place, coalesce(message, '{NOT_RUN}') AS why, count(*) AS jobs,
            list_sort(list(DISTINCT model)) AS models
        FROM latest WHERE coalesce(outcome, 'untested') = 'untested'
        GROUP BY ALL ORDER BY place DESC, jobs DESC, why
    """
    return about_jobs(store, builds, scope, query)


def job_counts(store: Store) -> dict[str, int]:
    """Count the jobs of each build, by its label."""
    query = "SELECT build, count(*) FROM raw.jobs GROUP BY build"
    with store.reading() as connection:
        return dict(connection.sql(query).fetchall())


def job_costs(store: Store) -> dict[str, float]:
    """Map each pairing to the wall ms of its latest attempt."""
    query = """
        SELECT pairing, arg_max(list_sum([s.wall_ms FOR s IN stages]), number) AS ms
        FROM raw.jobs JOIN raw.attempts ON job = key GROUP BY pairing HAVING ms IS NOT NULL
    """
    with store.reading() as connection:
        return dict(connection.sql(query).fetchall())


def passing_results(store: Store, builds: Sequence[Build], pairings: Iterable[str]) -> list[Result]:
    """List the results on `builds` that pass and have one of `pairings`."""
    query = f"""
        SELECT {RESULT_COLUMNS} FROM latest JOIN details USING (number)
        WHERE outcome = 'pass' AND pairing IN {STRINGS}
    """
    return results_about(store, builds, Scope(), query, json.dumps(list(pairings)))
