"""Removes old pass runs and bundles. Outcomes, failed checks, stage times and searches all stay."""

import json
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import STRINGS

_OF_LAST_BUILDS = """(
    SELECT key FROM raw.jobs WHERE build_id IN (
        SELECT build_id FROM raw.attempts JOIN raw.jobs ON job = key
        GROUP BY build_id ORDER BY max(number) DESC, build_id LIMIT $keep
    )
)"""
_CHOSEN = f"""(
    SELECT number FROM raw.attempts
    WHERE outcome = 'pass' AND pruned IS NULL AND finished_at < $before
    AND job NOT IN {_OF_LAST_BUILDS}
)"""
_OLD_BUNDLES = f"""
    SELECT id FROM raw.bundles WHERE made_at < $before AND job NOT IN {_OF_LAST_BUILDS}
"""
_CHANGES = {
    "raw.pass_runs": f"FROM raw.pass_runs WHERE attempt NOT IN {_CHOSEN}",
    "raw.attempts": f"""
        SELECT * REPLACE (CASE WHEN pruned OR number IN {_CHOSEN} THEN true END AS pruned)
        FROM raw.attempts
    """,
}


def prune_store(
    store: Store, before: datetime, keep: int, needed: Callable[[], set[str]], dry: bool = False
) -> tuple[int, int]:
    """Remove the pass runs of passing attempts, and the bundles, that are older than `before`.

    Those of the `keep` builds that ran last stay, and so do the bundles whose ids `needed`
    returns. Returns how many pass runs and bundles were removed, or with `dry` would be.
    """
    if not dry:
        store.check_writable()
    parameters = {"before": before, "keep": keep}
    query = f"SELECT count(*) FROM raw.pass_runs WHERE attempt IN {_CHOSEN}"
    with store.reading() as connection:
        ((pass_runs,),) = connection.execute(query, parameters).fetchall()
        bundles = {key for (key,) in connection.execute(_OLD_BUNDLES, parameters).fetchall()}
    if bundles:  # `needed` reads the whole history.
        bundles -= needed()
    if not dry:
        if bundles:
            _remove_bundles(store, bundles, before)
        if pass_runs or bundles:
            store.rewrite(_CHANGES, **parameters)
    return int(pass_runs), len(bundles)


def _remove_bundles(store: Store, ids: set[str], before: datetime) -> None:
    """Remove those bundles, and the folders that `watch` wrote, unless changed since `before`."""
    with store.writing() as connection:
        for folder in store.path.parent.glob("bundles/*"):
            if folder.name in ids and _last_change(folder) < before:
                shutil.rmtree(folder, ignore_errors=True)
        query = f"DELETE FROM raw.bundles WHERE id IN {STRINGS}"
        connection.execute(query, [json.dumps(sorted(ids))])


def _last_change(folder: Path) -> datetime:
    """Return when anything in `folder` last changed, as someone may be working in it."""
    seconds = max(path.lstat().st_mtime for path in [folder, *folder.rglob("*")])
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
