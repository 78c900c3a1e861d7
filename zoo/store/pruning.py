"""Removes old pass runs. Outcomes, failed checks, stage times and searches all stay."""

from datetime import datetime

from zoo.store.database import Store


def prune_pass_runs(store: Store, before: datetime, keep: int, dry: bool = False) -> int:
    """Those of passing attempts, but for the `keep` builds that ran last. Returns how many."""
    chosen = """
        CREATE TEMPORARY TABLE chosen AS
        WITH ran AS MATERIALIZED (
            SELECT build_id, number, finished_at, outcome, pruned
            FROM raw.attempts JOIN raw.jobs ON job = key
        ), recent AS (
            SELECT build_id FROM ran GROUP BY ALL ORDER BY max(finished_at) DESC LIMIT $keep
        )
        SELECT DISTINCT number FROM ran ANTI JOIN recent USING (build_id)
        WHERE outcome = 'pass' AND pruned IS NULL AND finished_at < $before
    """
    doomed = "raw.pass_runs WHERE attempt IN (FROM chosen)"
    with store.writing() as connection:
        connection.execute(chosen, {"keep": keep, "before": before})
        ((rows,),) = connection.sql(f"SELECT count(*) FROM {doomed}").fetchall()
        if rows and not dry:
            connection.execute(f"""
                BEGIN;
                DELETE FROM {doomed};
                UPDATE raw.attempts SET pruned = true WHERE number IN (FROM chosen);
                COMMIT;
            """)
    if rows and not dry:
        store.compact()
    return int(rows)
