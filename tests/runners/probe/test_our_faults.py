"""A failure of the probe's own is untested, wherever it happens, and never the compiler's."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.support import endings, models
from tests.support.endings import RIGHT, WRONG, attempt_at, comparing
from zoowatch.zoo.analysis.verdicts.rules import gap_in, is_evidence
from zoowatch.zoo.records.results import Result, as_result
from zoowatch_probe.adapter import Missing
from zoowatch_probe.formats.cases import dtype_named, read_sets, write_case
from zoowatch_probe.formats.stand_ins import name_of, to_bytes
from zoowatch_probe.job.trials import in_fork
from zoowatch_probe.outputs.compare import Mismatch, compare_layouts

CONFIG = """
compilers.old = { runner = "tiny.py:Tiny", env.SIDE = "old" }
compilers.new = { runner = "tiny.py:Tiny", env.SIDE = "new" }
"""


def code_of(module, statement):
    """A function that runs `statement` in a frame of `module`."""
    names = {"__name__": module, "json": json, "np": np, "NativeError": NativeError}
    exec(f"def run(*_):\n    {statement}", names)
    return names["run"]


class NativeError(Exception):
    pass


OURS = "zoowatch_probe.adapters.acme"
ACCIDENT = code_of(OURS, "{}['key']")


def attempt_of(job, monkeypatch):
    monkeypatch.setitem(endings.ENDINGS, "job", (job, None))
    return attempt_at("job")


@pytest.mark.parametrize(
    ("module", "statement", "outcome"),
    [
        (OURS, "None.shape", "untested"),
        (OURS, "assert False", "untested"),
        (OURS, "json.loads('{')", "untested"),
        (OURS, "np.stack([])", "untested"),
        (OURS, "import no_such_package", "untested"),
        (endings.Acme.__module__, "import no_such_package", "untested"),
        (OURS, "raise RuntimeError('The compiler dropped the target.')", "error"),
        (OURS, "(_ for _ in ()).throw(NativeError())", "error"),
        ("acme.passes", "None.shape", "error"),
        ("acme.passes", "np.stack([])", "error"),
        ("acme.passes", "import no_such_package", "error"),
    ],
)
def test_the_frame_that_raised_decides_whose_failure_it_is(module, statement, outcome, monkeypatch):
    assert attempt_of(code_of(module, statement), monkeypatch).outcome == outcome


def test_our_accident_is_ours_inside_the_compilers_own_exception(monkeypatch):
    def compiler(_):
        try:
            ACCIDENT()
        except KeyError:
            raise NativeError("The backend failed.") from None

    assert attempt_of(compiler, monkeypatch).outcome == "untested"


def test_a_package_that_both_builds_lack_is_named_and_is_a_gap(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    attempt = attempt_of(lambda _: dtype_named("float7"), monkeypatch)
    assert "needs the package ml_dtypes" in attempt.message
    result = as_result(attempt, Result("net", "build", "default", "cpu", "pass"))
    assert gap_in(result, result) and not is_evidence(result, result)


@pytest.mark.parametrize(
    ("job", "method"),
    [
        (comparing(WRONG, unoptimised=RIGHT), "baseline"),
        (comparing(RIGHT, unoptimised=RIGHT, uncompared="no reference"), "baseline"),
        (comparing(RIGHT), "bind"),
    ],
    ids=["no kernel is blamed", "it does not pass unchecked", "no lone pass is blamed"],
)
def test_nothing_is_concluded_from_our_accident_in_a_second_run(job, method, monkeypatch):
    monkeypatch.setattr(endings.Acme, "alternatives", lambda _: [("Fold", RIGHT)])
    monkeypatch.setattr(endings.Acme, method, ACCIDENT)
    attempt = attempt_of(job, monkeypatch)
    assert (attempt.outcome, attempt.at_fault, attempt.faults) == ("untested", None, [])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_trial_that_is_lost_is_no_answer_of_the_compilers():
    deadline = time.monotonic() + 600
    assert in_fork(lambda: 1 / 0, deadline) is None
    for trial in (ACCIDENT, lambda: os.kill(os.getpid(), signal.SIGKILL)):
        with pytest.raises(Missing, match="A trial compile"):
            in_fork(trial, deadline)


def test_stand_ins_keep_the_values_and_names_of_dtypes_without_ml_dtypes(tmp_path, monkeypatch):
    halves = np.array([[1.5, -3e38], [np.inf, 2**-130]], ml_dtypes.bfloat16)
    eighths = np.array([1, 2], ml_dtypes.float8_e5m2)
    write_case(tmp_path / "case", {}, [{"inputs": [halves, eighths]}])
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    monkeypatch.setattr(np, "sctypeDict", {})
    wide, opaque = read_sets(tmp_path / "case", stand_ins=True)[0]["inputs"]
    assert wide.tolist() == halves.astype(float).tolist()
    assert (name_of(wide.dtype), name_of(opaque.dtype)) == ("bfloat16", "float8_e5m2")
    assert (to_bytes(wide), to_bytes(opaque)) == (halves.tobytes(), eighths.tobytes())
    with pytest.raises(Mismatch, match="is float32, expected bfloat16"):
        compare_layouts([halves.astype("float32")], [wide])


@pytest.mark.probe
def test_run_says_that_diff_has_no_verdict_when_the_adapter_lacks_a_package(project):
    source = (Path(endings.__file__).parent / "tiny_adapter.py").read_text()
    lacking = source.replace("        return KERNELS[module]", "        import no_such_package")
    project.write("tiny.py", lacking)
    project.write("zoowatch.toml", CONFIG)
    models.save(project.folder / "net.onnx", lambda g: [g.op("Relu", g.input("x", [2]))])
    builds = ["old@installed", "new@installed"]
    ran = project.zoowatch("run", "net.onnx", *(f"--build={build}" for build in builds), expect=3)
    assert "needs the package no_such_package" in ran.stdout
    assert "`zoowatch diff` would exit with 3: no verdict." in ran.stdout
    assert "fail on both" not in project.zoowatch("diff", *builds, expect=3).stdout
