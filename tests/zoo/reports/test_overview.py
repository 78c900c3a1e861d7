"""What the dashboard's first screen says, without a browser."""

import pytest

from tests.support.records import add_commit, add_history, add_result
from zoowatch.zoo.history import History
from zoowatch.zoo.history.lookup import regressions_named
from zoowatch.zoo.reports.overview import Health, entries_of, standing_failure, state_of


def state(history):
    return state_of(history, history.lines[0])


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


def models_in(entries):
    return [[failure.models for failure in effects] for effects in entries]


def test_what_worked_comes_first_then_what_never_did_and_last_what_is_fixed(store):
    stories = {
        "just_mended": "PPPMMP",
        "never_supported": "UUUUUU",
        "never_right": "VVVVMM",
        "just_dropped": "PPPPPU",
        "broken": "PEEEEE",
    }
    history = History(add_history(store, **stories))
    entries = entries_of(history, history.regressions(), [state(history)])
    assert models_in(entries.broken) == [[["broken"]], [["just_dropped"]]]
    assert models_in(entries.never_worked) == [[["never_right"]], [["never_supported"]]]
    assert models_in(entries.ended) == [[["just_mended"]]]


@pytest.mark.parametrize("head", ["P", "?"])
def test_one_job_on_a_new_build_hides_no_failure_and_gives_no_verdict(store, head):
    history = History(add_history(store, a=f"PP{head}", b="PE ", c="UU ", d="PP "))
    found = state(history)
    untested = 3 + (head == "?")
    assert (found.health, found.doubt) == (Health.NO_VERDICT, f"{untested} jobs untested")
    assert (found.outcomes.total(), found.outcomes["untested"]) == (4, untested)
    assert [regression.models for regression in found.open] == [["b"]]
    (standing,) = found.standing
    assert standing_failure(history, found.line, standing.id).models == ["c"]
    assert str(history.progress(found.line.builds[-1])).endswith(
        f"results for {4 - untested} of the zoo's 4 jobs."
    )


def test_a_head_that_does_not_build_has_no_verdict_whatever_is_open(store):
    add_history(store, a="PP", b="PE")
    add_commit(store, 2, 1, 2, problem="make failed")
    store.ingest()
    found = state(History(store))
    assert found.health is Health.NO_VERDICT and "does not build" in found.doubt
    assert len(found.open) == 1 and found.outcomes == {"untested": 2}


def test_a_new_regression_on_a_half_run_build_is_red_and_may_not_be_all(store):
    found = state(History(add_history(store, a="PE", b="P ")))
    assert (found.health, found.doubt) == (Health.REGRESSIONS, "1 job untested")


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
