"""`ack` through rounds and gates, on a made-up compiler."""

import shlex
from datetime import date

import pytest

from tests.support.nights.commands import CONFIG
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
        return diff, broken.run("report", *ends)[1], broken.round(0)

    monkeypatch.setattr(known, "today", lambda: date(2999, 1, 30))
    for view in views(0):
        (entry,) = view["known"]
        assert (entry["triage"]["owner"], entry["known"]) == ("codegen-team", made["id"])
        assert view["verdict"] == "clean" and not view.get("still_open")

    monkeypatch.setattr(known, "today", lambda: date(2999, 1, 31))
    diff, report, round_ = views(1)
    for (entry,) in (diff["regressions"], report["regressions"], round_["still_open"]):
        assert entry["triage"]["state"] == "lapsed"
    assert (states(broken), broken.calls) == (["lapsed"], ["regression"])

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
    nights.commit("Relu fuse", on="side")
    nights.commit("Abs fuse", on="side")
    by_model = {each["models"][0]: each for each in gate(nights, 1)["regressions"]}
    status, found = nights.run("ack", by_model["abs"]["signature"], "--reason=Which?")
    assert status == 2 and all(each["id"] in found["error"] for each in by_model.values())
    command = shlex.split(by_model["relu"]["ack"].replace("TEXT", "Intended"))
    assert nights.run(*command[1:], "--accept")[0] == 0
    assert models(gate(nights, 1)["regressions"]) == [["abs"]]

    nights.tips["side"] = nights.commit()
    nights.commit("Relu fuse", on="side")
    (entry,) = gate(nights, 0)["known"]
    nights.commit("Relu fuse")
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
