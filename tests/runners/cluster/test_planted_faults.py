"""Each fault is planted in a real TVM pipeline, and must get its outcome and its pass."""

import json

import pytest

from tests.support import models
from tests.support.project import INSTALLED, ROOT, SharedProject, wait_until

pytestmark = [pytest.mark.probe, pytest.mark.ray, pytest.mark.two_jobs]

PLANTED = ROOT / "tests/support/planted_passes.py"

# A pipeline's passes, then the outcome, stage and pass that it must get.
CASES = {
    "healthy": ([], "pass", None, None),
    "ill_typing": (["ill_typing"], "ill-typed", "transform", "acme.DropParameters"),
    "inferring": (["ill_typing_then_inferring"], "ill-typed", "transform", "acme.BreakThenInfer"),
    "inference": (["rejected_by_inference"], "ill-typed", "transform", "acme.MixDtypes"),
    "mended": (["hide", "restore"], "pass", None, None),
    "mended_then_raising": (["hide", "restore", "raising"], "error", "transform", "acme.Raise"),
    "wrong_values": (["wrong_values"], "mismatch", "compare", None),
    "unsupported": (["unsupported"], "unsupported", "transform", "acme.NotYet"),
    "swallowing": (["swallowing"], "degraded", "transform", "acme.Raise"),
    "own_context": (["own_context"], "pass", None, None),
    "segfault": (["segfault"], "crash", "transform", "acme.Segfault"),
    "exiting": (["exiting"], "crash", "transform", "acme.Exit"),
    "hang": (["hang"], "timeout", "transform", "acme.Hang"),
    "hog": (["hog"], "oom", "transform", "acme.Hog"),
    "chatter": (["chatter"], "error", "transform", "acme.Chatter"),
    "crash_once": (["crash_once"], "flaky", "transform", "acme.CrashOnce"),
    "killed": (["killed"], "untested", "transform", "acme.KilledFromOutside"),
    "uninspectable": (["uninspectable"], "untested", "compare", None),
    "probe_killed": (["kill_probe_once"], "pass", None, None),
    "worker_killed": (["kill_worker_once"], "pass", None, None),
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("planted"))
    models.save(project.folder / "net.onnx")
    config = '[limits]\ntimeout = 8\nmemory = "700MiB"\n'
    for name, (steps, *_) in CASES.items():
        passes = ["relax.transform.FoldConstant", *(f"{PLANTED}:{step}" for step in steps)]
        config += f"[pipelines.{name}]\npasses = {json.dumps(passes)}\n"
    project.write("zoowatch.toml", config)
    project.arguments = ["net.onnx", *(f"--pipeline={name}" for name in CASES)]
    project.results = project.run(*project.arguments, by="pipeline", expect=3, program=INSTALLED)
    return project


def passes_of(project, pipeline):
    return project.sql(f"FROM passes WHERE pipeline = '{pipeline}' ORDER BY seq")


@pytest.mark.parametrize("name", CASES)
def test_outcome_stage_and_pass(planted, name):
    result = planted.results[name]
    assert (result["outcome"], result["stage"], result["pass"]) == CASES[name][1:], result


def test_messages_name_the_cause(planted):
    messages = {name: result["message"] for name, result in planted.results.items()}
    assert "Var x is not defined" in messages["ill_typing"]
    assert "SIGSEGV" in messages["segfault"]
    assert "16 s" in messages["hang"]  # The second attempt gets twice the limit.
    assert "700 MiB" in messages["hog"]
    assert "zoowatch's probe failed: ZeroDivisionError" in messages["uninspectable"]


def test_deaths_are_confirmed_by_a_second_attempt(planted):
    attempts = {row["pipeline"]: row["attempts"] for row in planted.sql("FROM results")}
    assert [attempts[name] for name in ("segfault", "hang", "hog", "crash_once")] == [2] * 4
    assert [attempts[name] for name in ("healthy", "ill_typing", "worker_killed")] == [1] * 3


def test_a_healthy_job_records_every_pass_and_stage(planted):
    passes = passes_of(planted, "healthy")
    assert len(passes) > 70
    assert {run["verdict"] for run in passes} == {"ok"}
    assert all(run["fingerprint"] and run["self_cpu_ms"] >= 0 for run in passes)
    assert all(run["depth"] == passes[run["parent"]]["depth"] + 1 for run in passes if run["depth"])
    legalize = next(run for run in passes if run["name"] == "LegalizeOps")
    assert legalize["fingerprint"] != passes[0]["fingerprint"]

    (job,) = planted.sql("FROM results WHERE pipeline = 'healthy'")
    stages = [stage["name"] for stage in job["stages"]]
    assert stages == ["validate", "import", "transform", "codegen", "run", "compare"]
    assert sum(run["self_cpu_ms"] for run in passes) <= job["compile_ms"]
    assert job["latencies_ms"] and job["peak_memory"] > 50 << 20


def test_fingerprints_are_the_same_in_another_process(planted):
    ours, theirs = (passes_of(planted, name)[-70:] for name in ("healthy", "worker_killed"))
    assert [run["fingerprint"] for run in ours] == [run["fingerprint"] for run in theirs]


def test_a_failed_verdict_on_the_way_to_right_outputs_is_a_warning(planted):
    failed = [run for run in passes_of(planted, "mended") if run["verdict"] == "failed"]
    assert [run["name"] for run in failed] == ["acme.HideParameters"]
    assert "not defined" in failed[0]["diagnostic"]
    assert planted.sql("SELECT warnings FROM results WHERE pipeline = 'mended'") == [
        {"warnings": 1}
    ]


def test_a_pass_that_never_ended_is_unchecked(planted):
    last = passes_of(planted, "segfault")[-1]
    assert (last["name"], last["verdict"], last["self_cpu_ms"]) == (
        "acme.Segfault",
        "unchecked",
        None,
    )


def test_passes_in_a_context_of_their_own_are_recorded(planted):
    passes = passes_of(planted, "own_context")
    (outer,) = (run for run in passes if run["name"] == "acme.OwnContext")
    assert [run["name"] for run in passes if run["parent"] == outer["seq"]] == [
        "CanonicalizeBindings"
    ]


def test_only_the_end_of_a_compilers_output_is_kept_and_it_cannot_redraw_the_terminal(planted):
    assert len(planted.json("show", "net", "--pipeline", "chatter")["log"]) <= 16_000
    assert "\x1b" not in planted.zoowatch("show", "net", "--pipeline", "chatter").stdout


def test_show_prints_stages_passes_and_the_diagnostic(planted):
    text = planted.zoowatch("show", "net.onnx", "--pipeline", "ill_typing").stdout
    for part in ["import", "FoldConstant", "The relax check failed after acme.DropParameters"]:
        assert part in text


def test_nothing_is_left_running(planted):
    wait_until(lambda: not planted.processes(), 20)


def test_only_untested_jobs_run_again(planted):
    again = planted.run(*planted.arguments, by="pipeline", expect=3)
    rerun = {name for name, result in again.items() if not result["cached"]}
    assert rerun == {"killed", "uninspectable"}
