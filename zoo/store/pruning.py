"""Removes old pass runs and bundles. Outcomes, failed checks, stage times and searches all stay."""

import json
import re
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import STRINGS

_OF_LAST_BUILDS = """(
    SELECT key FROM raw.jobs WHERE build_id IN (
        SELECT build_id FROM raw.attempts JOIN raw.jobs ON job = key
        GROUP BY build_id ORDER BY max(finished_at) DESC, build_id LIMIT $keep
    )
)"""
_CHOSEN = f"""(
    SELECT number FROM raw.attempts
    WHERE outcome = 'pass' AND pruned IS NULL AND finished_at < $before
    AND job NOT IN {_OF_LAST_BUILDS}
)"""
_OLD_BUNDLES = f"""
    SELECT job FROM raw.bundles WHERE made_at < $before AND job NOT IN {_OF_LAST_BUILDS}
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
    """The pass runs of passing attempts, and the bundles of all jobs but those `needed`.

    Those of the `keep` builds that ran last stay. Returns how many there were of each.
    """
    given = {"before": before, "keep": keep}
    query = f"SELECT count(*) FROM raw.pass_runs WHERE attempt IN {_CHOSEN}"
    with store.reading() as connection:
        ((rows,),) = connection.execute(query, given).fetchall()
        old = {job for (job,) in connection.execute(_OLD_BUNDLES, given).fetchall()}
    old = old and old - needed()  # That takes the whole history.
    if old and not dry:
        _remove_bundles(store, old, before)
    if (rows or old) and not dry:
        store.rewrite(_CHANGES, **given)
    return int(rows), len(old)


def _remove_bundles(store: Store, jobs: set[str], before: datetime) -> None:
    """Also the folders that `watch` wrote them to. It names those by a signature and a build."""
    query = f"""
        SELECT left(build_id, 8) FROM raw.bundles JOIN raw.jobs ON job = key
        GROUP BY ALL HAVING bool_and(job IN {STRINGS})
    """
    chosen = [json.dumps(sorted(jobs))]
    with store.writing() as connection:
        builds = {build for (build,) in connection.execute(query, chosen).fetchall()}
        for folder in store.path.parent.glob("bundles/*"):
            match = re.fullmatch(r"[0-9a-f]{12}-(\w{8})", folder.name)
            if match and match[1] in builds and _last_change(folder) < before:
                shutil.rmtree(folder, ignore_errors=True)
        connection.execute(f"DELETE FROM raw.bundles WHERE job IN {STRINGS}", chosen)


def _last_change(folder: Path) -> datetime:
    """Someone may be working in it."""
    seconds = max(path.lstat().st_mtime for path in [folder, *folder.rglob("*")])
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
