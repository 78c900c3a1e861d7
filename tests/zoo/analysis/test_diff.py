from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.analysis.diff import diff_results
from zoo.outcomes import Outcome
from zoo.results import Result


def result(outcome="pass", model="m", **fields):
    usual = {"pairing": model, "checkers": ["relax"]}
    if outcome != "pass":
        usual |= {"stage": "codegen", "message": "it broke"}
    return Result(model, "build", "default", "llvm", Outcome(outcome), **usual | fields)


def fault(name="Fold", diagnostic="Var x is not defined.", stage="codegen"):
    return {
        "pass_name": name,
        "stage": stage,
        "checker": "relax",
        "diagnostic": diagnostic,
        "usual": False,
    }


def summary(old, new):
    diff = diff_results([old], [new])
    sorts = {"regression": diff.regressions, "fix": diff.fixes, "changed": diff.changed}
    return [f"{sort} {group.first.kind}" for sort, groups in sorts.items() for group in groups]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pass", "degraded", ["regression degraded"]),
        ("degraded", "unsupported", ["regression unsupported"]),
        ("unsupported", "timeout", ["regression timeout"]),
        ("ill-typed", "mismatch", ["regression mismatch"]),
        ("crash", "error", ["fix crash"]),
        ("error", "oom", ["changed oom"]),
        ("error", "error", []),
        ("invalid", "invalid", []),
        ("invalid", "crash", ["regression crash"]),
        ("pass", "skipped", ["changed skipped"]),
        ("pass", "flaky", []),
        ("pass", "untested", []),
        ("flaky", "crash", []),
    ],
)
def test_outcomes(old, new, expected):
    assert summary(result(old), result(new)) == expected


def test_a_new_signature_at_the_same_rank_is_changed():
    assert summary(result("error"), result("error", message="otherwise")) == ["changed error"]


def test_only_stages_that_both_were_set_to_run_are_compared():
    compiled_only = result(goal="codegen")
    assert summary(compiled_only, result("mismatch", stage="compare")) == []
    assert summary(compiled_only, result("error")) == ["regression error"]
    assert summary(result(goal="transform"), result(faults=[fault()])) == []


def test_a_model_that_we_cannot_feed_still_regresses_when_it_stops_compiling():
    assert summary(result("skipped", stage="run"), result("error")) == ["regression error"]


def test_a_verdict_that_turns_is_a_regression_only_where_it_was_ok():
    failing = result(faults=[fault()])
    assert summary(result(), failing) == ["regression type-check"]
    assert summary(result(checkers=[]), failing) == []
    assert summary(result(faults=[fault("old.Fold", "worded otherwise")]), failing) == []
    assert summary(result("unsupported", stage="import"), failing) == ["fix unsupported"]


def test_an_ill_typed_job_is_one_regression_and_not_two():
    broken = result("ill-typed", pass_name="Fold", faults=[fault()])
    assert summary(result(), broken) == ["regression ill-typed"]


def test_lost_composites_are_a_regression():
    had = result(composites={"qdq.conv2d": 2})
    (group,) = diff_results([had], [result(composites={})]).regressions
    assert (group.first.kind, group.first.message) == (
        "composites",
        "matches of the pattern qdq.conv2d went from 2 to 0",
    )
    assert summary(had, result("error", stage="import")) == ["regression error"]


def test_models_with_one_signature_are_one_regression():
    new = [result("error", name, message=f"Var {name} is not defined.") for name in "ab"]
    new.append(result("error", "c"))
    diff = diff_results([result(model=name) for name in "abc"], new)
    assert [group.models for group in diff.regressions] == [["a", "b"], ["c"]]


def test_an_edited_model_is_not_compared_with_its_past():
    stale = result("error", planned_at=1)
    diff = diff_results([result()], [stale, result(pairing="edited", planned_at=2)])
    assert (diff.regressions, len(diff.unpaired), diff.complete) == ([], 2, False)


def test_an_untested_job_leaves_no_verdict_even_when_unpaired():
    lost = result("untested", "download", pairing="no content")
    assert not diff_results([result()], [result(), lost]).complete


results = st.builds(
    result,
    st.sampled_from(list(Outcome)),
    goal=st.sampled_from(["transform", "codegen", "compare"]),
    faults=st.lists(st.sampled_from([fault(), fault("Other", "bad")]), max_size=2),
    composites=st.none() | st.dictionaries(st.sampled_from("ab"), st.integers(1, 3)),
)


@given(results, results)
def test_a_fix_is_a_regression_backwards_and_nothing_differs_from_itself(one, other):
    forwards, backwards = diff_results([one], [other]), diff_results([other], [one])
    assert {g.first.signature for g in forwards.regressions} == {
        g.first.signature for g in backwards.fixes
    }
    assert summary(one, replace(one, build="another")) == []
