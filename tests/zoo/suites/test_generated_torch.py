"""The generated-torch suite: how its models are chosen and written, and what they show on TVM."""

import json
import subprocess
import sys

import pytest

from tests.support.project import ROOT
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.host.supervisor import Launch
from zoowatch.zoo.models.suites import GENERATOR_REQUIRES
from zoowatch_probe.protocol import Options

pytestmark = [pytest.mark.probe, pytest.mark.index]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """What one process with PyTorch finds out, as loading its database takes seconds."""
    requires = GENERATOR_REQUIRES["generated_torch.suite"]
    launch, _lease = with_extras(Launch(sys.executable, Options("")), requires)
    script = ROOT / "tests/support/torch_suite_facts.py"
    command = [sys.executable, "-P", script, *launch.options.packages]
    folder = tmp_path_factory.mktemp("torch")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_function_is_varied_along_each_dimension(found):
    variants = {name.removeprefix("torch.add-sample4") for name in found["settings"]}
    assert variants >= {
        *("", "-alpha_0", "-int32", "-bool", "-input1_float16", "-int64-input1_is_float"),
        *("-dynamic_first", "-inplace"),
    }
    assert found["settings"]["torch.add-sample4"] == {
        "tags": ["generated", "torch", "operator", "whole", "core"],
        "decompose": False,
        "batch": True,
    }
    assert found["settings"]["torch.add-sample4-dynamic_first"]["dynamic"]
    assert found["shapes_of_calls"] == [[5, 10, 5], [7, 10, 5]]


def test_a_tensor_is_held_in_each_way_and_a_factory_is_called_without_a_dtype(found):
    assert found["held"] == {
        "frozen_parameter": ["PARAMETER", None],
        "unsaved_buffer": ["BUFFER", False],
        "attribute": ["CONSTANT_TENSOR", None],
    }
    assert "torch.empty-sample3-default_dtype" in found["factories"]


def test_a_model_has_the_same_bytes_alone_and_in_another_folder(found):
    assert found["written_alone"] == {"torch.add-sample4-int32": "same"}


def test_the_quick_decomposition_is_pytorchs_own(found):
    assert found["is_decomposed_alike"]
    assert "aten.native_layer_norm.default" in found["decomposed_operators"]


def test_a_call_with_more_than_one_right_result_is_no_model(found):
    assert found["sound"] == ["sort", "stable sort with ties", "scatter", "sum of int8", "isnan"]


def test_tvm_is_excused_only_if_pytorch_alone_cannot_decompose(found):
    assert found["with_bad_program"] == "Skip"
    assert found["with_bad_request"] == "ZeroDivisionError"


def test_tvm_takes_the_programs_whole_and_reads_from_the_end_wrongly(project):
    build = ("--build", "tvm@0.26.0")
    results = project.run("generated-torch:torch.indexing.read-all_[iln][nae]*", *build)
    outcomes = {name.partition("-")[2]: result["outcome"] for name, result in results.items()}
    assert outcomes["all_int"] == outcomes["all_int-dynamic"] == "pass"
    assert outcomes["all_last"] == "mismatch"
    # These read before the tensor's start. The size of such an error is chance, and is not kept.
    erratic = project.sql("FROM results WHERE message LIKE '%differ from call to call%'")
    assert {(row["outcome"], row["max_error"]) for row in erratic} == {("mismatch", None)}
