"""The modern suite, from PyTorch's real exporters and ONNX Runtime's real quantizers."""

import pytest

pytestmark = [pytest.mark.probe, pytest.mark.index, pytest.mark.long]


def test_every_onnx_form_passes_on_the_references_own_runtime(project):
    project.zoowatch("run", "modern", "--build", "onnxruntime@installed")
    rows = project.sql("FROM results")
    forms = {row["model"].partition("-")[2] for row in rows}
    exports = {f"{a}-{b}" for a in ("traced", "dynamo") for b in ("fixed", "dynamic", "frozen")}
    quantized = {"qdq", "qoperator", "dynamic_int8", "int4", "int4_qdq", "float16"}
    assert forms == exports | quantized | {"program-fixed", "program-dynamic"}
    onnx = {row["model"]: row for row in rows if row["frontend"] == "onnx"}
    assert {(row["outcome"], row["message"]) for row in onnx.values()} == {("pass", None)}
    query = "SELECT model, operators FROM raw.jobs JOIN raw.models ON model_id = id"
    operators = {row["model"]: row["operators"] for row in project.sql(query)}
    for model, operator in {
        "detector-traced-fixed": "NonMaxSuppression",
        "detector-dynamo-dynamic": "NonMaxSuppression",
        "rotary_decoder_decode-int4": "MatMulNBits",
        "vit-dynamic_int8": "MatMulInteger",
        "unet-qoperator": "QLinearConv",
    }.items():
        assert operator in operators[model]


def test_it_shows_that_an_upgrade_of_tvm_breaks_decoders(project):
    old, new = "tvm@0.26.0", "tvm@0.27.0.post1"
    models = ["modern:gpt_decoder_prefill-*-frozen", "modern:vit-program-fixed"]
    project.zoowatch("run", *models, "--build", old, "--build", new)
    diff = project.json("diff", old, new, expect=1)
    group, lost = diff["regressions"]
    assert (lost["kind"], lost["pass"], lost["models"]) == ("shapes", "from_onnx", group["models"])
    assert "A value from relax.arange is int64[?]" in lost["message"]
    assert (diff["paired"], group["stage"], len(group["models"])) == (3, "codegen", 2)
    assert "R.logical_and" in group["message"]
    passing = project.sql("FROM results WHERE frontend = 'torch' AND outcome = 'pass'")
    assert len(passing) == 2
