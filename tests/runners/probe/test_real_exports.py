"""Files as exporters write them and users keep them."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.support import models
from tests.support.direct_jobs import DirectJobs
from zoowatch.runners.sweep.references import case_file
from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.models.model import Source
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.ingest import restate
from zoowatch.zoo.suites import float_networks
from zoowatch_probe.formats.cases import read_facts, read_sets
from zoowatch_probe.references import onnx_reader
from zoowatch_probe.references.dimensions import size_of

ORT, TVM = "onnxruntime@installed", "tvm@0.27.0.post1"
TWO_SIGNATURES = """
import sys, tensorflow as tf
module, spec = tf.Module(), [tf.TensorSpec([2, 3])]
module.a = tf.function(lambda x: tf.exp(x), input_signature=spec)
module.b = tf.function(lambda x: tf.tanh(x), input_signature=spec)
tf.saved_model.save(module, "saved", {"init": module.a, "serving_default": module.b})
keys = ["init", "serving_default"]
converter = tf.lite.TFLiteConverter.from_saved_model("saved", signature_keys=keys)
open("two.tflite", "wb").write(converter.convert())
"""


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    with DirectJobs(tmp_path_factory.mktemp("exports")) as jobs:
        yield jobs


def written(jobs, name, nodes, inputs, output=None, functions=(), **settings):
    """`inputs` are shapes by name, of float32 unless the name ends in an underscore."""
    declared = [
        helper.make_tensor_value_info(
            n, TensorProto.INT64 if n[-1] == "_" else TensorProto.FLOAT, s
        )
        for n, s in inputs.items()
    ]
    made = helper.make_tensor_value_info("y", TensorProto.FLOAT, output)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    graph = helper.make_graph(nodes, name, declared, [made])
    model = helper.make_model(graph, ir_version=8, opset_imports=opsets, functions=functions)
    onnx.save(model, path := jobs.folder / f"{name}.onnx")
    return jobs.prepared(Source(name, path, settings=ModelSettings(**settings)))


def inputs_of(model):
    """The inputs of each of the model's own data sets."""
    data_sets = read_sets(case_file(model))
    if read_facts(case_file(model))["has_other_set"]:
        data_sets.pop()
    return [each["inputs"] for each in data_sets]


@pytest.mark.probe
def test_what_the_reference_runs_is_valid_with_a_warning_though_the_checker_refuses_it(jobs):
    node = helper.make_node("SimplifiedLayerNormalization", ["x", "w"], ["y"], axis=-1)
    attempt = jobs.run(written(jobs, "llm", [node], {"x": [2, 4], "w": [4]}), ORT)
    assert (attempt.outcome, attempt.goal) == ("pass", "compare")
    assert attempt.message.startswith("Warning: onnx's checker refuses the model: ")
    unknown = written(jobs, "odd", [helper.make_node("Odd", ["x"], ["y"])], {"x": [2]}, [2])
    assert jobs.run(unknown, ORT).outcome == "invalid"


@pytest.mark.probe
def test_a_result_that_the_older_reference_called_invalid_is_made_again(project):
    models.save(project.folder / "net.onnx")
    project.run("net.onnx", "--build", ORT)
    with Store(project.store).writing() as connection:
        connection.execute("UPDATE raw.attempts SET outcome = 'invalid', outdated = true")
        restate(connection, 0)
    assert project.sql("SELECT outcome FROM results") == [{"outcome": "invalid"}]
    again = [project.run("net.onnx", "--build", ORT)["net"] for _ in range(2)]
    assert [(each["outcome"], each["cached"]) for each in again] == [
        ("pass", False),
        ("pass", True),
    ]


@pytest.mark.probe
@pytest.mark.parametrize("length", ["past_length + length", "total"])
def test_a_mask_covers_the_cache_and_the_new_tokens(jobs, length):
    nodes = [
        helper.make_node("Concat", ["past", "x"], ["all"], axis=1),
        helper.make_node("Mul", ["all", "mask"], ["y"]),
    ]
    inputs = {"mask": ["b", length], "x": ["b", "length"], "past": ["b", "past_length"]}
    model = written(jobs, "decoder", nodes, inputs, ["b", length], dims={"length": 3})
    assert [each.shape for each in inputs_of(model)[0]] == [(1, 19), (1, 3), (1, 16)]


@pytest.mark.parametrize(
    ("text", "size"), [("2*n + 1", 11), ("n//2", 2), ("batch-size", 5), ("f(n) + 1", 5), ("n/0", 5)]
)
def test_a_formula_is_computed_and_any_other_text_is_a_name(text, size):
    assert size_of(text, lambda name: 5) == size


@pytest.mark.probe
@pytest.mark.parametrize(
    ("operator", "operands", "inputs"),
    [
        ("Reshape", ["x", "shape_"], {"x": [3, 5], "shape_": [2]}),
        ("Resize", ["x", "", "", "sizes_"], {"x": [1, 3, 2, 2], "sizes_": [4]}),
        ("Unsqueeze", ["x", "axes_"], {"x": [3], "axes_": [3]}),
    ],
)
def test_an_operand_that_is_a_setting_gets_a_value_that_works(jobs, operator, operands, inputs):
    options = {"mode": "linear"} if operator == "Resize" else {}
    node = helper.make_node(operator, operands, ["y"], **options)
    attempt = jobs.run(written(jobs, operator, [node], inputs), ORT)
    assert (attempt.outcome, attempt.max_error) == ("pass", 0)


@pytest.mark.probe
def test_a_quantizations_scale_is_positive(jobs):
    def dequantized(g):
        return [g.op("DequantizeLinear", g.input("x", [4], "int8"), g.input("step", []))]

    assert inputs_of(jobs.model(dequantized))[0][1] == np.float32(0.05)


@pytest.mark.probe
@pytest.mark.index
def test_a_dynamic_model_is_compiled_once_and_run_at_several_shapes(jobs):
    model = jobs.model(float_networks.dynamic_sequence, dims={"length": [1, 7, 20], "batch": 2})
    assert [each[0].shape for each in inputs_of(model)] == [(2, 1, 8), (2, 7, 8), (2, 20, 8)]
    attempt = jobs.run(model, TVM)
    assert (attempt.outcome, attempt.frozen) == ("pass", None)
    with pytest.raises(ValueError, match="equally long"):
        ModelSettings(dims={"a": [1, 2], "b": [1]})


@pytest.mark.probe
def test_a_constant_in_a_function_hides_no_input(jobs):
    one = helper.make_tensor("", TensorProto.FLOAT, [], [1])
    body = [helper.make_node("Constant", [], ["x"], value=one)]
    body += [helper.make_node("Add", ["a", "x"], ["b"])]
    function = helper.make_function("own", "F", ["a"], ["b"], body, [helper.make_opsetid("", 17)])
    call = helper.make_node("F", ["x"], ["y"], domain="own")
    model = written(jobs, "function", [call], {"x": [2]}, [2], [function])
    assert read_facts(case_file(model))["names"] == ["x"]
    assert jobs.run(model, ORT).outcome == "pass"


def test_a_model_too_large_for_one_protobuf_is_read_through_a_hubs_links(tmp_path, monkeypatch):
    saved = models.save_with_external_data(tmp_path / "blobs/net.onnx")
    (tmp_path / "snapshot").mkdir()
    for file in saved.parent.iterdir():
        (tmp_path / "snapshot" / file.name).symlink_to(file)
    monkeypatch.setattr(onnx_reader, "_LARGEST_PROTO", 0)
    reader = onnx_reader.OnnxReader(tmp_path / "snapshot/net.onnx")
    reader.check()
    assert reader.warning is None
    assert reader.run([np.ones((2, 16), "float32")])[0].shape == (2, 16)


@pytest.mark.probe
@pytest.mark.index
def test_of_several_signatures_the_default_or_the_named_one_is_run(jobs):
    subprocess.run([sys.executable, "-c", TWO_SIGNATURES], cwd=jobs.folder, check=True)

    def model(**settings):
        return jobs.prepared(
            Source("two", jobs.folder / "two.tflite", [], ModelSettings(**settings))
        )

    for chosen, function in [(model(), np.tanh), (model(signature="init"), np.exp)]:
        data, _ = read_sets(case_file(chosen))
        np.testing.assert_allclose(data["outputs"][0], function(data["inputs"][0]), rtol=1e-5)
        assert jobs.run(chosen, TVM).outcome == "pass"
    assert "only serving_default was run" in jobs.run(model(), TVM).message
    assert "init, serving_default" in jobs.run(model(signature="ini"), TVM).message


@pytest.mark.probe
def test_a_model_that_kills_the_reference_is_a_crash_where_it_kills_the_build(project):
    def divided(g):
        least = g.op("Min", g.input("x", [2], "int32"), g.constant(-(2**31), "int32"))
        return [
            g.op("Div", least, g.op("Min", g.input("y", [2], "int32"), g.constant(-1, "int32")))
        ]

    models.save(project.folder / "net.onnx", divided)
    result = project.run("net.onnx", "--build", ORT)["net"]
    assert (result["outcome"], result["stage"]) == ("crash", "run")


@pytest.mark.probe
def test_a_latin_1_file_name_and_a_store_named_like_a_schema_work(project):
    name = os.fsdecode("modèles/café.onnx".encode("latin-1"))
    models.save_with_external_data(project.folder / "plain/net.onnx")
    (project.folder / "plain/net.onnx").rename(project.folder / "plain" / name.split("/")[1])
    (project.folder / "plain").rename(project.folder / name.split("/")[0])
    for argument in (name, name.split("/")[0]):
        results = project.run(argument, "--build", ORT, "--store", "raw.duckdb")
        assert results["café"]["outcome"] == "pass"


@pytest.mark.probe
@pytest.mark.ray
def test_offline_a_download_comes_from_the_hubs_own_cache(project):
    repo, commit = project.folder / "hub/models--acme--net", "a" * 40
    models.save_with_external_data(repo / "snapshots" / commit / "onnx/net.onnx")
    project.write("hub/models--acme--net/refs/main", commit)
    project.env = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(repo.parent)}
    arguments = ["run", "hf:acme/net/onnx/net.onnx", "--build", ORT, "--json"]
    out, _ = project.start(*arguments).communicate()
    assert json.loads(out)["results"][0]["outcome"] == "pass"


@pytest.mark.probe
@pytest.mark.index
def test_a_pass_may_take_the_module_and_one_that_cannot_be_called_is_a_mistake(project):
    models.save(project.folder / "net.onnx")
    project.write("npu.py", "def partition_for_npu(mod, params=None): return mod\nNUMBER = 1")
    names = {"usual": "npu.py:partition_for_npu", "number": "npu.py:NUMBER"}
    names["needy"] = "relax.transform.FuseOpsByPattern"
    project.write(
        "zoowatch.toml", "".join(f'pipelines.{k}.passes = ["{v}"]\n' for k, v in names.items())
    )
    assert project.run("net.onnx", "--build", TVM, "--pipeline=usual")["net"]["outcome"] == "pass"
    assert project.sql("FROM passes WHERE name = 'partition_for_npu'")
    for pipeline, cause in {"number": "is no function", "needy": "needs patterns"}.items():
        done = project.zoowatch("run", "net.onnx", "--build", TVM, "--pipeline", pipeline, expect=2)
        assert cause in done.stderr
    assert not project.sql("FROM results WHERE outcome = 'error'")
