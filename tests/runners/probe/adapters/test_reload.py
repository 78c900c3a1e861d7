"""With `reload = true`, what runs is what the compiler loads back from its own file."""

from dataclasses import replace

import pytest

from tests.support import models
from tests.support.direct_jobs import DirectJobs
from tests.support.direct_reproducers import printed_by, reproducer
from tests.support.project import system_program
from zoowatch.zoo.config import CompilerSettings, Config, ModelSettings
from zoowatch.zoo.models.model import Source

pytestmark = pytest.mark.probe

CPU = "CPUExecutionProvider"

# A build that saves a model with a node missing.
FORGETFUL = """
import onnx
from zoowatch_probe.adapters.onnxruntime import OnnxRuntimeAdapter, sessions

real_session = sessions.session

def session(*arguments, saved_as=None):
    made = real_session(*arguments, saved_as=saved_as)
    if saved_as:
        model = onnx.load(saved_as)
        model.graph.node.pop(0)
        onnx.save(model, saved_as)
    return made

sessions.session = session

class Forgetful(OnnxRuntimeAdapter):
    module = "onnxruntime"
"""


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reload")
    (folder / "forgetful.py").write_text(FORGETFUL)
    compilers = {
        "forgetful": CompilerSettings(runner=f"{folder}/forgetful.py:Forgetful"),
        "unlinked": CompilerSettings(runner="tvm", env={"CXX": "no-such-linker"}),
    }
    with DirectJobs(folder, Config(compilers=compilers)) as jobs:
        yield jobs


def test_a_fault_in_saving_shows_only_in_a_model_that_is_reloaded(jobs, tmp_path):
    assert jobs.run(jobs.model(models.two_layers), "forgetful@installed", CPU).outcome == "pass"
    model = jobs.model(models.two_layers, reload=True)
    attempt = jobs.run(model, "forgetful@installed", CPU)
    assert attempt.outcome == "error" and "is not a graph input" in attempt.message

    script = reproducer(jobs, model, "onnxruntime@installed", attempt, tmp_path / "bug")
    assert 'optimized = load("ORT_DISABLE_ALL", saved)' in script.read_text()
    assert printed_by(script) == "No failure.\n"


def test_onnx_runtime_reloads_a_model_with_external_data(jobs, tmp_path):
    path = models.save_with_external_data(tmp_path / "net.onnx")
    model = jobs.prepared(Source("net", path, [], ModelSettings(reload=True)))
    attempt = jobs.run(model, "onnxruntime@installed", opt_level=0)
    assert (attempt.outcome, attempt.goal) == ("pass", "compare")


@pytest.mark.system
def test_tvm_runs_its_library_and_is_not_blamed_for_a_missing_linker(jobs, tmp_path):
    system_program("g++")
    model = jobs.model(models.two_layers, reload=True)
    passed = jobs.run(model, "tvm@installed")
    assert (passed.outcome, passed.goal) == ("pass", "compare")
    unlinked = jobs.run(model, "unlinked@installed")
    assert unlinked.outcome == "untested" and "Install g++" in unlinked.message

    failed = replace(passed, outcome="error", stage="run", message="It does not load.")
    script = reproducer(jobs, model, "tvm@installed", failed, tmp_path / "bug")
    assert "built = tvm.runtime.load_module(saved)" in script.read_text()
    assert printed_by(script) == "No failure.\n"
