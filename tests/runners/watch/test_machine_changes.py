"""A change of the machine is a finding of its own: neither a flaky job, nor a commit's fault."""

from unittest import mock

import pytest

from tests.support.nights.commands import CONFIG
from tests.support.nights.scripted import who_did_what
from zoowatch.zoo.records.machines import Machine
from zoowatch.zoo.store.packing import pack

BROKE = "a change of the machine broke 1 zoo model at run"
FAILS_SOONER = "turned an older failure of 1 zoo model into an error at import"
MENDED = f"{BROKE}; fixed by a change of the machine"


def set_driver(nights, fault=None):
    faults = {(0, "Relu", fault)} if fault else ()
    nights.commands.machines.driver = frozenset(faults)


def rerun(nights, commit):
    status, document = nights.run("run", "--rerun", f"--build=acme@git:{commit}")
    assert status == 0
    return {result["model"]: result["outcome"] for result in document["results"]}["relu"]


def gate(nights, status):
    found, report = nights.run("gate", "--head", "side")
    assert found == status, report
    return report


def attempts(nights, commit):
    return len(nights.run("show", "relu", f"--build=acme@git:{commit}")[1]["attempts"])


def test_it_fails_one_round_stays_open_and_ends_with_no_commit_named(nights):
    for _ in range(2):
        nights.commit()
        nights.round(0)
    set_driver(nights, "driver crash")
    for _ in range(3):
        nights.commit()
    (entry,) = nights.round(1)["regressions"]
    assert who_did_what(entry) == BROKE
    assert (entry["culprit"]["status"], entry["culprit"]["pr"]) == ("machine", None)
    assert nights.run("sql", "SELECT status FROM culprits")[1] == [{"status": "machine"}]
    nights.commit()
    assert [older["id"] for older in nights.round(0)["still_open"]] == [entry["id"]]
    set_driver(nights)
    nights.commit()
    assert nights.told(0) == [MENDED]
    nights.commit()
    assert not nights.round(0)["still_open"] and nights.calls == ["regression", "fix"]


def test_a_rerun_replaces_the_verdict_of_a_head_that_has_not_moved_time_and_again(nights):
    nights.round(0)
    for _ in range(2):
        set_driver(nights, "driver error")
        assert rerun(nights, nights.start) == "error"
        assert nights.told(1) == [BROKE] and nights.told(0) == []
        set_driver(nights)
        assert rerun(nights, nights.start) == "pass"
        assert nights.told(0) == [MENDED]
    assert nights.calls == ["regression", "fix"] * 2


def test_a_pull_request_of_the_same_night_is_named_for_its_own_fault_only(nights):
    nights.round(0)
    set_driver(nights, "driver error")
    nights.commit()
    nights.commit("Abs import")
    assert nights.told(1) == ["PR 3 broke 1 zoo model at import", BROKE]


def test_a_gate_blames_nobody_and_the_next_round_tells_of_it_until_it_is_acknowledged(nights):
    nights.round(0)
    nights.commit()
    nights.round(0)
    set_driver(nights, "driver error")
    nights.commit(on="side")
    assert "The machine changed, not a commit, for relu" in gate(nights, 0)["notes"][0]
    (entry,) = nights.round(1)["regressions"]
    assert who_did_what(entry) == BROKE
    assert nights.run("ack", entry["id"], "--reason=A new driver is ordered")[0] == 0
    nights.commit()
    report = nights.round(0)
    assert [known["id"] for known in report["known"]] == [entry["id"]] and not report["still_open"]


def test_passes_from_before_the_change_make_no_regression(nights):
    nights.round(0)
    nights.commit()
    nights.round(0)
    set_driver(nights, "driver error")
    head = nights.commit()
    (entry,) = nights.round(1)["regressions"]
    (gap,) = nights.diff(nights.start, head, 3)["untested"]
    assert gap["message"].startswith("The machine changed between")
    _, search = nights.run("bisect", f"--good=acme@git:{nights.start}", f"--bad=acme@git:{head}")
    assert search["culprits"] == search["regressions"] == []
    nights.diff(nights.start, head, 0)
    report = nights.round(0)
    assert [older["id"] for older in report["still_open"]] == [entry["id"]] and not report["fixes"]


def test_bisect_says_what_differs_between_the_machines(nights):
    machines = nights.commands.machines
    execute = machines.execute
    old = Machine(kernel="6.1", gpu_driver="nvidia 550", packages={"gcc": "12", "vim": "9"})
    new = Machine(kernel="6.1", gpu_driver="nvidia 560", packages={"gcc": "13", "vim": "9"})

    def described(jobs):
        for batch in execute(jobs):
            yield [pack(attempt, new if machines.driver else old) for attempt in batch]

    with mock.patch.object(machines, "execute", described):
        nights.sweep(nights.start)
        set_driver(nights, "driver error")
        ends = f"--good=acme@git:{nights.start}", f"--bad=acme@git:{nights.commit()}"
        status, search = nights.run("bisect", *ends)
    assert (status, search["culprits"], search["inconclusive"]) == (0, [], [])
    assert search["machine_changes"][0]["note"].endswith(
        "What differs: GPU driver nvidia 550 → nvidia 560. "
        "System packages that differ: gcc 12 → 13."
    )


def test_a_rerun_that_is_killed_leaves_no_verdict_and_the_next_round_ends_it(nights):
    nights.round(0)
    set_driver(nights, "driver error")
    nights.commands.writes_left = 12
    assert nights.run("run", "--rerun", f"--build=acme@git:{nights.start}")[0] is None
    assert nights.run("show", "relu")[1]["outcome"] == "untested"
    assert nights.told(1) == [BROKE]


@pytest.mark.parametrize("command", ["gate", "watch", "bisect", "run"])
def test_an_old_crash_of_the_base_excuses_nothing(nights, command):
    set_driver(nights, "abort")
    nights.round(0)
    set_driver(nights)
    head = nights.tips["side"] = nights.commit("Relu abort")
    nights.sweep(head)
    assert "may have caused it" in nights.diff(nights.start, head, 3)["untested"][0]["message"]
    if command == "gate":
        nights.tips["main"] = nights.start
        gate(nights, 1)
    elif command == "watch":
        assert nights.told(1) == ["PR 2 broke 1 zoo model at codegen"]
    elif command == "bisect":
        ends = f"--good=acme@git:{nights.start}", f"--bad=acme@git:{head}"
        assert nights.run("bisect", *ends)[1]["culprits"][0]["pr"] == 2
    else:
        nights.run("run", f"--build=acme@git:{nights.start}", f"--build=acme@git:{head}")
    nights.diff(nights.start, head, 1)


def test_an_old_failure_that_differs_from_the_new_one_excuses_nothing(nights):
    set_driver(nights, "import")
    nights.round(0)
    set_driver(nights)
    nights.commit("Relu fuse")
    assert nights.told(1) == ["PR 2 broke 1 zoo model in Fuse"]


def test_a_standing_crash_runs_once_more_on_the_base_and_never_while_the_head_stands(nights):
    first = nights.commit("Relu abort")
    nights.round(0)
    second = nights.commit()
    nights.round(0)
    nights.round(0)
    assert (attempts(nights, first), attempts(nights, second)) == (4, 2)
    nights.diff(first, second, 0)


def test_an_old_crash_excuses_nothing_behind_a_round_that_left_the_job_out(nights):
    set_driver(nights, "abort")
    nights.round(0)
    set_driver(nights)
    nights.commit("Relu abort")
    nights.commands.machines.lost = {"Relu"}
    nights.round(3)
    nights.commands.machines.lost = set()
    nights.commit()
    assert nights.told(1) == ["PR 2 broke 1 zoo model at codegen"]


@pytest.mark.parametrize("has_moved", [True, False])
def test_a_pull_request_that_fails_like_the_driver_is_named_once_that_is_mended(nights, has_moved):
    nights.round(0)
    set_driver(nights, "driver error")
    nights.commit()
    assert nights.told(1) == [BROKE]
    for faults in [(), ("Relu driver error",), ()]:
        nights.commit(*faults)
        assert nights.told(0) == []
    set_driver(nights)
    if has_moved:
        nights.commit()
    else:
        nights.write("zoowatch.toml", f'{CONFIG}models.relu.timeout = "20m"')
    assert nights.told(1) == ["PR 4 broke 1 zoo model at run", MENDED]
    (entry,) = nights.round(0)["still_open"]
    assert entry["culprit"]["pr"] == 4 and sorted(nights.calls) == ["fix", *["regression"] * 2]


def test_a_mended_machine_is_seen_behind_a_pull_request_that_fails_sooner(nights):
    nights.round(0)
    set_driver(nights, "driver error")
    nights.commit("Relu import")
    assert nights.told(1) == [f"PR 2 {FAILS_SOONER}", BROKE]
    set_driver(nights)
    assert nights.told(0) == [MENDED]


def test_a_mended_machine_is_seen_though_older_builds_have_not_run_since(nights):
    nights.round(0)
    set_driver(nights, "driver error")
    nights.commit()
    assert nights.told(1) == [BROKE]
    nights.commit("Relu import")
    assert nights.told(1) == [f"PR 3 {FAILS_SOONER}"]
    set_driver(nights)
    assert nights.told(0) == [MENDED]


def test_a_mended_machine_is_not_blamed_for_a_model_that_was_edited_since(nights):
    nights.round(0)
    set_driver(nights, "driver error")
    nights.commit("Relu import")
    assert nights.told(1) == [f"PR 2 {FAILS_SOONER}", BROKE]
    nights.write("zoo/relu.onnx", "Relu edited")
    set_driver(nights)
    still_open = nights.round(0)["still_open"]
    assert [who_did_what(entry) for entry in still_open] == ["PR 2 broke 1 zoo model at import"]


def test_a_search_that_cannot_confirm_names_no_commit(nights):
    machines = nights.commands.machines
    nights.sweep(nights.start)
    set_driver(nights, "driver error")
    head = nights.commit()
    nights.sweep(head)
    machines.lost = {"Relu"}
    status, search = nights.run(
        "bisect", f"--good=acme@git:{nights.start}", f"--bad=acme@git:{head}"
    )
    assert (status, search["culprits"], len(search["inconclusive"])) == (3, [], 1)


@pytest.mark.parametrize("limit", ["5m", "20m"])
def test_a_new_limit_hides_neither_a_broken_machine_nor_its_mending(nights, limit):
    nights.round(0)
    set_driver(nights, "driver error")
    nights.write("zoowatch.toml", f'{CONFIG}models.relu.timeout = "{limit}"')
    nights.commit()
    assert nights.told(1) == [BROKE]
    set_driver(nights)
    nights.write("zoowatch.toml", f'{CONFIG}models.relu.timeout = "40m"')
    nights.commit()
    assert nights.told(0) == [MENDED]


def test_a_new_limit_does_not_lose_the_attempts_that_showed_a_job_to_be_flaky(nights):
    nights.write("zoo/exp.onnx", "Exp")
    nights.round(0)
    nights.commit("Exp flaky")
    nights.round(1)
    nights.write("zoowatch.toml", f'{CONFIG}models.exp.timeout = "20m"')
    nights.commit(mends=["Exp flaky"])
    (fix,) = nights.round(0)["fixes"]
    assert fix["models"] == ["exp"] and nights.calls == ["regression", "fix"]


def test_its_acknowledgement_holds_when_a_force_push_moves_it_to_another_build(nights):
    nights.round(0)
    nights.sweep(nights.commit())
    set_driver(nights, "driver error")
    rerun(nights, nights.start)
    head = nights.commit()
    (entry,) = nights.round(1)["regressions"]
    assert nights.run("ack", entry["id"], "--reason=A new driver is ordered")[0] == 0
    nights.commit()
    nights.round(0)
    nights.tips["main"] = head
    (known,) = nights.round(0)["known"]
    assert known["id"] == entry["id"]
    assert known["culprit"]["last_before"] != entry["culprit"]["last_before"]
