from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.records import grouped
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.regressions.headlines import how_compiled
from zoowatch.zoo.analysis.regressions.hints import Hints
from zoowatch.zoo.analysis.verdicts.rules import attempts_wanted
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result


def result(outcome="pass", model="m", **fields):
    usual = {"pairing": model, "identity": model, "checkers": ["relax"]}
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


def flaky(*ways, passed, attempts, **fields):
    message = f"Attempts disagree ({', '.join(ways)}). it broke"
    tally = {"failed_as": list(ways), "passed": passed, "attempts": attempts}
    return result("flaky", message=message, attempt_message="it broke", **tally | fields)


def passing(attempts):
    return result(attempts=attempts, passed=attempts)


WRONG = result("mismatch", stage="compare", message="wrong values: all", wrong="values")
UNIMPORTABLE = result("error", stage="import", message="ImportError: no module")
LACKING = result(
    "error", stage="transform", message="NoSuchPass: acme has no Tile", cause="no-such-pass"
)
REFUSED = result("unsupported", stage="import", message="No such operator")
SKIPPED_TEST = result("skipped", stage="validate", message="no GPU", cause="skipped-test")


def verdict(old, new):
    """Beside a job that passes on both."""
    other = [result(model="other")]
    return diff_results([*old, *other], [*new, *other]).verdict()


def summary(old, new):
    diff = diff_results([old], [new])
    sorts = ("regression", "fix", "changed")
    return [f"{sort} {group.kind}" for sort in sorts for group in grouped(diff, sort)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pass", "degraded", ["regression degraded"]),
        ("degraded", "unsupported", ["regression unsupported"]),
        ("unsupported", "timeout", ["regression timeout"]),
        ("ill-typed", "crash", ["regression crash"]),
        ("crash", "error", ["changed error"]),
        ("error", "degraded", ["fix error", "changed degraded"]),
        ("error", "skipped", ["regression skipped"]),
        ("skipped", "pass", ["fix skipped"]),
        ("error", "oom", ["changed oom"]),
        ("error", "error", []),
        ("invalid", "invalid", []),
        ("invalid", "crash", ["regression crash"]),
        ("pass", "skipped", ["regression skipped"]),
        ("pass", "untested", []),
    ],
)
def test_outcomes_at_one_stage(old, new, expected):
    assert summary(result(old), result(new)) == expected


def test_a_new_signature_at_the_same_place_is_changed():
    assert summary(result("error"), result("error", message="otherwise")) == ["changed error"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (WRONG, UNIMPORTABLE, ["regression error"]),
        (result("mismatch", stage="run"), result("error", stage="run"), ["regression error"]),
        (result("crash"), UNIMPORTABLE, ["regression error"]),
        (result("error"), REFUSED, ["regression unsupported"]),
        (WRONG, REFUSED, ["changed unsupported"]),
        (result("crash"), REFUSED, ["changed unsupported"]),
        (UNIMPORTABLE, result("error"), ["fix error", "changed error"]),
        (REFUSED, result("error"), ["fix unsupported", "changed error"]),
        (REFUSED, WRONG, ["regression mismatch"]),
        (result("ill-typed"), WRONG, ["regression mismatch"]),
        (WRONG, replace(WRONG, faults=[fault()]), ["regression type-check"]),
        (result("timeout"), result("timeout", stage="import"), []),
        (LACKING, result("error", stage="transform", pass_name="Tile"), ["regression error"]),
        (LACKING, result("error"), ["regression error"]),
        (LACKING, result(), ["fix error"]),
        (LACKING, LACKING, []),
        (SKIPPED_TEST, result("error", stage="run"), ["regression error"]),
        (SKIPPED_TEST, UNIMPORTABLE, ["regression error"]),
        (SKIPPED_TEST, WRONG, ["regression mismatch"]),
        (SKIPPED_TEST, result(), ["fix skipped"]),
        (SKIPPED_TEST, replace(SKIPPED_TEST, message="no NPU"), []),
    ],
)
def test_a_fix_gets_past_the_old_failure_and_one_that_comes_sooner_is_a_regression(
    old, new, expected
):
    assert summary(old, new) == expected


def test_a_test_that_may_lack_a_plugin_is_a_regression_if_new_and_a_gap_if_not():
    unrunnable = result("error", stage="import", cause="may-lack-package")
    assert verdict([result()], [unrunnable]) == "regressions"
    assert verdict([unrunnable], [unrunnable]) == "none"
    assert verdict([unrunnable], [result()]) == "clean"


def test_a_pass_that_neither_build_has_leaves_no_verdict_beside_a_job_that_passes():
    works = replace(result(), model="other", pairing="other", identity="other")
    assert verdict([LACKING, works], [LACKING, works]) == "none"
    assert verdict([LACKING, works], [result(), works]) == "clean"


def test_within_a_stage_the_passes_that_ran_tell_which_failure_comes_sooner():
    def failing_in(name, message=None, **before):
        return result("error", pass_name=name, message=message or name, passes_before=before)

    fold, fuse = failing_in("Fold"), failing_in("x.Fuse", Fold=1)
    assert summary(fuse, fold) == ["regression error"]
    assert summary(fold, fuse) == ["fix error", "changed error"]
    second_fold = failing_in("Fold", "again", Fold=1, Fuse=1)
    assert summary(second_fold, fuse) == ["regression error"]
    assert summary(fuse, failing_in("BrandNew")) == ["regression error"]
    assert summary(fuse, failing_in("Renamed", "x.Fuse", Fold=1, Added=1)) == ["changed error"]


def test_a_build_that_takes_a_job_less_far_has_lost_coverage():
    compiled_only = result(goal="codegen", message="Not run: there is no runtime.")
    assert summary(result(), compiled_only) == ["regression skipped"]
    assert summary(compiled_only, compiled_only) == []
    assert summary(compiled_only, result("error")) == ["regression error"]
    assert summary(result("error"), compiled_only) == ["fix error"]
    assert summary(result(goal="transform"), result(faults=[fault()])) == ["fix skipped"]


def test_a_job_that_never_passes_is_a_regression_however_its_attempts_differ():
    unstable = flaky("mismatch", "crash", passed=0, attempts=2, stage="compare")
    assert summary(result(), unstable) == ["regression mismatch"]
    assert summary(result("crash"), unstable) == summary(unstable, result("crash")) == []


@pytest.mark.parametrize(
    ("old", "new", "expected", "attempts"),
    [
        (passing(1), flaky("crash", passed=1, attempts=2), "none", 10),
        (passing(10), flaky("crash", passed=5, attempts=10), "regressions", 0),
        (passing(10), flaky("crash", passed=9, attempts=10), "clean", 0),
        (passing(10), flaky("crash", passed=7, attempts=10), "none", 20),
        (passing(20), flaky("crash", passed=15, attempts=20), "regressions", 0),
        (passing(20), flaky("crash", passed=17, attempts=20), "none", 0),
        (flaky("crash", passed=3, attempts=4), flaky("crash", passed=1, attempts=4), "clean", 0),
        (flaky("crash", passed=1, attempts=2), result("crash", attempts=2), "none", 10),
        (flaky("crash", passed=6, attempts=10), result("crash", attempts=10), "regressions", 0),
        (flaky("crash", passed=1, attempts=2), UNIMPORTABLE, "regressions", 0),
    ],
)
def test_a_job_that_passes_only_sometimes_is_judged_on_enough_attempts(
    old, new, expected, attempts
):
    assert (verdict([old], [new]), attempts_wanted(old, new)) == (expected, attempts)


UNREADABLE = result("invalid", stage="validate", unreadable=True)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([result()], [], "none"),
        ([result("error")], [], "none"),
        ([result("skipped")], [], "clean"),
        ([], [result()], "clean"),
        ([], [result("error")], "none"),
        ([], [result("skipped")], "none"),
        ([], [result(faults=[fault()])], "none"),
        ([], [result("error", removed=True)], "clean"),
        ([result()], [result(checkers=[])], "none"),
        ([result(checkers=["relay"])], [result()], "clean"),
        ([result(compared="values")], [result(compared="own-run")], "none"),
        ([result(compared="own-run")], [result(compared="own-run")], "clean"),
        ([result("untested")], [result("untested")], "none"),
        ([UNREADABLE], [UNREADABLE], "none"),
        ([result("invalid")], [result("invalid")], "clean"),
        ([result(removed=True)], [], "clean"),
        ([result("untested", removed=True)], [result("untested", removed=True)], "clean"),
        ([result(removed=True)], [result("error", "renamed", identity="m")], "regressions"),
        ([result(timeout=1)], [result("error", pairing="longer", timeout=2)], "regressions"),
        ([result(timeout=2)], [result("timeout", pairing="shorter", timeout=1)], "none"),
        ([result()], [result("error", identity="edited")], "none"),
        ([result()], [result(identity="edited")], "clean"),
    ],
)
def test_green_needs_a_verdict_on_every_job_that_had_one(old, new, expected):
    assert verdict(old, new) == expected


@pytest.mark.parametrize("outcome", ["error", "skipped", "invalid"])
def test_a_comparison_in_which_nothing_was_checked_is_not_clean(outcome):
    assert diff_results([result(outcome)], [result(outcome)]).verdict() == "none"


def test_a_longer_limit_is_credited_with_no_fix():
    assert summary(result("timeout", timeout=1), result(timeout=2)) == []


def test_the_summary_says_which_passes_showed_less():
    jobs = [
        result(model="a", goal="codegen", message="Not run"),
        result(model="b", goal="run", message="Not compared"),
        result(model="c", frozen=True, message="The provider took 3 of 4 nodes."),
        result(model="d", compared="shapes"),
    ]
    assert diff_results(jobs, jobs).caveat == (
        "Of 4 passing jobs: 1 only compiled, 2 run without a check of the values, "
        "1 with dynamic shapes frozen."
    )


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
    (group,) = grouped(diff_results([had], [result(composites={})]), "regression")
    assert (group.change.kind, group.change.message) == (
        "composites",
        "matches of the pattern qdq.conv2d went from 2 to 0",
    )
    assert summary(had, result("error", stage="import")) == ["regression error"]


def test_more_fallbacks_are_a_regression():
    had, has = result(fallbacks={"aten.sort": 1}), result(fallbacks={"graph break": 2})
    diff = diff_results([had], [has])
    assert [
        (g.change.kind, g.change.message)
        for g in grouped(diff, "regression") + grouped(diff, "fix")
    ] == [
        ("fallbacks", "fallbacks for graph break went from 0 to 2"),
        ("fallbacks", "fallbacks for aten.sort went from 1 to 0"),
    ]
    assert summary(result(), has) == []  # That one did not count them.


def test_models_with_one_signature_are_one_regression():
    new = [result("error", name, message=f"Var {name} is not defined.") for name in "ab"]
    new.append(result("error", "c"))
    diff = diff_results([result(model=name) for name in "abc"], new)
    assert [group.models for group in grouped(diff, "regression")] == [["a", "b"], ["c"]]


def test_an_edited_model_is_not_compared_with_its_past():
    stale = result("error", arrival=1)
    diff = diff_results([result()], [stale, result(identity="edited", arrival=2)])
    assert (grouped(diff, "regression"), len(diff.unpaired), diff.verdict()) == ([], 2, "none")


def test_an_untested_job_leaves_no_verdict_even_when_unpaired():
    lost = result("untested", "download", identity="no content")
    assert diff_results([result()], [result(), lost]).verdict() == "none"


results = st.builds(
    result,
    st.sampled_from(sorted(set(Outcome) - {Outcome.FLAKY})),
    stage=st.sampled_from(["import", "transform"]),
    goal=st.sampled_from(["transform", "codegen", "compare"]),
    faults=st.lists(st.sampled_from([fault(), fault("Other", "bad")]), max_size=2),
    composites=st.none() | st.dictionaries(st.sampled_from("ab"), st.integers(1, 3)),
)


@given(results, results)
def test_undoing_a_fix_is_never_unlisted_and_nothing_differs_from_itself(one, other):
    forwards, backwards = diff_results([one], [other]), diff_results([other], [one])
    undone = {
        g.change.signature
        for g in [*grouped(backwards, "regression"), *grouped(backwards, "changed")]
    }
    assert {g.change.signature for g in grouped(forwards, "fix")} <= undone
    assert summary(one, replace(one, build="another")) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (0.0, 0.9, []),  # Rounding explains it.
        (0.1, 1.1, ["regression precision"]),
        (0.9, 1.1, []),
        (3.0, 20.0, []),
        (3.0, 30.0, ["regression precision"]),
        (30.0, 0.5, ["fix precision"]),
        (1.1, 0.9, []),
        (None, 30.0, ["changed precision"]),  # An earlier release did not measure it.
    ],
)
def test_an_error_counts_where_it_jumps_and_is_beyond_rounding(old, new, expected):
    assert summary(result(drift=old), result(drift=new)) == expected


def test_an_imprecise_job_that_turns_wrong_is_no_fix():
    assert summary(result(drift=30.0), WRONG) == ["regression mismatch"]
    assert summary(WRONG, result(drift=30.0)) == ["fix mismatch"]


@pytest.mark.parametrize(
    ("old", "new", "is_worse"),
    [
        (("values", 2.0, 1e-4), ("values", 2.0, 1.0), True),  # Another output, or more values.
        (("values", None, 0.01), ("values", None, 10.0), True),  # One NaN, and then all.
        (("values", 2.0, 0.1), ("values", None, None), True),  # They differ from call to call.
        (("values", 6.0, 0.9), ("values", None, None), False),
        (("values", None, None), ("values", None, None), False),
        (("values", None, None), ("values", 1e9, 1e8), False),
        (("inputs", 0.0, 0.0), ("values", 1.0, 1.0), True),
        (("dtype", 1e-7, 1e-7), ("dtype", 1e6, 1e6), True),
        (("dtype", 0.0, 0.0), ("dtype", 1e-3, 1e-4), False),
        (("values", 2.0, 0.1), ("values", 3.0, 0.2), False),
    ],
)
def test_a_wrong_answer_gets_worse_by_its_largest_error_or_its_mean(old, new, is_worse):
    def wrong(what, largest, mean):
        errors = {"max_error": largest, "relative_error": mean}
        return result("mismatch", stage="compare", message=f"wrong {what}", wrong=what, **errors)

    assert ("regression mismatch" in summary(wrong(*old), wrong(*new))) == is_worse


def test_a_report_names_a_target_that_is_not_the_usual_one_and_knows_what_it_did_not_run():
    def said(target):
        old, new = (replace(side, target=target) for side in (result(), result("error")))
        (regression,) = grouped(diff_results([old], [new]), "regression")
        return how_compiled(regression)

    assert [said("llvm"), said("cuda")] == ["default", "default for cuda"]
    compiled = Hints([replace(result(goal="codegen"), target="cuda")])
    assert compiled.about([WRONG]) == []
    assert compiled.about([result("error")]) == [
        "Only the target llvm: the same model passes with cuda."
    ]
