"""One short history for each way in which a break could be let through, on a made-up compiler."""

import pytest

from tests.support.nights.commands import CONFIG
from zoowatch import Session


def test_the_last_head_may_become_a_second_parent(nights):
    nights.commit()
    assert nights.round(0)["first_round"]
    nights.commit("Relu wrong", on="side")
    nights.tips["main"] = nights.commit(on="side", merging=["main"])
    assert nights.told(1) == ["PR 3 broke 1 zoo model at compare"]
    nights.commit()
    assert (len(nights.round(0)["still_open"]), nights.calls) == (1, ["regression"])


def test_a_shallow_clone_is_compared_with_the_stored_results(nights):
    nights.round(0, depth=1)
    nights.commit("Relu wrong")
    nights.write("zoo/new.onnx", "Abs new")
    (entry,) = nights.round(1, depth=1)["regressions"]
    assert (entry["models"], entry["culprit"]["candidates"]) == (["relu"], None)
    nights.commit()
    nights.write("zoo/newer.onnx", "Relu newer")
    (gap,) = nights.round(3, depth=1)["gaps"]
    assert gap["models"] == ["newer"] and "has no result on the old build" in gap["why"]


@pytest.mark.parametrize("first_night", [0, 3])
def test_a_break_that_is_seen_a_night_late_fails_that_night(nights, first_night):
    nights.commands.machines.lost = {"Relu"} if first_night else set()
    nights.round(first_night)
    nights.commit("Relu wrong")
    nights.commands.machines.lost = {"Relu"}
    nights.round(3)
    nights.commit()
    nights.commands.machines.lost = set()
    assert nights.told(1) == ["PR 2 broke 1 zoo model at compare"]
    assert nights.run("report")[1]["verdict"] == "regressions"


def test_the_first_round_alone_leads_with_the_standing_wrong_answers(nights):
    nights.commit("Relu wrong")
    (wrong,) = nights.round(0)["wrong_answers"]
    assert (wrong["kind"], wrong["smallest"]) == ("mismatch", "relu")
    paragraphs = Session().report().as_markdown().split("\n\n")
    assert paragraphs[2] == "### Wrong answers from the start"
    assert paragraphs[3].startswith("- relu: 1 model: `wrong values")
    nights.commit()
    assert nights.round(0)["wrong_answers"] == []


def test_a_first_round_that_is_killed_is_still_where_the_watch_begins(nights):
    nights.commands.writes_left = 8
    assert nights.run("watch", "--once") == (None, None)
    nights.commit("Relu wrong")
    assert nights.told(1) == ["PR 2 broke 1 zoo model at compare"]


def test_overlapping_breaks_blame_no_fix_and_miss_none(nights):
    nights.round(0)
    second = nights.commit("Relu import", "Abs abort")
    nights.round(1)
    third = nights.commit("Relu wrong", "Abs import")
    fourth = nights.commit(mends=["Relu import", "Abs abort"])
    report = nights.round(1)
    assert {e["models"][0]: e["culprit"]["candidates"] for e in report["regressions"]} == {
        "relu": [second, third, fourth],
        "abs": [third],
    }
    assert [(e["models"], e["fixed_by"][0]["pr"]) for e in report["fixes"]] == [(["relu"], 4)]
    assert [(e["kind"], e["models"]) for e in report["still_open"]] == [("crash", ["abs"])]


def test_the_commit_that_uncovers_a_wrong_answer_is_no_culprit(nights):
    old = nights.commit("Relu import", "Relu wrong")
    nights.commit()
    new = nights.commit(mends=["Relu import"])
    status, found = nights.run("bisect", "--good", f"acme@git:{old}", "--bad", f"acme@git:{new}")
    (finding,) = found["inconclusive"]
    assert (status, found["culprits"], finding["pr"], finding["candidates"]) == (3, [], 4, [])
    assert "may be older" in finding["note"]


def test_force_pushes_repeat_no_notice_and_lose_no_fix(nights):
    nights.round(0)
    nights.commit("Relu fold")
    nights.commands.hook_is_down = True
    (first,) = nights.round(1)["regressions"]
    nights.commands.hook_is_down = False
    nights.tips["main"] = nights.start
    nights.commit("Relu fold", pr=2)
    (reworded,) = nights.round(0)["still_open"]
    assert reworded["id"] == first["id"] == nights.commands.received[0]["id"]
    nights.tips["main"] = nights.start
    nights.commit()
    (dropped,) = nights.round(0)["fixes"]
    nights.commit("Relu fold")
    (again,) = nights.round(1)["regressions"]
    assert dropped["id"] == first["id"] != again["id"]
    nights.commit(mends=["Relu fold"])
    assert nights.told(0) == ["PR 5 broke 1 zoo model in Fold; fixed by PR 6"]
    assert nights.calls == ["regression", "fix"] * 2


def test_a_zoo_in_which_nothing_passes_is_clean_only_once_that_was_reported(nights):
    nights.round(0)
    nights.commit("Relu import", "Abs import")
    nights.round(1)
    old, new = nights.commit(), nights.commit()
    assert nights.round(0)["summary"] == "No new regression, and none of 2 jobs passes"
    nights.sweep(old)
    nights.diff(old, new, 3)
    nights.write("zoowatch.toml", CONFIG.replace("git:main", "git:side"))
    nights.tips["side"] = nights.repository.add([], [(0, op, "import") for op in ("Relu", "Abs")])
    assert "nothing was checked" in nights.round(3)["summary"]


def test_a_report_has_the_commit_its_author_and_a_command_that_shows_it(nights):
    nights.round(0)
    nights.commit("Relu fuse")
    (entry,) = nights.round(1)["regressions"]
    assert (entry["pass"], entry["culprit"]["author"]) == ("Fuse", "Acme")
    program, *words = entry["reproduce"].split()
    nights.repository.branches |= {each[:10]: each for each in nights.repository.commits}
    results = nights.run(*words)[1]["results"]
    assert program == "zoowatch"
    assert [(r["model"], r["outcome"]) for r in results] == [("relu", "pass"), ("relu", "error")]


@pytest.mark.parametrize(
    ("operator", "fault", "kind"),
    [("Relu", "no target", "skipped"), ("Neg", "unstable", "mismatch"), ("Exp", "flaky", "flaky")],
)
def test_lost_coverage_is_a_regression(nights, operator, fault, kind):
    nights.write("zoo/relu.onnx", operator)
    new = nights.commit(f"{operator} {fault}")
    nights.sweep(nights.start, new)
    assert [group["kind"] for group in nights.diff(nights.start, new, 1)["regressions"]] == [kind]


def test_a_flaky_job_has_no_verdict_until_it_is_run_again_on_both_builds(nights):
    nights.write("zoo/relu.onnx", "Exp")
    new = nights.commit("Exp flaky")
    nights.sweep(nights.start)
    nights.sweep(new)
    assert "1 of 2 attempts" in nights.diff(nights.start, new, 3)["untested"][0]["message"]
    nights.sweep(nights.start, new)
    nights.diff(nights.start, new, 1)


@pytest.mark.parametrize("edit", ["name", "limit"])
def test_a_job_pairs_after_a_new_name_or_a_longer_limit(nights, edit):
    nights.sweep(nights.start)
    new = nights.commit("Relu wrong")
    if edit == "name":
        (nights.folder / "zoo/relu.onnx").rename(nights.folder / "zoo/relu_v2.onnx")
    else:
        nights.write("zoowatch.toml", f'{CONFIG}models.relu.timeout = "20m"')
    nights.sweep(new)
    found = nights.diff(nights.start, new, 1)
    assert (found["paired"], found["unpaired"], found["removed"]) == (2, [], [])


def test_jobs_that_a_killed_run_owes_stay_owed(nights):
    new = nights.commit("Relu wrong")
    nights.commands.machines.lost = {"Relu", "Abs"}
    nights.sweep(nights.start, new, status=3)
    nights.commands.machines.lost = set()
    nights.sweep(nights.start, new, models=["zoo:abs"])
    assert {each["model"] for each in nights.diff(nights.start, new, 3)["untested"]} == {"relu"}
    nights.diff(nights.start, new, 0, "--model", "abs")


def test_an_unreadable_model_leaves_no_verdict_until_it_is_taken_out(nights):
    new = nights.commit()
    nights.write("zoo/relu.onnx", "version https://git-lfs.example/spec/v1")
    (nights.folder / "zoo/gone.onnx").symlink_to("nowhere")
    nights.sweep(nights.start, new, status=3)
    assert {r["model"] for r in nights.diff(nights.start, new, 3)["untested"]} == {"relu", "gone"}
    for name in ("relu", "gone"):
        (nights.folder / f"zoo/{name}.onnx").unlink()
    nights.sweep(nights.start, new)
    assert {r["model"] for r in nights.diff(nights.start, new, 0)["removed"]} == {"relu", "gone"}


def test_one_model_onnx_does_not_replace_another(nights):
    new = nights.commit("Relu wrong")
    nights.write("z/a/model.onnx", "Relu")
    nights.write("z/b/model.onnx", "Abs")
    for folder in ("z/a", "z/b", "z"):
        nights.sweep(nights.start, new, models=[folder])
        assert len(nights.diff(nights.start, new, 1)["regressions"][0]["jobs"]) == 1


def test_a_rerun_that_could_not_be_made_is_no_success(nights):
    nights.sweep(nights.start)
    nights.commands.machines.problem = "The disk is full."
    status, document = nights.run("run", "--rerun", f"--build=acme@git:{nights.start}")
    assert (status, [each["cached"] for each in document["results"]]) == (3, [True, True])


def test_a_round_and_a_gate_are_not_green_while_a_part_of_the_zoo_is_missing(nights):
    nights.write("zoowatch.toml", f'{CONFIG}watch.models = ["zoo", "unmounted"]')
    nights.commit(on="side")
    assert nights.round(2)["verdict"] == "none"
    status, report = nights.run("gate", "--head", "side")
    assert (status, report["verdict"]) == (2, "none")


def test_a_gate_holds_a_branch_against_where_it_left_main(nights):
    nights.commit("Abs import")
    nights.tips["side"] = nights.tips["main"]
    nights.commit(mends=["Abs import"])
    nights.commit(on="side")
    assert nights.run("gate", "--head", "side")[0] == 0
    culprit = nights.commit("Relu fuse", on="side")
    nights.commit(on="side")
    status, report = nights.run("gate", "--base", "main", "--head", "acme@git:side")
    assert (status, report["regressions"][0]["culprit"]["candidates"]) == (1, [culprit])
    assert "already part of the base" in nights.run("gate", "--head", "main")[1]["error"]
    assert nights.calls == []


def test_a_gate_tells_of_a_failure_behind_a_fix_and_of_a_model_that_the_change_deletes(nights):
    nights.write("zoo/neg.onnx", "Neg")
    nights.tips["side"] = nights.commit("Relu import", "Relu fuse")
    nights.round(0)
    nights.commit(mends=["Relu import"], on="side")
    (nights.folder / "zoo/neg.onnx").unlink()
    status, report = nights.run("gate", "--head", "side")
    assert (status, report["outcomes"], report["removed"]) == (0, {"pass": 1, "error": 1}, ["neg"])
    assert [(each["models"], each["pass"]) for each in report["changed"]] == [(["relu"], "Fuse")]


def test_a_merge_is_not_blamed_for_a_fault_of_its_branch_that_another_failure_masks(nights):
    culprit = nights.commit("Relu abort", on="side")
    old = nights.commit("Relu import")
    nights.commit(on="side", merging=["main"])
    nights.commit(mends=["Relu import"])
    new = nights.commit(merging=["side"])
    _, found = nights.run("bisect", "--good", f"acme@git:{old}", "--bad", f"acme@git:{new}")
    assert [culprit in each["candidates"] for each in found["culprits"]] == [True]


def test_a_job_that_is_flaky_once_a_failure_is_mended_is_held_against_its_last_pass(nights):
    nights.write("zoo/exp.onnx", "Exp")
    nights.round(0)
    nights.commit("Exp import")
    nights.round(1)
    nights.commit("Exp flaky", mends=["Exp import"])
    assert [(e["kind"], e["models"]) for e in nights.round(1)["regressions"]] == [
        ("flaky", ["exp"])
    ]


def test_a_job_that_turned_flaky_while_its_machine_was_lost_is_held_against_its_last_pass(nights):
    nights.write("zoo/exp.onnx", "Exp")
    nights.round(0)
    nights.commit("Exp flaky")
    nights.commands.machines.lost = {"Exp"}
    nights.round(3)
    nights.commit()
    nights.commands.machines.lost = set()
    assert [(e["kind"], e["models"]) for e in nights.round(1)["regressions"]] == [
        ("flaky", ["exp"])
    ]


@pytest.mark.parametrize("writes", [12, 18, 24])
def test_a_job_that_turned_flaky_is_told_after_a_killed_round(nights, writes):
    nights.write("zoo/exp.onnx", "Exp")
    nights.round(0)
    nights.commit("Exp flaky")
    nights.commands.writes_left = writes
    assert nights.run("watch", "--once") == (None, None)
    nights.commit()
    assert [(e["kind"], e["models"]) for e in nights.round(1)["regressions"]] == [
        ("flaky", ["exp"])
    ]


def test_a_regression_is_not_told_again_after_an_edit_and_then_a_new_name(nights):
    nights.round(0)
    nights.commit("Relu fuse")
    nights.commands.writes_left = 12
    assert nights.run("watch", "--once") == (None, None)
    nights.commit()
    nights.write("zoo/relu.onnx", "Relu edited")
    nights.round(1)
    (nights.folder / "zoo/relu.onnx").rename(nights.folder / "zoo/rectifier.onnx")
    assert nights.told(0) == [] and nights.calls == ["regression"]


def test_a_fix_by_a_reset_to_the_first_head_is_told_once(nights):
    nights.round(0)
    nights.commit("Relu fuse")
    nights.write("zoo/relu.onnx", "Relu edited")
    nights.round(1)
    nights.tips["main"] = nights.start
    nights.commands.machines.lost = {"Abs"}
    nights.write("zoo/abs.onnx", "Abs edited")
    assert len(nights.round(3)["fixes"]) == 1
    nights.commands.machines.lost = set()
    assert nights.told(0) == nights.told(0) == []


def test_no_fix_is_told_of_an_edited_model_that_fails_on_the_head(nights):
    nights.commit("Relu import")
    nights.round(0)
    nights.sweep(nights.commit(mends=["Relu import"]))
    nights.commit("Relu import")
    nights.write("zoo/relu.onnx", "Relu edited")
    assert nights.told(0) == []
