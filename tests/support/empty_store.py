"""New stores as copies of an empty one, as the migrations take longer than many a test."""

from contextlib import contextmanager
from unittest import mock

from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.migrations import newest_format
from zoowatch.zoo.support.cache import write_whole
from zoowatch.zoo.support.locks import turn


@contextmanager
def copying_an_empty_store(folder):
    """Only a store of today's format is copied, and only in this process."""
    today, make = newest_format(), Store._make
    content = Store.of_format(folder / "empty.duckdb", today).path.read_bytes()

    def copy(store, version):
        if version != today:
            make(store, version)
            return
        with turn(store.path, write=True):
            if not store.exists():
                write_whole(store.path, content)

    with mock.patch.object(Store, "_make", copy):
        yield
