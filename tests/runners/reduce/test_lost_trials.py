"""A trial that was not run is no evidence, so nothing is blamed for it."""

from types import SimpleNamespace

import pytest

from zoowatch.runners.reduce.blame import blame, blame_job
from zoowatch.runners.reduce.printing import around_pass, between_builds
from zoowatch.runners.sweep.executor import Variant
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.support.errors import Untestable

JOB = SimpleNamespace(key="job", model=SimpleNamespace(format="onnx"))
BUILD = SimpleNamespace(info=SimpleNamespace(dissects=True), build=SimpleNamespace(label="acme@1"))
RUNS = [
    PassRun(seq, None, 0, name, stage, 0.0, wall_ms=1.0, fingerprint=name, changed=True)
    for seq, (name, stage) in enumerate([("Parse", "import"), ("Fuse", "codegen")])
]


def attempt(outcome):
    return Attempt("job", Outcome(outcome), message="A worker was lost.", passes=RUNS)


def blamed(without_fuse, stored, monkeypatch):
    def run_variants(variants):
        return [
            attempt(without_fuse if variant.variation.disabled else "mismatch")
            for variant, _ in variants
        ]

    monkeypatch.setattr("zoowatch.runners.reduce.blame.usable", lambda build: build)
    executor = SimpleNamespace(run_variants=run_variants, prepare=list)
    sweeper = SimpleNamespace(executor=executor, recorder=SimpleNamespace(add_blame=stored.append))
    return blame_job(sweeper, JOB, BUILD)


@pytest.mark.parametrize(
    ("without_fuse", "guilty"),
    [
        ("pass", "Fuse"),
        ("degraded", "Fuse"),
        ("mismatch", None),
        ("skipped", None),
        ("timeout", None),
        ("oom", None),
    ],
)
def test_a_pass_is_blamed_only_if_the_outputs_are_right_without_it(
    without_fuse, guilty, monkeypatch
):
    assert blamed(without_fuse, [], monkeypatch).pass_name == guilty


@pytest.mark.parametrize("repeats", [("pass", "pass"), ("mismatch", "mismatch")])
def test_an_answer_that_is_only_sometimes_wrong_blames_no_pass(repeats):
    outcomes = iter(["mismatch", "pass", *repeats])
    executor = SimpleNamespace(
        run_variants=lambda trials: [attempt(next(outcomes)) for _ in trials]
    )
    found = blame(executor, Variant(JOB), BUILD)
    assert found.pass_name is None and "a repeated trial had another outcome" in found.note


def test_a_lost_worker_gives_no_blame_and_none_is_stored(monkeypatch):
    stored = []
    with pytest.raises(Untestable, match="A worker was lost"):
        blamed("untested", stored, monkeypatch)
    assert not stored


@pytest.mark.parametrize(
    ("printing", "job", "builds"), [(around_pass, JOB, 1), (between_builds, Variant(JOB), 2)]
)
def test_no_ir_is_shown_of_a_job_that_was_lost_halfway(printing, job, builds):
    lost = attempt("untested")
    lost.ir = [{"seq": 0, "name": "Parse", "side": "after", "packed": ""}]
    executor = SimpleNamespace(run_variants=lambda variants: [lost] * len(variants))
    with pytest.raises(Untestable, match="outcome is untested"):
        printing(executor, job, [BUILD] * builds, None)
