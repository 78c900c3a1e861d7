"""What the dashboard's first screen says, without a browser."""

import pytest

from tests.support.records import add_commit, add_history, add_result
from zoowatch.zoo.history import History
from zoowatch.zoo.history.lookup import regressions_named
from zoowatch.zoo.reports.overview import Health, state_of, worst_first
from zoowatch.zoo.store.database import Store


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "results.duckdb")


def state(history):
    return state_of(history, history.lines[0], history.regressions(), None)


@pytest.mark.parametrize(
    ("stories", "health"),
    [
        ({"a": "PP", "b": "UU"}, Health.CLEAN),
        ({"a": "PP", "b": "PE"}, Health.REGRESSIONS),
        ({"a": "P"}, Health.NOT_COMPARED),
        ({"a": "?P"}, Health.NOT_COMPARED),
        ({"a": "P?"}, Health.NO_VERDICT),
        ({"a": "PP", "b": "P "}, Health.NO_VERDICT),
        ({"a": "EE"}, Health.NO_VERDICT),
        ({"a": "UE"}, Health.FLAWED),  # It gets further, and nothing passes.
        ({"a": "PP", "b": "MM"}, Health.FLAWED),
    ],
)
def test_green_needs_a_comparison_a_pass_and_no_wrong_answer(store, stories, health):
    assert state(History(add_history(store, **stories))).health is health


def test_what_can_be_acted_on_comes_first_and_then_the_gravest(store):
    stories = {
        "mended_long_ago": "PMPPPP",
        "never_supported": "UUUUUU",
        "just_mended": "PPPMMP",
        "just_dropped": "PPPPPU",
        "broken": "PEEEEE",
    }
    history = History(add_history(store, **stories))
    entries = worst_first(history.regressions(), [state(history)])
    assert [each.models for each in entries] == [
        ["broken"],
        ["just_dropped"],
        ["just_mended"],
        ["never_supported"],
        ["mended_long_ago"],
    ]
    assert [not each.transitions for each in entries] == [0, 0, 0, 1, 0]


def test_a_link_tells_two_pipelines_with_one_failure_apart(store):
    for at in range(3):
        add_commit(store, at, at - 1, at)
        for pipeline, letters in {"one": "PEE", "two": "PPE"}.items():
            add_result(store, "net", at, letters[at], pipeline, {"pipeline": pipeline})
    store.ingest()
    history = History(store)
    assert len(history.regressions()) == 2
    for each in history.regressions():
        (named,) = regressions_named(history, each.id)
        assert named.pipelines == each.pipelines
