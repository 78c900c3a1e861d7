"""What the passes of one build did, over all its jobs."""

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Row, Scope, about_jobs


def pass_activity(store: Store, build: Build, scope: Scope) -> list[Row]:
    """Return a row for each pass: its `name`, and in how many `jobs` it ran and `changed` the IR.

    `changed` is None if no job can tell.
    """
    query = """
        SELECT name, count(DISTINCT number) AS jobs,
            CASE WHEN count(changed) > 0 THEN count(DISTINCT number) FILTER (changed) END AS changed
        FROM latest JOIN raw.pass_runs ON attempt = number
        WHERE NOT removed AND stage IS DISTINCT FROM 'import' GROUP BY name ORDER BY name
    """
    return about_jobs(store, [build], scope, query)


def offloading(store: Store, build: Build, scope: Scope) -> list[Row]:
    """Return a row of `pipeline`, `offloaded` and `left_behind` for each partitioned job."""
    query = """
        SELECT pipeline, offloaded, left_behind FROM latest JOIN details USING (number)
        WHERE NOT removed AND offloaded IS NOT NULL ORDER BY pipeline
    """
    return about_jobs(store, [build], scope, query)
