import pytest

from tests.support.nights.scripted import Nights


@pytest.fixture
def nights(tmp_path):
    made = Nights(tmp_path)
    with made.commands.standing_in():
        yield made
