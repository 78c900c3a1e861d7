from dataclasses import asdict

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.records import (
    add_commit,
    add_history,
    add_result,
    commit,
    job_key,
    label,
    searched,
    timing_ends,
)
from zoowatch.zoo.analysis.history.incidents import incidents_in
from zoowatch.zoo.analysis.regressions.headlines import headline
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.history.lookup import regressions_named
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import PassRun
from zoowatch.zoo.records.searches import Finding, Search, SearchStep, Status
from zoowatch.zoo.records.timings import COMPILE, WHOLE_ZOO, Timing
from zoowatch.zoo.store import pass_trends, queries, trends
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Scope

NAMES = {label(name): name for name in [*range(12), "side"]}


def stories(store):
    store.ingest()

    def ends(turn):
        return turn and (NAMES[turn.before.label], NAMES[turn.after.label])

    return [
        (each.change.kind, ends(each.onset), [*map(ends, each.fixes)], each.is_open)
        for each in History(store).regressions()
    ]


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("PPPP", []),
        ("EEEE", []),
        ("PPEE", [("error", (1, 2), [], True)]),
        ("PEEP", [("error", (0, 1), [(2, 3)], False)]),
        ("EEP", [("error", None, [(1, 2)], False)]),
        ("P? SE", [("error", (0, 4), [], True), ("skipped", (0, 3), [(3, 4)], False)]),
        ("PE?", [("error", (0, 1), [], True)]),
        ("PES", [("error", (0, 1), [], True), ("skipped", (1, 2), [], True)]),
        ("PEF", [("error", (0, 1), [], True)]),  # Another failure is no fix.
        ("PEFP", [("error", (0, 1), [(2, 3)], False)]),
        # Nor is one that comes sooner, however mild. The old one stays open behind it.
        ("PEU", [("error", (0, 1), [], True), ("unsupported", (1, 2), [], True)]),
        ("PEUE", [("error", (0, 1), [], True), ("unsupported", (1, 2), [(2, 3)], False)]),
        ("PEUP", [("error", (0, 1), [(1, 3)], False), ("unsupported", (1, 2), [(2, 3)], False)]),
        ("PMU", [("mismatch", (0, 1), [], True)]),
        # What was masked began somewhere since it was last seen to be absent.
        ("PUM", [("mismatch", (0, 2), [], True), ("unsupported", (0, 1), [(1, 2)], False)]),
        ("MEM", [("error", (0, 1), [(1, 2)], False)]),
        ("UEV", [("unsupported", (1, 2), [], True), ("unsupported", None, [(0, 1)], False)]),
        ("PEPE", [("error", (2, 3), [], True), ("error", (0, 1), [(1, 2)], False)]),
    ],
)
def test_a_jobs_regressions_along_its_line(store, letters, expected):
    assert stories(add_history(store, net=letters)) == expected


@settings(max_examples=4)
@example(["E?M"])
@given(st.lists(st.text("PPPEFUMS? ", min_size=9, max_size=9), min_size=8, max_size=8))
def test_leaving_out_even_stretches_loses_no_incident(tmp_path_factory, texts):
    store = Store.create(tmp_path_factory.mktemp("s") / "results.duckdb")
    builds = (
        History(add_history(store, **{f"m{i}": t for i, t in enumerate(texts)})).lines[0].builds
    )
    everything = [result for build in builds for result in queries.results_of(store, [build])]

    def found(results):
        return sorted(
            str((i.failing.model, i.change.signature, i.began, i.ended))
            for i in incidents_in(results)
        )

    assert found(trends.turning_points(store, builds)) == found(everything)


def test_a_side_branch_neither_breaks_nor_fixes_the_trunk(store):
    add_history(store, good="PPPP", bad="PEEE")
    add_commit(store, "between", 0, 1, tested=False)
    add_commit(store, "side", "between", 2)
    add_result(store, "good", "side", "M")
    add_result(store, "bad", "side", "P")
    assert stories(store) == [("error", (0, 1), [], True)]
    history = History(store)
    (branch,) = [line for line in history.lines if line.is_branch]
    assert [NAMES[build.label] for build in branch.builds] == [0, "side"]
    assert [each.models for each in history.regressions([branch])] == [["good"]]


@pytest.mark.parametrize(("now", "is_open"), [("E", True), ("P", False)])
def test_an_edited_model_is_never_compared_with_its_past(store, now, is_open):
    add_history(store, net="PE ", other="PP ")
    add_result(store, "net", 2, now, version="edited")
    add_result(store, "other", 2, "M", version="edited")
    assert stories(store) == [("error", (0, 1), [], is_open)]


def add_search(store, status, before, after, models, fix=False, **about):
    finding = Finding(
        status, [commit(n) for n in range(before + 1, after + 1)], label(before), label(after),
        "error", "codegen", "y.Fold", "Boom", models, ["default"],
        jobs=searched(models, "error", "codegen", "Fold"), **about,
    )  # fmt: skip
    steps = [SearchStep(label(before), "ends", False, 1, 0, 0, 0.0)]
    store.put({"searches": [asdict(Search(label(before), label(after), fix, steps, [finding]))]})
    store.ingest()


def test_a_culprit_is_named_only_once_a_search_has_confirmed_it(store):
    add_history(store, a="P EEP", b="P EEE", c="PPPEE")
    by_model = {each.models[0]: each for each in History(store).regressions()}
    first = by_model["a"]
    assert all(": a change between" in headline(each) for each in by_model.values())
    assert first.models == ["a", "b"] and first.onset.span == (label(0), label(2))

    add_result(store, "a", 1, "E")
    add_result(store, "b", 1, "E")
    add_search(store, Status.FOUND, 0, 1, ["a", "b"], pr=101)
    add_search(store, Status.FOUND, 3, 4, ["a"], fix=True, pr=104)
    add_search(store, Status.FLAKY, 2, 3, ["c"], pr=103)
    history = History(store)
    assert [headline(each) for each in history.regressions()] == [
        f"c: a change between {label(2)[:19]} and {commit(3)[:10]} broke 1 model in Fold",
        "b: PR 101 broke 2 models in Fold; partly fixed by PR 104",  # b is the one still open
    ]
    # The link that was made before the search still leads there.
    assert [each.models for each in regressions_named(history, first.id)] == [["a", "b"]]
    assert regressions_named(history, f"{first.signature_id}-{job_key('a', 4)[:8]}") == []


def test_what_the_failing_models_share(store):
    add_commit(store, 0, -1, 0)
    add_commit(store, 1, 0, 1)
    for network, operators in {"cnn": ["Conv", "Add"], "mlp": ["Add"], "rnn": ["Add"]}.items():
        for frontend in ("onnx", "torch"):
            model, job = f"{network}_{frontend}", {"frontend": frontend, "network": network}
            store.put({"models": [{"id": model, "operators": operators, "dtypes": ["float32"]}]})
            add_result(store, model, 0, "P", job=job)
            letter = "M" if network == "cnn" else "E" if model == "mlp_torch" else "P"
            add_result(store, model, 1, letter, job=job)
    store.ingest()
    history = History(store)
    hints = {each.change.kind: history.hints_for(each) for each in history.regressions()}
    assert hints["mismatch"] == ["operator Conv (2 of 2 failing models, 0 of 3 passing)"]
    assert (
        hints["error"][0] == "Only the torch frontend broke: the same network passes through onnx."
    )


def test_pass_times_compare_the_same_jobs_on_the_same_hardware(store):
    for index, (name, hardware) in enumerate([("a.Fold", "x"), ("b.Fold", "x"), ("b.Fold", "y")]):
        add_commit(store, index, index - 1, index)
        for model, ms, letter in [("small", 1.0 + index, "P"), ("large", 500.0, "PEP"[index])]:
            passes = [PassRun(seq, None, 0, name, "codegen", 0.0, ms, ms) for seq in range(2)]
            add_result(store, model, index, letter, passes=passes, hardware=hardware)
    store.ingest()
    builds = History(store).lines[0].builds
    for name in (None, "Fold"):
        rows = pass_trends.pass_times(store, builds, Scope(), name)
        assert [(r["name"], r["place"], r["ms"]) for r in rows] == [("Fold", 0, 2), ("Fold", 1, 4)]


def add_timing(store, old, new, ratio, affected):
    ends = timing_ends(old, new)
    timing = Timing(
        COMPILE, WHOLE_ZOO, None, **ends, status="slower" if ratio > 1 else "faster", ratio=ratio,
        low=ratio, high=ratio, detectable=1.05, rounds=9, old_value=100, new_value=100 * ratio,
        passes=[], affected=affected,
    )  # fmt: skip
    store.put({"timings": [vars(timing)]})


@pytest.mark.parametrize(
    ("gains", "fixes"), [([0.53], [(1, 2)]), ([0.9], []), ([0.85, 0.85], [(2, 3)])]
)
def test_a_broad_slowdown_ends_when_the_typical_model_has_won_back_half(store, gains, fixes):
    add_history(store, a="PPPP", b="PPPP", c="PPPP")
    add_timing(store, 0, 1, 1.82, ["a", "b"])
    for index, gain in enumerate(gains, 1):
        add_timing(store, index, index + 1, gain, ["a", "c"])
    assert stories(store) == [(COMPILE, (0, 1), fixes, not fixes)]


def test_a_job_is_followed_through_a_new_name_and_is_gone_once_it_leaves_the_zoo(store):
    add_history(store, old="PP", dropped="PE")
    add_commit(store, 2, 1, 2)
    add_result(store, "new", 2, "M", job={"identity": "old"})
    gone = [{"kind": "model", "name": name, "removed": True} for name in ("old", "dropped")]
    store.put({"removals": gone})
    assert stories(store) == [("mismatch", (1, 2), [], True), ("error", (0, 1), [], False)]
    renamed, dropped = History(store).regressions()
    assert renamed.models == ["new"] and headline(dropped).endswith("were taken out")


def test_a_failure_that_an_edited_model_keeps_ends_with_its_fix(store):
    add_history(store, net="PE  ")
    add_result(store, "net", 2, "E", version="edited")
    add_result(store, "net", 3, "P", version="edited")
    assert stories(store) == [("error", (0, 1), [(2, 3)], False)]


@pytest.mark.parametrize(
    ("drifts", "expected"),
    [
        ([0, 0.01, 0, 50, 60, 50, 0.1], [("precision", (2, 3), [(5, 6)], False)]),
        ([0.5, 1.2, 0.8, 1.3], []),
        ([2, 2, 2, 50, 50], [("precision", (2, 3), [], True)]),
        ([0.05, 0.4, 3], [("precision", (0, 2), [], True)]),  # No single step is large enough.
    ],
)
def test_an_error_inside_the_tolerance_is_followed_like_a_failure(store, drifts, expected):
    for index, drift in enumerate(drifts):
        add_commit(store, index, index - 1, index)
        add_result(store, "m", index, "P", drift=drift)
    assert stories(store) == expected


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ([1e-3, 2e-3, 9e-3], []),
        ([1e-3, 1e-3, 1e6, 1e6], [("mismatch", (1, 2), [], True)]),
        ([1e-3, 1e6, 1e6, 1e-3], [("mismatch", (0, 1), [(2, 3)], False)]),
        ([1.0, None], [("mismatch", (0, 1), [], True)]),  # NaN is endlessly wrong.
        ([1e6, 1e-3], []),
        ([1e-3, 8e-3, 6e-2], [("mismatch", (0, 2), [], True)]),  # No single step is large enough.
    ],
)
def test_a_wrong_answer_that_gets_far_worse_is_followed_as_a_new_one(store, errors, expected):
    for index, error in enumerate(errors):
        add_commit(store, index, index - 1, index)
        how = {"outcome": Outcome.MISMATCH, "stage": "compare", "wrong": "values"}
        add_result(store, "m", index, "P", message="wrong values", max_error=error, **how)
    assert stories(store) == expected


@pytest.mark.parametrize(
    ("sums", "expected"),
    [
        ([1, 1.05, 1], []),
        ([1, 1.08, 1.16], [("moved", (0, 2), [], True)]),
        ([1, 2, 3, 3], [("moved", (0, 1), [], False), ("moved", (1, 2), [], True)]),
        ([1, 2, 3, 2], [("moved", (0, 1), [], True), ("moved", (1, 2), [(2, 3)], False)]),
        ([1, 1, 2, 2], [("moved", (1, 2), [], True)]),
        ([1, 2, 2, 1], [("moved", (0, 1), [(2, 3)], False)]),
        ([1, 2, 3, 1], [("moved", (0, 1), [(2, 3)], False), ("moved", (1, 2), [(2, 3)], False)]),
    ],
)
def test_outputs_with_no_reference_are_held_to_the_build_before(store, sums, expected):
    for index, total in enumerate(sums):
        add_commit(store, index, index - 1, index)
        checksums = [{"type": "float32[1]", "sums": [total], "allowed": [0.1]}]
        add_result(store, "m", index, "P", goal="run", checksums=checksums)
    assert sorted(stories(store)) == expected


def test_undoing_a_move_is_a_fix_on_a_branch_too(store):
    for index, (name, parent, total) in enumerate(
        [(0, -1, 1), (1, 0, 2), ("side", 1, 1), (2, 1, 2)]
    ):
        add_commit(store, name, parent, min(index, 2))
        checksums = [{"type": "float32[1]", "sums": [total], "allowed": [0.1]}]
        add_result(store, "m", name, "P", goal="run", checksums=checksums)
    store.ingest()
    history = History(store)
    diff = compare(history, history.builds[label(1)], history.builds[label("side")]).diff
    assert [(change.direction, change.kind) for change in diff.changes] == [("fix", "moved")]


@pytest.mark.parametrize("failing", [None, "Tile"])
def test_a_pass_that_was_missing_and_now_fails_is_a_regression(store, failing):
    missing = {
        "pass_name": None,
        "message": "NoSuchPass: acme has no Tile",
        "cause": "no-such-pass",
    }
    broken = {"pass_name": failing, "message": "TypeError: no size given"}
    for index, how in enumerate([missing, missing, broken, broken]):
        add_commit(store, index, index - 1, index)
        add_result(store, "net", index, "E", stage="transform", passes_before={}, **how)
    assert stories(store) == [("error", (1, 2), [], True)]
