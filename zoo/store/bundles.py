"""The bug reports that `reduce` and `watch --reduce` keep in the store."""

import base64
from dataclasses import dataclass
from pathlib import Path

from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import read_rows


@dataclass(frozen=True)
class StoredBundle:
    id: str
    regression: str | None  # the id of the regression that `watch` made it for
    kind: str  # of the failure that it shows
    title: str | None  # It names the pass, if the reduction found one.
    job: str
    identity: str
    model: str
    build: str
    kept: bool  # False if it was too large, or a shared export has left it out


def bundle_folder(store: Store, regression_id: str) -> Path:
    """Return the folder into which `watch` writes that regression's bundle."""
    return store.path.parent / "bundles" / Path(regression_id).name  # An import may bring any id.


def stored_bundles(store: Store) -> list[StoredBundle]:
    """List the bundles, the latest first. One is listed for each name of its job."""
    query = """
        SELECT DISTINCT b.id, regression, kind, title, job, coalesce(identity, pairing) AS identity,
            model, build, packed IS NOT NULL AS kept, b.arrival
        FROM raw.bundles b JOIN raw.jobs ON job = key ORDER BY b.arrival DESC, model, build
    """
    rows = read_rows(store, query)
    for row in rows:
        del row["arrival"]
    return [StoredBundle(**row) for row in rows]


def bundle_content(store: Store, bundle_id: str) -> bytes:
    (row,) = read_rows(store, "SELECT packed FROM raw.bundles WHERE id = ?", bundle_id)
    return base64.b64decode(row["packed"])
