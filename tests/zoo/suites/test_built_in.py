"""The built-in suites on the installed TVM, with answers checked against it directly."""

import pytest

from tests.support.in_process import generate
from tests.support.project import SharedProject
from zoowatch.zoo.config import Config
from zoowatch.zoo.models.selection import select_models

pytestmark = [pytest.mark.probe, pytest.mark.index]

NODE_CASES = {
    "test_add": ("pass", None),
    "test_shape": ("pass", None),  # TVM returns a shape, not a tensor
    "test_sequence_insert_at_front": ("unsupported", "import"),
    "test_training_dropout": ("pass", None),  # random
    "test_cast_FLOAT_to_BFLOAT16": ("pass", None),
    "test_cast_INT4_to_FLOAT": ("skipped", "run"),
    "test_identity_sequence": ("skipped", "run"),
    "test_adagrad": ("unsupported", "import"),
    "test_reduce_log_sum_desc_axes": ("unsupported", "import"),
    "test_pow_types_float32_int64": ("ill-typed", "import"),
    "test_attention_4d": ("error", "import"),
    "test_gemm_linear_empty_features_no_bias": ("mismatch", "compare"),  # never writes its output
    "test_isinf_positive": ("mismatch", "compare"),
    "test_dropout_default_mask": ("mismatch", "compare"),
}


def suite(name):
    return select_models([name], Config(), generate).models


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("suites"))
    chosen = ["smoke", "onnx-light:*squeezenet", "hub:minilm_quantized"]
    chosen += [f"onnx-node:{name}" for name in NODE_CASES]
    # The pinned release, as these answers are its own.
    project.results = project.run(*chosen, "--build", "tvm@0.27.0.post1", "--pipeline", "composite")
    return project


def test_sizes():
    assert [len(suite(name)) for name in ("smoke", "onnx-node", "onnx-light")] == [30, 2228, 9]


def test_smoke_passes_but_for_what_tvm_lacks(swept):
    outcomes = {model.name: swept.results[model.name]["outcome"] for model in suite("smoke")}
    assert {name: outcome for name, outcome in outcomes.items() if outcome != "pass"} == {
        "recurrent_lstm": "unsupported",
        "control_if": "error",
        "split_conv_conflict": "invalid",
    }


def test_patterns_match_with_a_bias_beside_a_residual_branch_and_from_tflite(swept):
    composites = {row["model"]: row["composites"] for row in swept.sql("FROM results")}
    assert (
        composites["qdq_residual"]
        == composites["keras_residual_int8"]
        == {"qdq.conv2d": 2, "qdq.add": 2}
    )
    assert composites["qdq_dense"] == {"qdq.dense": 3}
    assert composites["residual"] == {"float.conv2d": 6, "float.add": 3}


@pytest.mark.parametrize("name", NODE_CASES)
def test_node_case(swept, name):
    result = swept.results[name]
    assert (result["outcome"], result["stage"]) == NODE_CASES[name], result["message"]


def test_light_networks_are_compiled_only_and_a_pretrained_one_is_compared(swept):
    rows = {row["model"]: row for row in swept.sql("FROM results")}
    light, real = rows["light_squeezenet"], rows["minilm_quantized"]
    assert (light["outcome"], light["goal"], light["run_ms"]) == ("pass", "codegen", None)
    assert (real["outcome"], real["goal"]) == ("pass", "compare")
