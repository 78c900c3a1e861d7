"""What the passes of one build did, over all its jobs."""

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Row, Scope, about_jobs


def pass_activity(store: Store, build: Build, scope: Scope) -> list[Row]:
    """Rows of `name`, `jobs`, and `changed`: in how many jobs, or None if none can tell."""
    query = """
        SELECT name, count(DISTINCT number) AS jobs,
            CASE WHEN count(changed) > 0 THEN count(DISTINCT number) FILTER (changed) END AS changed
        FROM latest JOIN raw.pass_runs ON attempt = number
        WHERE NOT removed AND stage IS DISTINCT FROM 'import' GROUP BY name ORDER BY name
    """
    return about_jobs(store, [build], scope, query)


def offloading(store: Store, build: Build, scope: Scope) -> list[Row]:
    """Rows of `pipeline`, `offloaded` and `left_behind`, for each job that was partitioned."""
    query = """
        SELECT pipeline, offloaded, left_behind FROM latest JOIN details USING (number)
        WHERE NOT removed AND offloaded IS NOT NULL ORDER BY pipeline
    """
    return about_jobs(store, [build], scope, query)
