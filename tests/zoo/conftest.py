import pytest

from zoowatch.zoo.store.database import Store


@pytest.fixture
def store(project):
    """The project's store, still empty."""
    return Store.create(project.store)
