"""Removes old pass runs. Outcomes, failed checks, stage times and searches all stay."""

from datetime import datetime

from zoo.store.database import Store

_CHOSEN = """(
    SELECT number FROM raw.attempts
    WHERE outcome = 'pass' AND pruned IS NULL AND finished_at < $before AND job NOT IN (
        SELECT key FROM raw.jobs WHERE build_id IN (
            SELECT build_id FROM raw.attempts JOIN raw.jobs ON job = key
            GROUP BY build_id ORDER BY max(finished_at) DESC, build_id LIMIT $keep
        )
    )
)"""
_CHANGES = {
    "raw.pass_runs": f"FROM raw.pass_runs WHERE attempt NOT IN {_CHOSEN}",
    "raw.attempts": f"""
        SELECT * REPLACE (CASE WHEN pruned OR number IN {_CHOSEN} THEN true END AS pruned)
        FROM raw.attempts
    """,
}


def prune_pass_runs(store: Store, before: datetime, keep: int, dry: bool = False) -> int:
    """Those of passing attempts, but for the `keep` builds that ran last. Returns how many."""
    query = f"SELECT count(*) FROM raw.pass_runs WHERE attempt IN {_CHOSEN}"
    with store.reading() as connection:
        ((rows,),) = connection.execute(query, {"before": before, "keep": keep}).fetchall()
    if rows and not dry:
        store.rewrite(_CHANGES, before=before, keep=keep)
    return int(rows)
