from types import SimpleNamespace

import pytest

from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result


def result(outcome, message=None):
    return Result("m", "build", "default", "llvm", Outcome(outcome), message=message)


@pytest.mark.parametrize(
    "job, script, is_echo",
    [
        (("error", "KeyError: 3"), ("error", "KeyError: 4"), True),
        (("error", "KeyError: 3"), ("error", "NameError: name 'x' is not defined"), False),
        (("error", "KeyError: 3"), ("error", "AssertionError: Not equal"), False),
        (("mismatch", "wrong values"), ("error", "AssertionError: Not equal"), True),
        (("mismatch", "wrong values"), ("error", "ImportError: no onnx"), False),
        (("mismatch", "wrong values"), ("pass",), False),
        (("timeout", "over 8 s"), ("crash", "SIGALRM"), True),
        (("crash", "SIGSEGV"), ("untested", "The node was lost."), False),
    ],
)
def test_a_reproducer_counts_only_where_it_fails_as_the_job_did(job, script, is_echo):
    (change,) = changes_between(result("pass"), result(*job))
    assert TargetFailure(None, None, result(*job), change).is_echoed_by(result(*script)) == is_echo


@pytest.mark.parametrize(("board", "is_echo"), [(None, True), ("pi", False)])
def test_a_reproducer_that_may_have_waited_for_its_board_shows_no_crash(board, is_echo):
    crash = result("crash", "SIGSEGV")
    (change,) = changes_between(result("pass"), crash)
    failure = TargetFailure(SimpleNamespace(board=board), None, crash, change)
    assert failure.is_echoed_by(result("timeout", "over 8 s")) == is_echo


@pytest.mark.parametrize(
    ("job", "script", "is_as_before"),
    [
        (("unsupported", "No Foo"), ("unsupported", "No Foo"), True),
        (("unsupported", "No Foo"), ("unsupported", "AssertionError: No Foo"), True),
        (("unsupported", "No Foo"), ("error", "ValueError: No Foo"), True),
        (("unsupported", "No Foo"), ("error", "AssertionError: Not equal"), False),
        (("pass",), ("unsupported", "No Foo"), False),
        (("pass",), ("pass",), True),
    ],
)
def test_on_the_good_build_a_reproducer_need_do_no_better_than_the_job(job, script, is_as_before):
    wrong = result("mismatch", "wrong values")
    changes = changes_between(result(*job), wrong)
    (change,) = [change for change in changes if change.direction == "regression"]
    assert TargetFailure(None, None, wrong, change).is_as_before_in(result(*script)) == is_as_before
