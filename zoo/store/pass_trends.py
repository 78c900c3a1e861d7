"""Queries about passes across builds. A pass goes by its name without its namespace."""

from collections.abc import Sequence

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Row, Scope, about_jobs
from zoowatch.zoo.store.trends import compile_ms


def _short(column: str) -> str:
    return f"string_split({column}, '.')[-1]"


# Each job with each pass that made its IR ill-formed, or that type inference stopped in.
_BLAMED = f"""(
    SELECT place, model, pipeline, target, outcome, message, faults, unnest(list_distinct(
        [{_short("fault.pass_name")} FOR fault IN coalesce(faults, [])]
        || [CASE WHEN outcome = 'ill-typed' THEN {_short("pass_name")} END]
    )) AS name
    FROM latest JOIN details USING (number) WHERE len(faults) > 0 OR outcome = 'ill-typed'
)"""


def type_failures(store: Store, builds: Sequence[Build], scope: Scope) -> list[Row]:
    """Count the `jobs` that each pass made ill-typed, in rows with its `name` and a `place`.

    Passes that only hand a fault on do not count. `unknown` counts the jobs that did not get
    through the pass on that build, and fail its check on the nearest build, before or after, that
    tells. Without them, a build that ran fewer jobs would look like a fix.
    """
    query = f"""
        WITH blamed AS MATERIALIZED (
            SELECT name, model, pipeline, target, place, true AS fails FROM {_BLAMED}
        ), reached AS (
            SELECT model, pipeline, target, place, map_keys(passes_before) AS passes,
                outcome IN ('pass', 'degraded', 'mismatch') OR stage IN ('run', 'compare')
                AS is_past
            FROM latest JOIN details USING (number) WHERE outcome NOT IN ('untested', 'invalid')
        ), states AS (
            SELECT name, model, pipeline, target, place,
                CASE WHEN fails THEN true WHEN is_past OR name IN passes THEN false END AS state
            FROM (SELECT DISTINCT name, model, pipeline, target FROM blamed)
            CROSS JOIN (SELECT place FROM places)
            LEFT JOIN blamed USING (name, model, pipeline, target, place)
            LEFT JOIN reached USING (model, pipeline, target, place)
        ), cells AS (
            SELECT name, place, state, state IS NULL AND (
                lag(state IGNORE NULLS) OVER series OR lead(state IGNORE NULLS) OVER series
            ) AS is_unknown
            FROM states WINDOW series AS (PARTITION BY name, model, pipeline, target ORDER BY place)
        )
        SELECT name, place, count(*) FILTER (state) AS jobs, count(*) FILTER (is_unknown) AS unknown
        FROM cells WHERE name IS NOT NULL GROUP BY ALL HAVING jobs + unknown > 0 ORDER BY ALL
    """
    return about_jobs(store, builds, scope, query)


def type_failures_of(store: Store, build: Build, scope: Scope, name: str) -> list[Row]:
    """List the jobs that the pass `name` made ill-typed on `build`, with their diagnostics."""
    query = f"""
        SELECT model, pipeline, target, outcome, coalesce(
            [f.diagnostic FOR f IN faults IF {_short("f.pass_name")} = name][1], message
        ) AS diagnostic
        FROM {_BLAMED} WHERE name = ? ORDER BY ALL
    """
    return about_jobs(store, [build], scope, query, name)


def pass_times(
    store: Store, builds: Sequence[Build], scope: Scope, name: str | None = None
) -> list[Row]:
    """Return the mean self CPU time in a job, of the pass `name` or else of every pass.

    The rows have `name`, `place`, `ms`, `jobs`, `hardware`, and the places that are `compared`.

    So that builds compare, only one kind of hardware counts, only builds that passed at least half
    as many jobs there as the best, and only the jobs that all of those passed.
    """
    condition = "true"
    parameters = []
    if name is not None:
        condition = "name = ? OR ends_with(name, ?)"
        parameters = [name, f".{name}"]
    query = f"""
        WITH timed AS MATERIALIZED (
            SELECT DISTINCT place, pairing, number, coalesce(hardware, '') AS hardware
            FROM latest JOIN details USING (number)
            WHERE outcome = 'pass' AND inherited_from IS NULL AND pruned IS NULL
                -- A job whose code was compiled with others' has stages, and no time for passes.
                AND (len(stages) = 0 OR {compile_ms("cpu_ms")} IS NOT NULL)
        ), alike AS (
            FROM timed WHERE hardware = (
                SELECT hardware FROM timed GROUP BY ALL
                ORDER BY count(DISTINCT place) DESC, count(*) DESC, hardware LIMIT 1
            )
        ), sweeps AS MATERIALIZED (
            SELECT place FROM alike GROUP BY place QUALIFY 2 * count(*) >= max(count(*)) OVER ()
        ), common AS MATERIALIZED (
            FROM alike SEMI JOIN sweeps USING (place)
            QUALIFY count(*) OVER (PARTITION BY pairing) = (SELECT count(*) FROM sweeps)
        ), sums AS (
            SELECT name, place, sum(self_cpu_ms) AS ms
            FROM raw.pass_runs JOIN common ON attempt = number
            WHERE {condition}
            GROUP BY ALL
        )
        SELECT {_short("sums.name")} AS name, place, sum(ms) / jobs AS ms, jobs, hardware,
            (SELECT list(place) FROM sweeps) AS compared
        FROM sums, (SELECT count(DISTINCT pairing) AS jobs, min(hardware) AS hardware FROM common)
        GROUP BY 1, place, jobs, hardware ORDER BY 1, place
    """
    return about_jobs(store, builds, scope, query, *parameters)


def pass_names(store: Store, builds: Sequence[Build]) -> list[str]:
    """List the passes that ran on `builds`, and those that only a failed check still names."""
    query = f"""
        SELECT {_short("name")} AS name FROM (
            SELECT DISTINCT name FROM raw.pass_runs WHERE attempt IN (SELECT number FROM planned)
        )
        UNION SELECT name FROM {_BLAMED} WHERE name IS NOT NULL ORDER BY name
    """
    return [row["name"] for row in about_jobs(store, builds, Scope(), query)]
