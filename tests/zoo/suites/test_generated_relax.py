"""The generated-relax suite on the release whose answers are known."""

import pytest

pytestmark = [pytest.mark.probe, pytest.mark.index]

OUTCOMES = {
    "nn.Linear-dynamic": "pass",
    "nn.op.multinomial_from_uniform-rows_int32": "pass",
    "nn.op.scaled_dot_product_attention-scale_0.125": "pass",
    # TVM widens the result to float32.
    "nn.op.scaled_dot_product_attention-scale_0.125-float16": "mismatch",
    "cublas.dense-float16": "pass",
    "llm.llama_rope_with_position_map-llama3": "pass",
}


def test_models_are_compared_with_pytorch_also_after_a_backend_has_partitioned_them(project):
    chosen = [f"generated-relax:relax*.{name}" for name in OUTCOMES]  # One part has them all.
    project.run(*chosen, "--build", "tvm@0.26.0")
    rows = {row["model"].removeprefix("relax."): row for row in project.sql("FROM results")}
    assert {name: row["outcome"] for name, row in rows.items()} == OUTCOMES
    assert rows["nn.Linear-dynamic"]["goal"] == "compare"
    assert rows["cublas.dense-float16"]["composites"] == {
        "cublas.matmul_bias_relu": 1,
        "cublas.matmul_transposed": 1,
    }
