"""The names of a store's models and pipelines, and whether they are still in the zoo."""

from collections.abc import Sequence

from zoowatch.zoo.models.removals import StoredName
from zoowatch.zoo.store.database import Store


def stored_names(store: Store) -> list[StoredName]:
    query = """
        SELECT kind, name, origin, path, coalesce(removed, false) FROM (
            SELECT 'model' AS kind, model AS name,
                arg_max(origin, arrival) AS origin, arg_max(path, arrival) AS path
            FROM raw.jobs GROUP BY model
            UNION ALL SELECT DISTINCT 'pipeline', pipeline, NULL, NULL FROM raw.jobs
        ) LEFT JOIN raw.removals USING (kind, name)
    """
    with store.reading() as connection:
        return [StoredName(*row) for row in connection.sql(query).fetchall()]


def tests_listed_before(store: Store, compiler: str) -> list[tuple[str, str]]:
    """List each test that a build of `compiler` has had, with each version of its file that did."""
    query = """
        SELECT DISTINCT model, listed_from FROM raw.jobs
        WHERE listed_from IS NOT NULL AND starts_with(build, ?)
        ORDER BY ALL
    """
    with store.reading() as connection:
        return connection.execute(query, [f"{compiler}@"]).fetchall()


def note_removals(store: Store, names: Sequence[StoredName]) -> None:
    """Record for each of `names` whether it has been taken out of the zoo."""
    if not names:
        return
    rows = []
    for name in names:
        rows.append({"kind": name.kind, "name": name.name, "removed": name.removed})
    store.put({"removals": rows})
    store.ingest()
