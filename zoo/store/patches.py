"""The patches of tested commits, for readers that have no repository."""

from collections.abc import Iterable

from zoowatch.zoo.records.patches import Patch
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import read_rows


def patch_ends(store: Store) -> set[tuple[str, str]]:
    """Return the old and the new label of every stored patch."""
    with store.reading() as connection:
        return set(connection.sql("SELECT old, new FROM raw.patches").fetchall())


def stored_patch(store: Store, old: str, new: str) -> Patch:
    (row,) = read_rows(store, "FROM raw.patches WHERE old = ? AND new = ?", old, new)
    return Patch(**row)


def put_patches(store: Store, patches: Iterable[Patch]) -> None:
    if rows := [vars(patch) for patch in patches]:
        store.put({"patches": rows})
