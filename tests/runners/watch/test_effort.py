"""What a round spends its time on."""

import pytest

from zoowatch.runners.bisect import tester


@pytest.mark.parametrize(("budget", "is_searched"), [("1h", True), ("0.001s", False)])
def test_the_fix_of_a_failure_older_than_the_watch_is_bisected_within_the_budget(
    nights, budget, is_searched
):
    nights.commit("Relu import")
    nights.round(0)
    fix = nights.commit(mends=["Relu import"])
    nights.commit()
    nights.repository.clone()
    status, report = nights.run("watch", "--once", "--budget", budget)
    (fixed,) = report["fixes"]
    assert (status, fixed["fixed_by"][0]["candidates"]) == (0, [fix] if is_searched else None)


@pytest.mark.parametrize(("models", "attempts"), [(7, 5), (8, 2)])
def test_one_rerun_confirms_a_culprit_only_if_a_crowd_of_jobs_repeats_it(
    nights, monkeypatch, models, attempts
):
    for number in range(1, models):
        nights.write(f"zoo/relu{number}.onnx", f"Relu {number}")
    nights.round(0)
    culprit = nights.commit("Relu import")
    with monkeypatch.context() as patch:
        patch.setattr(tester, "RERUNS", 4)
        (regression,) = nights.round(1)["regressions"]
    assert regression["culprit"]["candidates"] == [culprit]
    _, job = nights.run("show", "relu", f"--build=acme@git:{culprit}")
    assert len(job["attempts"]) == attempts
