"""What a regression is called, and how a list of them is put together."""

from dataclasses import asdict

import pytest

from tests.support.records import add_commit, add_history, add_result, commit, label, searched
from zoowatch import Session
from zoowatch.zoo.analysis.regressions.headlines import headline
from zoowatch.zoo.analysis.regressions.hints import Hints
from zoowatch.zoo.analysis.regressions.subjects import subject_of
from zoowatch.zoo.history import History
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.searches import Finding, Search, Status
from zoowatch.zoo.records.timings import COMPILE, Timing

OPERATOR, PATTERN = ["generated", "operator"], ["generated", "pattern"]


def job(model, operators, dtypes="float32", tags=None, outcome=Outcome.MISMATCH, **fields):
    about = {"operators": operators.split(), "dtypes": dtypes.split(), "tags": tags}
    return Result(model, "acme@1", "default", "llvm", outcome, **about, **fields)


@pytest.mark.parametrize(
    ("failing", "subject"),
    [
        ([job("Clip-float16", "Clip", "float16", OPERATOR)], "Clip on float16 (Clip-float16)"),
        ([job("Clip", "Clip Constant", "float32 int64", OPERATOR)], "Clip"),
        ([job("c1", "Clip", "int8"), job("c2", "Clip", "uint8")], "Clip on int8, uint8 (c1)"),
        ([job("c1", "Clip", "int8"), job("c2", "Clip")], "Clip (c1)"),
        ([job("pad", "Pad"), job("resnet", "Conv Pad Relu")], "Pad (pad)"),
        ([job("rms_norm-swapped", "Div Mul", tags=PATTERN)], "rms_norm (rms_norm-swapped)"),
        ([job("bert", "Add Erf", "int8", converting="Erf")], "Erf on int8 (bert)"),
        ([job("bert", "Add Erf", "int8")], "bert"),
        ([job(name, name, "float16") for name in "ABCD"], "float16 (A)"),
        ([job(name, name) for name in "ABCD"], "A"),
    ],
)
def test_a_subject_has_the_operator_or_pattern_the_dtype_and_a_model(failing, subject):
    assert str(subject_of(failing, failing[0].model)) == subject


@pytest.mark.parametrize(
    ("stories", "ending"),
    [
        ({"a": "PE"}, "broke 1 model in Fold"),
        ({"a": "UM"}, "uncovered a mismatch in 1 model at compare"),
        ({"a": "ME"}, "turned an older failure of 1 model into an error in Fold"),
        ({"a": "ME", "b": "PE"}, "broke 1 model in Fold (and 1 that had already failed)"),
        ({"a": "UP"}, "fixed 1 model that failed at import"),
        ({"a": "UE"}, "advanced 1 model that failed at import, but 1 still does not work (error)"),
    ],
)
def test_only_what_worked_can_break_and_only_what_works_is_fixed(store, stories, ending):
    (regression,) = History(add_history(store, **stories)).regressions()
    example = max(stories)
    change = f"a change between {label(0)[:19]} and {commit(1)[:10]}"
    if regression.onset is None:
        change = f"commit {commit(1)[:10]} (not confirmed)"
    assert headline(regression) == f"{example}: {change} {ending}"


def test_a_fix_among_several_commits_names_none_of_them(store):
    (regression,) = History(add_history(store, a="U P")).regressions()
    change = f"a change between {label(0)[:19]} and {commit(2)[:10]}"
    assert headline(regression) == f"a: {change} fixed 1 model that failed at import"


def test_a_regression_that_gives_way_to_wrong_answers_is_not_fixed(project, store):
    wrong, ended = History(add_history(store, a="PEM")).regressions()
    assert wrong.is_open and "fixed" not in headline(ended)
    assert headline(ended).endswith("but 1 still does not work (mismatch)")
    assert Session(store=project.store).diff(label(1), label(2)).fixes == []


def test_a_diff_lists_what_worked_before_what_already_failed(project, store):
    add_history(store, never_right="UM", broken="PE")
    regressions = Session(store=project.store).diff(label(0), label(1)).regressions
    assert [group.subject for group in regressions] == ["broken", "never_right"]


def test_one_pull_request_is_one_entry_with_its_effects_under_it(project, store):
    add_history(store, a="PE", b="PF")
    findings = []
    for model, name in [("a", "Fold"), ("b", "Fuse")]:
        finding = Finding(
            Status.FOUND, [commit(1)], label(0), label(1), "error", "codegen", name, "", [model],
            ["default"], pr=101, subject="Tidy", jobs=searched([model], "error", "codegen", name),
        )  # fmt: skip
        findings.append(finding)
    store.put({"searches": [asdict(Search(label(0), label(1), False, [], findings))]})
    store.ingest()
    terminal = project.zoowatch("diff", label(0), label(1), expect=1).stdout
    assert "\n  PR 101: 2 regressions in 2 models\n    Culprit: PR 101" in terminal
    assert terminal.count("Culprit") == 1 and terminal.count("\n    Regression: ") == 2
    markdown = Session(store=project.store).report().as_markdown()
    assert [line for line in markdown.splitlines() if line.startswith("###")] == [
        "### PR 101: 2 regressions in 2 models",
        "#### a: PR 101 broke 1 model in Fold",
        "#### b: PR 101 broke 1 model in Fuse",
    ]
    assert markdown.count("Culprit") == 1


@pytest.mark.parametrize(("old", "new", "state"), [(0, 1, "now"), (1, 0, "no longer")])
def test_many_unsupported_things_take_one_line_and_keep_their_ids(project, store, old, new, state):
    for index in range(2):
        add_commit(store, index, index - 1, index)
    for name in "abcdefg":
        add_result(store, name, 0, "P")
        add_result(store, name, 1, "U", message=f"No operator {name}")
    store.ingest()
    ends = label(old), label(new)
    line = f"7 things are {state} unsupported (7 models): a; b; c; d; e; f; g"
    terminal = project.zoowatch("diff", *ends, expect=new).stdout
    assert line in terminal and "No operator" not in terminal
    result = Session(store=project.store).report(*ends)
    assert line in result.as_markdown() and len(result.regressions + result.fixes) == 7


def test_no_hint_rests_on_one_failing_model_or_on_a_tag_of_a_built_in_suite():
    hints = Hints([job(f"fine{n}", "Add", outcome=Outcome.PASS) for n in range(3)])
    assert hints.about([job("a", "Add Pad")]) == []
    assert hints.about([job(name, "Add", tags=["core"], suite="smoke") for name in "ab"]) == []
    assert hints.about([job(name, "Add", tags=["camera"]) for name in "ab"]) == [
        "tag camera (2 of 2 failing models, 0 of 3 passing)"
    ]


@pytest.mark.parametrize(
    ("added_ms", "verdict"),
    [({"a": 60}, "clean"), ({"a": 150}, "regressions"), ({"a": 60, "b": 60}, "regressions")],
)
def test_a_few_ms_on_one_model_are_a_note(project, store, added_ms, verdict):
    add_history(store, a="PP", b="PP")
    for model, ms in added_ms.items():
        ratio = 1 + ms / 100
        timing = Timing(
            COMPILE, model, None, label(0), label(1), commit(0), commit(1), "slower", ratio,
            ratio - 0.02, ratio + 0.02, 1.05, 9, 100, 100 + ms, [{"name": "Fold", "ms": ms}],
            [model],
        )  # fmt: skip
        store.put({"timings": [vars(timing)]})
    store.ingest()
    report = Session(store=project.store).report()
    note = "a takes longer to compile, but too little to count: 100 → 160 ms."
    assert report.verdict == verdict
    assert (note in report.as_markdown()) == (note in report.timing_notes) == (verdict == "clean")
    assert bool(History(store).regressions()) == (verdict == "regressions")
