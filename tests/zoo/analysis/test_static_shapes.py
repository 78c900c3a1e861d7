"""Which unknown types are a loss. The facts come from the probe's own tracking."""

import pytest

from tests.support.records import add_commit, add_result, label
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.history.incidents import incidents_in
from zoowatch.zoo.analysis.verdicts.changes import Seen
from zoowatch.zoo.analysis.verdicts.rules import changes_between, is_sound, sighting
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.database import Store
from zoowatch_probe.static_types import Tensor, Types, unknown_after

STATIC = Tensor("float32", [2, 3], "add")
BATCHED = Tensor("float32", ["n", 3], "add")
OPEN = Tensor("float32", [None, -1], "reshape")
UNRANKED = Tensor("float32", None, "squeeze")
UNTYPED = Tensor(None, [2, 3], "cast")


def facts(**passes):
    """Each pass gives a list of values, of which the last is the output."""
    unknown = []
    for name, values in passes.items():
        stage = "import" if name == "load" else "codegen"
        unknown = unknown_after(Types(values, values[-1:]), name, stage, unknown, unknown)
    return unknown


def result(outcome="pass", build="b", goal="compare", **passes):
    stop = {} if outcome == "pass" else {"stage": "codegen", "message": "it broke"}
    return Result(
        "m", build, "default", "llvm", Outcome(outcome), goal=goal, pairing="m", identity="m",
        unknown_types=facts(**passes) if passes else None, **stop,
    )  # fmt: skip


def shape_changes(old, new):
    changes = [change for change in changes_between(old, new) if change.kind == "shapes"]
    return [(change.direction, change.pass_name, change.message) for change in changes]


@pytest.mark.parametrize(
    ("old", "new", "pass_name", "message"),
    [
        (
            result(load=[STATIC]),
            result(load=[OPEN], Fold=[OPEN, BATCHED]),
            "load",
            "A static shape is lost. A value from reshape is float32[?, ?] since load.\n"
            "Output 0 is float32[?, ?] since load.",
        ),
        (
            result(load=[STATIC]),
            result("error", load=[STATIC], Fold=[UNRANKED, STATIC], Fuse=[OPEN, STATIC]),
            "Fold",
            "A static shape is lost. A value from squeeze is float32[...] since Fold.",
        ),
        (
            result(load=[STATIC]),
            result(load=[STATIC], Fold=[UNTYPED, STATIC]),
            "Fold",
            "A static dtype is lost. A value from cast is ?[2, 3] since Fold.",
        ),
        (
            result(load=[BATCHED]),
            result(load=[BATCHED], Fold=[OPEN]),
            "Fold",
            "A static shape is lost. Output 0 is float32[?, ?] since Fold.",
        ),
        (
            result(load=[OPEN, STATIC], Infer=[STATIC], Fuse=[STATIC]),
            result(load=[OPEN, STATIC], Infer=[OPEN, STATIC]),
            "Infer",
            "A static shape is lost. A value from reshape is float32[?, ?] since load.",
        ),
    ],
    ids=["import", "failing job", "dtype", "dynamic model's output", "no longer inferred"],
)
def test_a_loss_names_its_pass_and_its_end_is_a_fix(old, new, pass_name, message):
    assert shape_changes(old, new) == [("regression", pass_name, message)]
    assert shape_changes(new, old) == [("fix", pass_name, message)]
    assert not is_sound(new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (result(load=[STATIC]), result(load=[STATIC] * 9)),
        (result(load=[BATCHED]), result(load=[OPEN, UNRANKED, BATCHED])),
        (result(load=[BATCHED]), result(load=[STATIC], Fold=[BATCHED])),
        (result(load=[UNRANKED]), result(load=[OPEN])),
        (result(load=[STATIC]), result(load=[OPEN], Infer=[STATIC])),
        (result("mismatch", load=[STATIC]), result(load=[OPEN])),
        (result(load=[OPEN], Infer=[STATIC]), result("error", load=[OPEN])),
        (result(goal="transform", load=[STATIC]), result(load=[STATIC], Fold=[OPEN])),
        (result(), result(load=[OPEN])),
    ],
    ids=[
        "more values", "dynamic by design", "dynamic from another pass", "a rank is gained",
        "inferred later", "wrongly static", "stops before inference", "old build stops sooner",
        "old build has no types",
    ],
)  # fmt: skip
def test_nothing_is_lost(old, new):
    assert "regression" not in [direction for direction, _, _ in shape_changes(old, new)]


def test_a_helper_inside_a_pass_does_not_move_the_blame():
    before = facts(load=[OPEN])
    inside = unknown_after(Types([STATIC]), "Helper", "codegen", before, before)
    assert unknown_after(Types([OPEN], [OPEN]), "Outer", "codegen", before, inside) == before


def test_types_that_can_no_longer_be_read_leave_no_verdict():
    assert diff_results([result(load=[STATIC])], [result()]).verdict() == "none"


RESULTS = {
    "S": {"load": [STATIC]},
    "B": {"load": [BATCHED]},
    "O": {"load": [OPEN]},
    "s": {"outcome": "error", "load": [STATIC]},
    "o": {"outcome": "error", "load": [OPEN]},
}


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("SOOS", [(("0", "1"), ("2", "3"))]),
        ("OOO", []),
        ("OS", [(None, ("0", "1"))]),
        ("SsO", [(("0", "2"), None)]),
        ("SooO", [(("0", "1"), None)]),
        ("SOsS", [(("0", "1"), ("1", "3"))]),
        ("SOB", [(("0", "1"), None)]),
        ("SBOB", [(("0", "1"), None), (("1", "2"), ("2", "3"))]),
    ],
)
def test_a_history_has_each_loss_once(letters, expected):
    series = [result(build=str(index), **RESULTS[letter]) for index, letter in enumerate(letters)]
    losses = [incident for incident in incidents_in(series) if incident.change.kind == "shapes"]
    assert [(incident.began, incident.ended) for incident in losses] == expected


def test_a_search_sees_any_part_of_the_loss_and_trusts_only_a_pass():
    (change,) = changes_between(result(load=[STATIC]), result(load=[OPEN]))
    seen = [sighting(change, result(**RESULTS[letter])) for letter in "SBOso"]
    assert seen == [Seen.BEFORE, Seen.AFTER, Seen.AFTER, Seen.MASKED, Seen.AFTER]


def test_a_stored_loss_is_reported_shown_and_acknowledged(project):
    store = Store.create(project.store)
    for index, tensor in enumerate([STATIC, OPEN]):
        add_commit(store, index, index - 1, index)
        add_result(store, "net", index, "P", unknown_types=facts(load=[tensor]))
    store.ingest()
    ends = label(0), label(1)
    (regression,) = project.json("diff", *ends, expect=1)["regressions"]
    assert (regression["kind"], regression["pass"]) == ("shapes", "load")
    shown = project.zoowatch("show", "net", "--build", label(1)).stdout
    assert "Output 0 is float32[?, ?] since load." in shown
    project.zoowatch("ack", regression["id"], "--reason", "It has to be dynamic.")
    assert [known["id"] for known in project.json("diff", *ends)["known"]] == [regression["id"]]
