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
    """Count the jobs that each pass made ill-typed, in rows of `name`, `place` and `jobs`.

    Passes that only hand a fault on do not count.
    """
    query = f"SELECT name, place, count(*) AS jobs FROM {_BLAMED} GROUP BY ALL ORDER BY ALL"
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

    The rows have `name`, `place`, `ms`, `jobs` and `hardware`.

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
        ), sweeps AS (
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
        SELECT {_short("sums.name")} AS name, place, sum(ms) / jobs AS ms, jobs, hardware
        FROM sums, (SELECT count(DISTINCT pairing) AS jobs, min(hardware) AS hardware FROM common)
        GROUP BY 1, place, jobs, hardware ORDER BY 1, place
    """
    return about_jobs(store, builds, scope, query, *parameters)


def pass_names(store: Store) -> list[str]:
    query = f"SELECT DISTINCT {_short('name')} FROM (SELECT DISTINCT name FROM raw.pass_runs)"
    with store.reading() as connection:
        return sorted(name for (name,) in connection.sql(query).fetchall())
