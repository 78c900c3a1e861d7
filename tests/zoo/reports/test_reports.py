from xml.etree import ElementTree

import pytest

from tests.support.records import add_commit, add_history, add_result, label
from zoowatch import Session
from zoowatch.zoo.config import load_config
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.reports.content import report_of
from zoowatch.zoo.reports.junit import as_junit
from zoowatch.zoo.reports.markdown import LONGEST, as_markdown
from zoowatch.zoo.reports.overview import state_of
from zoowatch.zoo.store.database import Store

KNOWN = """
[known.folding]
models = ["a", "mended"]
kinds = ["error"]
reason = "Fold is being rewritten"
link = "https://forge.example/7"
"""


def report(project, since=0):
    config = project.folder / "zoowatch.toml"
    history = History(Store(project.store), config=load_config(config) if config.exists() else None)
    return report_of(compare(history, history.builds[label(since)], history.lines[0].builds[-1]))


@pytest.mark.parametrize(("letters", "status"), [("PE", 0), ("PM", 1)])
def test_a_known_failure_passes_the_gate_only_as_the_kind_that_is_listed(project, letters, status):
    project.write("zoowatch.toml", KNOWN)
    add_history(Store.create(project.store), a=letters, mended="EP")
    diff = project.json("diff", label(0), label(1), expect=status)
    assert (len(diff["regressions"]), len(diff["known"])) == (status, 1 - status)
    assert diff["now_passing"] == {"folding": ["mended"]}
    assert ("Fold is being rewritten" in as_markdown(report(project))) == (not status)
    assert report(project).verdict == ["clean", "regressions"][status]


def test_an_excused_mismatch_does_not_lend_its_text_to_a_failed_check(project):
    entry = KNOWN.replace('"a", "mended"', '"smoke:a"').replace("error", "mismatch")
    project.write("zoowatch.toml", f"{entry}[compilers.acme]\nrunner = 'tvm'\nrepo = 'acme'")
    store = add_history(Store.create(project.store), other="PP")
    fault = {"pass_name": "Fold", "stage": "codegen", "checker": "tir", "usual": False}
    add_result(store, "a", 0, "P", job={"suite": "smoke"}, checkers=["tir"])
    faults = [fault | {"diagnostic": "ill-formed"}]
    add_result(store, "a", 1, "M", job={"suite": "smoke"}, checkers=["tir"], faults=faults)
    store.ingest()
    (failure,) = ElementTree.fromstring(as_junit(report(project))).iter("failure")
    assert (failure.get("type"), failure.text.splitlines()[0]) == ("type-check", "ill-formed")
    assert failure.text.splitlines()[1].startswith("zoowatch run smoke:a --build acme@git:")
    assert "`a`, mismatch" in as_markdown(report(project))


def test_junit_fails_only_regressions_and_never_passes_what_was_not_tested(project):
    add_history(
        Store.create(project.store), fine="PP", broke="PE", always="UU", lost="P?", unknown="?E"
    )
    suite = ElementTree.fromstring(as_junit(report(project)))[0]
    assert {case.get("name").split()[0]: [child.tag for child in case] for case in suite} == {
        "fine": [],
        "broke": ["failure"],
        "always": ["skipped"],
        "lost": ["error"],
        "unknown": ["error"],
    }


def test_a_report_agrees_with_diff_whatever_happened_between_the_two_builds(project):
    add_history(Store.create(project.store), relapsed="EPE", hidden="PMU", healed="PEP")
    found = report(project)
    assert [(e.regression.change.kind, e.regression.models) for e in found.regressions] == [
        ("unsupported", ["hidden"])
    ]
    assert [each.regression.models for each in found.fixes] == [["healed"]]


def test_the_latest_report_lists_what_is_still_open_from_before(project):
    add_history(Store.create(project.store), old="PEE", new="PPM", mended="PEP")
    found = Session(store=project.store).report().as_json()
    names = {
        key: [
            job["model"] for entry in found[key] for job in entry["jobs"] if job["open"] == is_open
        ]
        for key, is_open in [("regressions", True), ("still_open", True), ("fixes", False)]
    }
    assert names == {"regressions": ["new"], "still_open": ["old"], "fixes": ["mended"]}


@pytest.mark.parametrize(
    ("stories", "why"),
    [
        ({"a": "PP", "b": "PP"}, None),
        ({"a": "PPP", "b": "P  "}, "1 job untested"),
        ({"a": "EE"}, "no job passes on either build, so nothing was checked"),
    ],
)
def test_the_dashboard_is_green_only_on_a_clean_verdict(project, stories, why):
    history = History(add_history(Store.create(project.store), **stories))
    assert state_of(history, history.lines[0]).doubt == why


def test_no_name_or_diagnostic_becomes_markup_and_a_comment_always_fits(project):
    store = Store.create(project.store)
    add_commit(store, 0, -1, 0)
    add_commit(store, 1, 0, 1)
    for index in range(30):
        model = f"`@team`{'x' * 3000}{index}"
        add_result(store, model, 0, "P")
        add_result(
            store, model, 1, "E", pass_name=f"<b>__@p{chr(97 + index)}", message="\x00```\n# x"
        )
    store.ingest()
    text = as_markdown(report(project))
    assert len(text) <= LONGEST and text.endswith("has everything.\n")
    assert "\\<b\\>\\_\\_" in text and "`` `@team`x" in text and "````text\n" in text
    assert ElementTree.fromstring(as_junit(report(project))).get("failures") == "30"
