"""What `gate` and `watch` write on pull requests, on a made-up compiler and a mock."""

import pytest

from tests.support.github import UPSTREAM, refusal
from tests.support.nights.commands import CONFIG, Killed
from tests.support.nights.compiler import UNBUILDABLE
from zoowatch.runners.watch import outbox
from zoowatch.zoo.store.database import Store


@pytest.fixture(autouse=True)
def configured(nights, github):
    nights.write("zoowatch.toml", CONFIG + github.config)


def merge(nights, github, *breaks, **options):
    commit = nights.commit(*breaks, **options)
    return github.add_pull(nights.repository.commits[commit].pr, commit)


def actions(report):
    return [(each["event"], each["pr"], each["action"]) for each in report["comments"]]


def test_a_culprit_hears_once_of_all_that_it_broke_and_once_of_each_fix(nights, github):
    nights.round(0)
    merge(nights, github, "Relu fuse", "Abs wrong")
    merge(nights, github)
    _, dry = nights.run("watch", "--once", "--github=dry-run")
    assert actions(dry) == [("regression", 2, "dry-run")] and not github.comments
    assert actions(nights.round(0)) == [("regression", 2, "created")]
    (text,) = github.on(2)
    assert text == dry["comments"][0]["body"]
    for part in [
        "2 regressions",
        "Pass: `Fuse`",
        "Failure: `error` at transform",
        "Models: `relu`",
        "`zoowatch run zoo:relu ",
    ]:
        assert part in text
    github.requests.clear()
    assert not actions(nights.round(0)) and not github.requests

    merge(nights, github, mends=["Relu fuse"])
    assert actions(nights.round(0)) == [("fix", 2, "created")]
    assert "- relu: PR 2 broke 1 zoo model in Fuse; fixed by PR 4" in github.on(2)[1]
    assert "abs" not in github.on(2)[1]
    assert not actions(nights.round(0)) and len(github.comments) == 2


def test_a_failure_changes_no_verdict_holds_up_no_other_and_is_caught_up(
    nights, github, monkeypatch
):
    nights.round(0)
    locked = merge(nights, github, "Relu fuse")
    merge(nights, github, "Abs wrong")
    with monkeypatch.context() as patch:
        patch.delenv("GITHUB_TOKEN")
        assert "no token in GITHUB_TOKEN" in nights.round(1)["comments"][0]["note"]
    locked["locked"] = True
    both = sorted(actions(nights.round(0)))
    assert both == [("regression", 2, "failed"), ("regression", 3, "created")]
    locked["locked"] = False
    assert actions(nights.round(0)) == [("regression", 2, "created")]


@pytest.mark.parametrize("is_fixed_meanwhile", [False, True])
def test_a_kill_after_a_comment_repeats_none(nights, github, monkeypatch, is_fixed_meanwhile):
    put_deliveries = outbox.put_deliveries

    def killed_round():
        comments_before = len(github.on(2))

        def put_or_die(store, rows):
            has_commented = len(github.on(2)) > comments_before
            if rows[0].pr and has_commented:
                raise Killed
            put_deliveries(store, rows)

        with monkeypatch.context() as patch:
            patch.setattr(outbox, "put_deliveries", put_or_die)
            nights.round(None)

    nights.round(0)
    merge(nights, github, "Relu fuse")
    killed_round()
    if is_fixed_meanwhile:
        nights.commit(mends=["Relu fuse"])
        killed_round()
    assert not actions(nights.round(0 if is_fixed_meanwhile else 1))
    assert len(github.on(2)) == 1 + is_fixed_meanwhile


def test_a_comment_that_never_arrived_gets_no_fix(nights, github):
    nights.round(0)
    merge(nights, github, "Relu fuse")
    github.fail("POST", refusal(502))
    assert actions(nights.round(1)) == [("regression", 2, "failed")]
    nights.commit(mends=["Relu fuse"])
    assert not actions(nights.round(0)) and not github.comments
    github.requests.clear()
    assert not actions(nights.round(0)) and not github.requests


def test_a_marker_that_an_earlier_release_wrote_is_known(nights, github):
    nights.round(0)
    merge(nights, github, "Relu fuse")
    github.add_comment(2, "<!-- zoowatch regression-f2f53cabb2720b86 -->", github.login)
    assert not actions(nights.round(1))
    nights.commit(mends=["Relu fuse"])
    assert actions(nights.round(0)) == [("fix", 2, "created")]


def test_a_lost_store_repeats_none_and_an_imitation_silences_none(nights, github):
    merge(nights, github, "Relu fuse")

    def round_without_records():
        with Store(nights.folder / "data/results.duckdb").writing() as connection:
            for table in ("rounds", "reported", "announcements", "deliveries"):
                connection.execute(f"DELETE FROM raw.{table}")
        status, report = nights.run("watch", "--once", f"--since=acme@git:{nights.start}")
        assert status == 1
        return actions(report)

    assert round_without_records() and not round_without_records()
    github.comments[0]["user"] = {"login": "someone"}
    assert round_without_records() == [("regression", 2, "created")]


def test_an_upstream_commit_gets_no_comment_on_the_forks_pr_of_that_number(nights, github):
    nights.round(0)
    github.add_pull(2, "b" * 40)
    culprit = nights.commit("Relu fuse")
    github.add_pull(2, culprit, base=UPSTREAM)
    github.add_pull(9, culprit)  # It merged the upstream.
    (comment,) = nights.round(1)["comments"]
    assert "not merged by PR 2 of acme/acme" in comment["note"] and not github.comments


def test_only_a_confirmed_culprit_that_is_not_acknowledged_gets_one(nights, github):
    nights.round(0)
    merge(nights, github, "Relu fuse", " ".join(UNBUILDABLE), pr=5)
    merge(nights, github, mends=[" ".join(UNBUILDABLE)], pr=5)
    merge(nights, github, "Abs wrong")
    _, report = nights.run("watch", "--once", "--github=off")
    by_status = {each["culprit"]["status"]: each for each in report["regressions"]}
    assert by_status.keys() == {"hidden", "found"} and "comments" not in report
    nights.run("ack", by_status["found"]["id"], "--reason=In hand")
    assert not actions(nights.round(0)) and not github.requests


def test_a_gate_keeps_one_comment_and_leaves_no_green_one_behind(nights, github):
    def gate(status, *flags):
        pull["head"]["sha"] = nights.tips["side"]
        nights.repository.clone()
        found, report = nights.run("gate", "--head=side", *flags)
        assert found == status, report
        return report

    pull = github.add_pull(7, nights.commit(on="side"), merged=False)
    assert actions(gate(0, "--github=dry-run")) == [("gate", 7, "dry-run")] and not github.comments
    github.fail("POST", refusal(403, "Resource not accessible by integration"))
    assert actions(gate(0)) == [("gate", 7, "failed")]
    assert actions(gate(0)) == [("gate", 7, "created")] and "✅" in github.on(7)[0]
    nights.commit("Relu fuse", on="side")
    gate(2, "--pipeline=misspelt")
    assert "No verdict yet" in github.on(7)[0] and "✅" not in github.on(7)[0]
    assert actions(gate(1, "--pr=7")) == [("gate", 7, "updated")]
    (text,) = github.on(7)
    assert "❌ zoowatch: 1 regression" in text and "Pass: `Fuse`" in text
