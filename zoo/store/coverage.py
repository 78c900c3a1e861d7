"""What one build offers, and what its passes did over all its jobs."""

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import RAN, Row, Scope, about_jobs, read_rows
from zoowatch_probe.protocol import Inventory


def put_inventory(store: Store, build: Build, inventory: Inventory) -> None:
    row = {"build_id": build.id, "operators": inventory.operators, "passes": inventory.passes}
    store.put({"inventories": [row]})


def stored_inventory(store: Store, build: Build) -> Inventory | None:
    """Return the operators and passes that `build` said it has, or None if it was never asked."""
    query = "SELECT operators, passes FROM raw.inventories WHERE build_id = ?"
    rows = read_rows(store, query, build.id)
    return Inventory(**rows[0]) if rows else None


def pass_activity(store: Store, build: Build, scope: Scope) -> list[Row]:
    """Return a row for each pass that ran: its `name`, and whether it `changed` some job's IR.

    `changed` is None if no job can tell.
    """
    query = f"""
        SELECT name, bool_or(changed) AS changed FROM raw.pass_runs
        WHERE attempt IN (SELECT ran FROM {RAN} WHERE NOT removed)
            AND stage IS DISTINCT FROM 'import'
        GROUP BY name ORDER BY name
    """
    return about_jobs(store, [build], scope, query)


def count_without_pass_runs(store: Store, build: Build, scope: Scope) -> int:
    """Count the jobs whose pass runs were pruned, or stayed in the store that first had them."""
    query = f"""
        SELECT count(*) AS jobs FROM {RAN} JOIN details ON details.number = ran
        WHERE NOT removed AND (pruned OR inherited_from IS NOT NULL)
    """
    return int(about_jobs(store, [build], scope, query)[0]["jobs"])


def offloading(store: Store, build: Build, scope: Scope) -> list[Row]:
    """Return a row of `pipeline`, `offloaded` and `left_behind` for each partitioned job."""
    query = """
        SELECT pipeline, offloaded, left_behind FROM latest JOIN details USING (number)
        WHERE NOT removed AND offloaded IS NOT NULL ORDER BY pipeline
    """
    return about_jobs(store, [build], scope, query)
