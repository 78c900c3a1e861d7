"""What an acknowledgement and a narrow [known] entry cover, and where they travel."""

from xml.etree import ElementTree

import pytest

from tests.support.records import add_commit, add_history, add_result, label, timing_ends
from zoowatch import Session, UserError
from zoowatch.zoo.history import History
from zoowatch.zoo.records.patches import Patch
from zoowatch.zoo.records.timings import COMPILE, Timing
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.patches import put_patches


def diff(project, old, new):
    return project.session().diff(label(old), label(new))


def ack_first(project, old=0, new=1, **terms):
    found = diff(project, old, new).regressions[0]
    return project.session().ack(found.id, reason="In hand", **terms).acknowledgements[0]


def with_results(project, *attempts):
    store = Store.create(project.store)
    for index, (letter, fields) in enumerate(attempts):
        add_commit(store, index, index - 1, index)
        add_result(store, "a", index, letter, **fields)
    store.ingest()
    return store


def wrong(*values):
    """A wrong answer with these values, which should all be 0."""
    output = {"name": "y", "digest": str(values), "whole": True, "sample": values}
    return "M", {"max_error": 0.5, "outputs": [output | {"error": 0.5, "tolerance": 1e-4}]}


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_real_regression_is_acknowledged_by_the_id_that_diff_prints(releases, project):
    releases.zoowatch("export", project.folder / "export")
    project.zoowatch("import", "export")
    ends = "tvm@0.26.0", "tvm@0.25.0.post1"
    lines = project.zoowatch("diff", *ends, expect=1).stdout.splitlines()
    for line in (each for each in lines if "Its id" in each):
        project.zoowatch("ack", line.split()[-1], "--reason", "Pinned", "--owner", "codegen-team")
    assert "Acknowledged (codegen-team): Pinned" in project.zoowatch("diff", *ends).stdout
    assert project.session().report(*ends).verdict == "clean"
    assert "qdq_conv_chain" in project.zoowatch("ack", "--list").stdout


@pytest.mark.parametrize(
    ("first", "then", "status"),
    [
        (("E", {"message": "Boom 1"}), ("E", {"message": "Boom 2"}), 0),
        (("E", {}), ("E", {"message": "Another"}), 1),
        (("E", {}), ("E", {"outcome": "ill-typed"}), 1),
        (("M", {"max_error": 0.01}), ("M", {"max_error": 0.010001}), 0),
        (("M", {"max_error": 0.01}), ("M", {"max_error": 0.02}), 1),
        (("M", {"max_error": 0.01}), ("M", {"max_error": 0.005}), 1),
        (("M", {"max_error": 0.01}), ("M", {"max_error": 5.0}), 1),
        (("M", {"max_error": 0.01}), ("M", {"max_error": None}), 1),
        (("M", {"message": "assert 4 == 3"}), ("M", {"message": "assert 4 == 3"}), 0),
        (("M", {"message": "assert 4 == 3"}), ("M", {"message": "assert 2 == 1"}), 1),
        (("P", {"drift": 20.0}), ("P", {"drift": 30.0}), 0),
        (("P", {"drift": 20.0}), ("P", {"drift": 900.0}), 1),
        (("P", {"composites": {"conv": 2}}), ("P", {"composites": {"conv": 2}}), 0),
        (("P", {"composites": {"conv": 2}}), ("P", {"composites": {"conv": 1}}), 1),
    ],
)
def test_every_view_covers_the_same_failure_and_no_worse_one(project, first, then, status):
    store = with_results(project, ("P", {"composites": {"conv": 3}, "drift": 0.1}), first, then)
    ack_first(project)
    assert (diff(project, 0, 1).exit_status, diff(project, 0, 2).exit_status) == (0, status)
    assert bool(project.session().report(label(0), label(2)).regressions) == status
    assert any(r.is_open and not r.excuse for r in History(store).regressions()) == status


def test_it_covers_no_other_wrong_answer_of_the_same_size(project):
    store = with_results(project, ("P", {}), wrong(0.5, 0))
    ack_first(project)
    for index, (letter, fields), status in [(2, wrong(0.5, 1e-6), 0), (3, wrong(0, 0.5), 1)]:
        add_commit(store, index, index - 1, index)
        add_result(store, "a", index, letter, **fields)
        assert diff(project, 0, index).exit_status == status


def add_slowdown(store, old, new, ratio, mostly="Fold"):
    ends = timing_ends(old, new)
    timing = Timing(
        COMPILE, "a", None, **ends, status="slower", ratio=ratio, low=ratio - 0.02,
        high=ratio + 0.02, detectable=1.05, rounds=9, old_value=900, new_value=900 * ratio,
        passes=[{"name": mostly, "ms": 450}], affected=["a"],
    )  # fmt: skip
    store.put({"timings": [vars(timing)]})
    store.ingest()


def test_an_accepted_slowdown_covers_no_greater_one_and_no_second_one(project):
    store = add_history(Store.create(project.store), a="PPPPP")
    add_slowdown(store, 0, 1, 1.5)
    ack_first(project, accept=True)
    for old, new, ratio, status in [(0, 2, 1.53, 0), (0, 3, 2.2, 1), (3, 4, 1.5, 1)]:
        add_slowdown(store, old, new, ratio)
        assert diff(project, old, new).exit_status == status


def test_a_slowdown_accepted_on_a_branch_covers_only_what_brings_its_patch(project):
    store = add_history(Store.create(project.store), a="PP")  # 1 may be the branch, squashed.
    branches = [
        ("branch", 0, [1], 0), ("amended", 0, [1, 2], 0), ("another pass", 0, [1], 1),
        ("another's", 0, [2], 1), ("later", 1, [3], 1), ("rebased", 1, [1], 0),
    ]  # fmt: skip
    for name, parent, lines, _ in branches:
        add_commit(store, name, parent, parent + 1)
        add_result(store, "a", name, "P")
        put_patches(store, [Patch(label(parent), label(name), lines)])
        add_slowdown(store, parent, name, 1.5, "Fuse" if name == "another pass" else "Fold")
    ack_first(project, 0, "branch", accept=True)
    for name, parent, _, status in branches:
        assert diff(project, parent, name).exit_status == status, name


def test_a_known_entry_is_narrowed_by_a_signature_and_lapses_and_needs_no_link(project):
    add_history(Store.create(project.store), a="PE", b="PF")
    entry = 'known.fold = {{ models = ["*"], reason = "Rewrite", owner = "codegen-team", {} }}'
    (fold,) = (each for each in diff(project, 0, 1).regressions if each.models == ["a"])

    def report(keys):
        project.write("zoowatch.toml", entry.format(keys))
        return project.session().report(label(0), label(1))

    broad = report("until = 2999-01-01")
    assert broad.verdict == "clean" and broad.as_markdown().count("has not covered this") == 2
    assert "has not covered this" in project.zoowatch("diff", label(0), label(1)).stdout
    narrow = report(f'signature = "{fold.id}"')
    assert [each.models for each in (*narrow.known, *narrow.regressions)] == [["a"], ["b"]]
    assert "has not covered" not in narrow.as_markdown()
    skipped = ElementTree.fromstring(narrow.as_junit()).find(".//skipped")
    assert skipped.get("message") == "Known (codegen-team): Rewrite"
    with pytest.raises(UserError, match=r"[Ee]dit \[known.fold\]"):
        project.session().withdraw(fold.id)
    lapsed = report(f'signature = "{fold.signature}", until = "2020-01-01"')
    assert len(lapsed.regressions) == 2
    assert lapsed.as_markdown().count("lapsed on 2020-01-01, so this counts again") == 1


def test_it_outlives_a_prune_and_travels_with_an_export_unless_that_is_shared(project):
    add_history(Store.create(project.store), a="PE")
    made = ack_first(project, until="2999-01-31", link="https://forge.example/7")
    project.zoowatch("prune", "--older-than=1s", "--keep=0")
    project.zoowatch("export", "shared", "--share")
    project.zoowatch("export", "before")
    assert Session(store=project.folder / "shared").diff(label(0), label(1)).exit_status == 1
    assert "1 acknowledgement" in project.zoowatch("import", "before", "--store=copy").stderr
    copy = Session(store=project.folder / "copy")
    assert copy.acks().acknowledgements == [made] and copy.diff(label(0), label(1)).known
    refused = project.zoowatch("ack", made.regression, "--reason=x", "--store=before", expect=2)
    assert "zoowatch import" in refused.stderr

    project.session().withdraw(made.regression)
    project.zoowatch("export", "after")
    for name in ("after", "before"):
        project.zoowatch("import", name, "--store=copy")
        assert copy.diff(label(0), label(1)).exit_status == 1
    (row,) = copy.sql("FROM acknowledgements")
    assert (row["models"], str(row["until"])) == (["a"], "2999-01-31") and row["withdrawn_at"]


def test_bad_input_is_named_and_records_nothing(project):
    add_history(Store.create(project.store), a="PE")
    name = diff(project, 0, 1).regressions[0].id
    for words, cause in [
        (["nothing", "--reason=x"], "These are open:\n  " + name[:12]),
        (["0" * 12 + name[12:], "--reason=x"], "has no regression"),
        (["\udcff-\udcff", "--reason=x"], "has no regression"),
        ([name], "--reason"),
        ([name, "--reason= "], "--reason needs"),
        ([name, "--reason=TEXT"], "--reason needs"),
        ([name, "--reason=x", "--until=01/02/2999"], "a day such as"),
        ([name, "--reason=x", "--until=2020-01-01"], "a later day"),
        ([name, "--reason=x", "--until=2999-01-01", "--accept"], "does not lapse"),
        ([name, "--reason=x", "--link=javascript:x"], "http(s)://"),
        ([name, "--withdraw"], "has no acknowledgement"),
        (["ack:0", "--withdraw"], "There is no acknowledgement"),
        ([], "--list"),
    ]:
        assert cause in project.zoowatch("ack", *words, expect=2).stderr
    assert not project.sql("FROM acknowledgements")
