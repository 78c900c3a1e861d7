"""`ack` through rounds and gates, on a made-up compiler."""

import shlex
from datetime import date
from unittest.mock import Mock

import pytest

from tests.support.nights.commands import CONFIG, Killed
from zoowatch.runners.watch.rounds import Watcher
from zoowatch.zoo.analysis.triage import known
from zoowatch.zoo.analysis.verdicts import signatures


def ack(nights, regression, *flags):
    status, found = nights.run("ack", regression, "--reason=In hand", *flags)
    assert status == 0, found
    return found["acknowledgements"][0]


def gate(nights, status):
    nights.repository.clone()
    found, report = nights.run("gate", "--head=side")
    assert found == status, report
    return report


def states(nights):
    return [each["state"] for each in nights.run("ack", "--list")[1]["acknowledgements"]]


def models(entries):
    return [each["models"] for each in entries]


@pytest.fixture
def broken(nights):
    """A round has reported that `relu` fails in Fuse."""
    nights.round(0)
    nights.bad = nights.commit("Relu fuse")
    (nights.found,) = nights.round(1)["regressions"]
    return nights


def test_diff_report_and_watch_agree_until_it_lapses(broken, monkeypatch):
    made = ack(broken, broken.found["id"], "--owner=codegen-team", "--until=2999-01-31")
    assert (made["state"], made["models"]) == ("acknowledged", ["relu"])
    ends = [f"acme@git:{each}" for each in (broken.start, broken.bad)]

    def views(status):
        diff = broken.diff(broken.start, broken.bad, status)
        return diff, broken.run("report", *ends)[1], broken.round(status)

    monkeypatch.setattr(known, "today", lambda: date(2999, 1, 30))
    for view in views(0):
        (entry,) = view["known"]
        assert (entry["triage"]["owner"], entry["known"]) == ("codegen-team", made["id"])
        assert view["verdict"] == "clean" and not view.get("still_open")

    monkeypatch.setattr(known, "today", lambda: date(2999, 1, 31))
    diff, report, round_ = views(1)
    for (entry,) in (diff["regressions"], report["regressions"], round_["regressions"]):
        assert entry["triage"]["state"] == "lapsed"
    assert (states(broken), broken.calls) == (["lapsed"], ["regression", "regression"])

    ack(broken, made["id"], "--until=2999-03-01")
    broken.diff(broken.start, broken.bad, 0)
    assert states(broken) == ["acknowledged"]


@pytest.mark.parametrize("fault", ["Abs fuse", "Relu import"])
def test_it_covers_no_other_job_and_no_other_failure(broken, fault):
    ack(broken, broken.found["id"])
    worse = broken.commit(fault)
    name = fault.split()[0].lower()
    assert models(broken.round(1)["regressions"]) == [[name]]
    assert models(broken.diff(broken.start, worse, 1)["regressions"]) == [[name]]


def test_it_ends_with_the_fix_and_the_same_failure_is_then_new(broken):
    ack(broken, broken.found["id"], "--accept")
    fixed = broken.commit(mends=["Relu fuse"])
    assert len(broken.round(0)["fixes"]) == 1 and states(broken) == ["fixed"]
    broken.tips["side"] = fixed
    broken.commit("Relu fuse", on="side")
    gate(broken, 1)
    again = broken.commit("Relu fuse")
    broken.round(1)
    broken.diff(broken.start, again, 1)
    broken.diff(broken.start, broken.bad, 0)


def test_it_survives_a_force_push_a_better_signature_a_new_name_and_an_edit(broken, monkeypatch):
    ack(broken, broken.found["id"])
    monkeypatch.setattr(signatures, "gist", lambda text: f"read better: {text}")
    broken.tips["main"] = broken.start
    head = broken.commit("Relu fuse", pr=2)
    (entry,) = broken.round(0)["known"]
    assert entry["id"] == broken.found["id"] and entry["signature"] != broken.found["signature"]
    (broken.folder / "zoo/relu.onnx").rename(broken.folder / "zoo/rectifier.onnx")
    broken.round(0)
    broken.write("zoo/rectifier.onnx", "Relu edited")
    broken.round(0)
    broken.sweep(broken.start, head)
    assert "rectifier" in broken.diff(broken.start, head, 0)["known"][0]["models"]


def test_a_gates_own_command_covers_one_culprit_through_a_rebase_and_the_merge(nights):
    nights.round(0)
    culprit = nights.commit("Relu fuse", on="side")
    nights.commit("Abs fuse", on="side")
    by_model = {each["models"][0]: each for each in gate(nights, 1)["regressions"]}
    status, found = nights.run("ack", by_model["abs"]["signature"], "--reason=Which?")
    assert status == 2 and all(each["id"] in found["error"] for each in by_model.values())
    command = shlex.split(by_model["relu"]["ack"].replace("TEXT", "Intended"))
    assert nights.run(*command[1:], "--accept")[0] == 0
    assert models(gate(nights, 1)["regressions"]) == [["abs"]]

    nights.tips["side"] = nights.commit()
    nights.pick(culprit, on="side")
    nights.commit(on="side")
    (entry,) = gate(nights, 0)["known"]
    nights.pick(culprit)
    assert nights.round(0)["known"][0]["triage"]["state"] == "accepted" and not nights.calls

    assert nights.run(*shlex.split(entry["ack"])[1:])[0] == 0
    assert (models(nights.round(1)["regressions"]), states(nights)) == ([["relu"]], [])


def test_a_broad_entry_says_once_that_it_covers_something_new(nights):
    nights.write("zoowatch.toml", CONFIG + 'known.all = { models = ["*"], reason = "Rewrite" }')
    nights.round(0)

    def first_times():
        return {e["models"][0]: e["triage"]["first_time"] for e in nights.round(0)["known"]}

    nights.commit("Relu fuse")
    assert first_times() == {"relu": True}
    nights.commit("Abs fuse")
    assert first_times() == {"relu": False, "abs": False}
    nights.commit("Abs import")
    assert [e["pass"] for e in nights.round(0)["known"] if e["triage"]["first_time"]] == [None]


@pytest.fixture
def pull(nights):
    """A gate has shown that a pull request breaks `relu`, and that is acknowledged."""
    nights.round(0)
    nights.culprit = nights.commit("Relu fuse", on="side")
    ack(nights, gate(nights, 1)["regressions"][0]["id"])
    return nights


def test_one_made_on_a_pull_request_excuses_no_other_and_nothing_on_main(pull):
    pull.commit(on="side")
    gate(pull, 0)
    pull.tips["side"] = pull.start
    pull.commit("Relu fuse", on="side")
    gate(pull, 1)
    pull.commit("Relu fuse")
    assert models(pull.round(1)["regressions"]) == [["relu"]] and pull.calls == ["regression"]


def test_it_follows_a_merge_and_not_the_same_patch_after_a_fix(pull):
    pull.commit()
    pull.commit(merging=["side"])
    assert models(pull.round(0)["known"]) == [["relu"]]
    pull.commit(mends=["Relu fuse"])
    assert not pull.round(0)["fixes"] and not pull.calls
    pull.tips["main"] = pull.start  # A made-up commit cannot bring back what an ancestor removed.
    pull.pick(pull.culprit)
    pull.round(1)


def write_known(nights, keys=""):
    nights.write("zoowatch.toml", CONFIG + f'[known.k]\nmodels = ["relu"]\nreason = "Soon"\n{keys}')


def assert_one_round_fails(nights):
    calls = len(nights.calls)
    assert nights.run("report")[1]["verdict"] == "regressions"
    (entry,) = nights.round(1)["regressions"]
    assert "relu" in entry["models"] and not nights.round(0)["regressions"]
    (call,) = nights.commands.received[calls:]
    assert call["event"] == "regression" and "relu" in call["models"]


def test_each_end_of_an_excuse_fails_one_round_even_if_no_round_saw_it_hold(broken):
    for is_seen in (False, True):
        made = ack(broken, broken.found["id"])
        if is_seen:
            broken.round(0)
        broken.run("ack", made["id"], "--withdraw")
        assert_one_round_fails(broken)
    write_known(broken, "until = 2020-01-01")
    assert_one_round_fails(broken)
    write_known(broken)
    broken.round(0)
    broken.write("zoowatch.toml", CONFIG)
    assert_one_round_fails(broken)

    broken.commit(mends=["Relu fuse"])
    assert len(broken.round(0)["fixes"]) == 1 and broken.calls == ["regression"] * 5 + ["fix"]
    received = broken.commands.received
    assert len({call["id"] for call in received}) == 6
    assert {call["regression"] for call in received} == {broken.found["id"]}


@pytest.mark.parametrize("is_older_than_the_watch", [False, True])
def test_a_lapse_is_announced_though_its_job_was_never_reported(nights, is_older_than_the_watch):
    write_known(nights)
    if is_older_than_the_watch:
        nights.sweep(nights.start)
    else:
        nights.round(0)
    nights.commit("Relu fuse", "Abs fuse")
    nights.round(0 if is_older_than_the_watch else 1)
    nights.write("zoowatch.toml", CONFIG)
    assert_one_round_fails(nights)


def test_a_lapse_outlasts_a_kill_and_a_webhook_that_is_down(broken, monkeypatch):
    write_known(broken, "until = 2020-01-01")
    broken.commands.hook_is_down = True
    with monkeypatch.context() as patch:
        patch.setattr(Watcher, "conclude", Mock(side_effect=Killed))
        assert broken.run("watch", "--once") == (None, None)
    broken.round(1)
    broken.commands.hook_is_down = False
    broken.round(0)
    assert [call.get("lapsed") for call in broken.commands.received] == [None, True]


def test_a_slow_clock_revives_no_excuse(nights, monkeypatch):
    write_known(nights, "until = 2020-01-01")
    nights.round(0)
    monkeypatch.setattr(known, "today", lambda: date(2019, 12, 30))
    nights.commit("Relu fuse")
    assert nights.round(1)["regressions"][0]["triage"]["state"] == "lapsed"
    write_known(nights, "until = 2020-02-01")
    assert models(nights.round(0)["known"]) == [["relu"]]
