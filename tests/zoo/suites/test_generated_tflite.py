"""The `generated-tflite` suite has every builtin, and its references judge rightly."""

import json
import subprocess
import sys

import pytest

from tests.support.project import ROOT

pytestmark = pytest.mark.probe


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    """TensorFlow is slow to load, and stays out of the process that runs the other tests."""
    folder = tmp_path_factory.mktemp("tflite")
    command = [sys.executable, "-m", "tests.support.tflite_facts", str(folder)]
    subprocess.run(command, cwd=ROOT, check=True)
    return json.loads((folder / "facts.json").read_text())


def test_each_builtin_is_in_a_model_or_has_a_reason(facts):
    assert len(facts["builtins"]) > 200
    assert set(facts["builtins"]) - set(facts["used"]) == facts["left_out"].keys()
    assert len(facts["left_out"]) == 3 and all(facts["left_out"].values())


def test_a_prefix_generates_its_part_with_the_same_bytes(facts):
    assert {name.partition("-")[0] for name in facts["narrow"]} == {"tflite.ADD"}
    assert {name.partition("-")[0] for name in facts["wide"]} == {"tflite.ADD", "tflite.ADD_N"}
    assert facts["narrow"].items() < facts["wide"].items()
    assert {"tflite.ADD-int8-relu6", "tflite.ADD-uint8", "tflite.ADD-int16"} < set(facts["narrow"])
    assert facts["converted"][0] == facts["converted"][1]
    assert list(facts["converted"][0]) == ["tflite.converted_residual-int8"]


def test_an_exact_compiler_passes_where_tflites_kernels_are_coarse_or_wrong(facts):
    assert len(facts["exact"]) == 9
    assert {name: verdict for name, verdict in facts["exact"].items() if verdict != "pass"} == {}


def test_values_are_compared_only_if_tflites_kernels_agree(facts):
    assert facts["cross_check"] == {
        "right": "confirmed",
        "shifted": "TFLite's own kernels disagree on this model",
    }


@pytest.mark.parametrize("fault", ["zero_point", "scale", "activation"])
def test_a_small_fault_of_quantization_is_a_mismatch(facts, fault):
    assert facts["faults"][fault] == ["mismatch"] * 3
