"""Which operators a failure is about. The messages are made up, in the compilers' forms."""

import pytest

from tests.support.records import grouped
from zoowatch.zoo.analysis.coverage import frontend_coverage
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.verdicts.operators import operators_named_in
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result


def result(model, outcome="pass", message=None, build="new", **more):
    stage = {"pass": None, "mismatch": "compare"}.get(outcome, "import")
    about = {"operators": model.split("+"), "frontend": "onnx", "identity": model} | more
    return Result(model, build, "default", "cpu", Outcome(outcome), stage, None, message, **about)


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ("These operators are not supported for ONNX: Gather, And", ["And", "Gather"]),
        ("Could not find an implementation for And(7) node", ["And"]),
        ("Unsupported function types ['amax.default']", ["aten.amax"]),
        ("And then Gather was slow", []),
    ],
)
def test_a_message_blames_only_the_operators_that_it_names_as_such(message, named):
    assert operators_named_in(result("And+Gather+aten.amax", "error", message)) == named


def test_the_operator_that_was_being_converted_comes_before_any_that_is_mentioned():
    failed = result("And+Gather", "error", "Operator And failed.", converting="Gather")
    assert operators_named_in(failed) == ["Gather"]


def test_wrong_answers_are_split_by_operator_and_led_by_the_smallest_model():
    names = ["Clip+Relu+Tanh", "Clip", "Pad", "ReduceMax", "ReduceMin", "Exp+Log", "Sin+Cos"]
    old = [result(name, build="old") for name in names]
    new = [result(name, "mismatch", "wrong values: 1 of 2", wrong="values") for name in names]
    groups = {g.operators: g.models_by_size for g in grouped(diff_results(old, new), "regression")}
    assert groups == {
        ("Clip",): ["Clip", "Clip+Relu+Tanh"],
        ("Pad",): ["Pad"],
        ("Reduce*",): ["ReduceMax", "ReduceMin"],
        (): ["Exp+Log", "Sin+Cos"],
    }


def test_coverage_blames_no_operator_for_being_in_a_failing_model():
    results = [
        result("Add"),
        result("Add+Mod", "error", "no"),
        result("Add+Erf+LSTM", "unsupported", "not supported: LSTM"),
        result("Cos+Sin", "error", "no"),
    ]
    (found,) = frontend_coverage(results, {"onnx": ["Add", "Conv", "Mod"]})
    assert {
        each.operator: (each.status, each.blocks) for each in found.operators if each.blocks
    } == {
        "LSTM": ("unsupported", ["Add+Erf+LSTM"]),
        "Mod": ("failing", ["Add+Mod"]),
    }
    untried = [each.operator for each in found.operators if each.status == "never tried"]
    assert untried == ["Conv", "Cos", "Erf", "Sin"]
    assert (found.converts, found.reached, found.unexplained) == (3, 2, ["Cos+Sin"])
