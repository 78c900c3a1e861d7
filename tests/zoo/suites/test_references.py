"""No compiler is blamed on a built-in model on the word of one reference."""

import json
import multiprocessing
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from types import ModuleType

import numpy as np
import onnx
import pytest

from tests.support.in_process import generate
from tests.support.project import INSTALLED
from zoowatch_probe.formats.reader import NoReference
from zoowatch_probe.references.data_files import read_file
from zoowatch_probe.references.onnx_spec.cross_check import agree, outputs_by_the_spec
from zoowatch_probe.references.onnx_spec.evaluation import OPERATORS, evaluate
from zoowatch_probe.references.prepare import reader_type

pytestmark = pytest.mark.long

# Read the spec before you add a model to either set. On these, ONNX Runtime 1.32 departs from it:
# - Gather copies only the first string of each slice.
# - RoiAlign's `max` takes the largest of a sample's four weighted pixels, as onnx's evaluator does.
#   The spec interpolates each sample, and then pools the samples.
# - SVMRegressor ignores its post_transform, and TreeEnsemble swaps 1 (SOFTMAX) and 2 (LOGISTIC).
# - TreeEnsembleRegressor drops the base value of a target that gets no vote.
# - TreeEnsembleClassifier of two classes returns neither the labels nor the sums of their votes.
# - PROBIT is approximated, to about four digits.
SPEC_DECIDES = {
    "Gather-string",
    "RoiAlign-batch_indices_fed-mode_max",
    "RoiAlign-coordinates_output_half_pixel-mode_max",
    "RoiAlign-float16-mode_max",
    "RoiAlign-mode_max",
    "RoiAlign-mode_max-opset10",
    "SVMRegressor-one_class_1-post_transform_LOGISTIC",
    "SVMRegressor-post_transform_LOGISTIC",
    "SVMRegressor-post_transform_SOFTMAX",
    "SVMRegressor-post_transform_SOFTMAX_ZERO",
    "TreeEnsemble-post_transform_1",
    "TreeEnsemble-post_transform_2",
    "TreeEnsembleClassifier-opset3-post_transform_PROBIT",
    "TreeEnsembleClassifier-opset3-scores_2",
    "TreeEnsembleClassifier-post_transform_PROBIT",
    "TreeEnsembleClassifier-scores_2",
    *(
        f"SVMRegressor-kernel_type_{kernel}-post_transform_{transform}"
        for kernel in ("LINEAR", "POLY", "SIGMOID")
        for transform in ("LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO")
    ),
    *(
        f"TreeEnsembleClassifier-branch_{branch}-post_transform_PROBIT"
        for branch in ("EQ", "GT", "GTE", "LT", "NEQ")
    ),
    "TreeEnsembleRegressor-aggregate_function_MIN-post_transform_PROBIT",
    "TreeEnsembleRegressor-one_vote",
    "TreeEnsembleRegressor-one_vote-opset3",
}
# The spec leaves these open, or the references cannot settle them:
# - AveragePool: whether the part of a window beyond `pads` counts. In a conformance case it does,
#   and in ONNX Runtime it does not. The references also disagree on dilated pools with auto_pad.
# - LSTM clips "the input of activations". ONNX Runtime leaves out the last, of the cell's state.
# - Classifiers: how one score stands for two classes, and how an SVM estimates probabilities.
# - ReduceLogSum and ReduceLogSumExp: how integers are rounded. The spec has since dropped them.
# - HammingWindow: ONNX Runtime lacks version 29, and the one before gives other values.
# - attention: its mask rounds away the scores in float16, unless a runtime keeps them in float32.
# - onnx's evaluator cannot run those of Constant, LabelEncoder, Scan and Split.
NOT_COMPARED = {
    "AveragePool-auto_pad_SAME_LOWER-dilated",
    "AveragePool-auto_pad_SAME_UPPER-dilated",
    "AveragePool-ceil_mode_1-counting_pads",
    "Constant-as_sparse",
    "Constant-as_sparse-float16",
    "Constant-as_sparse-opset11",
    "HammingWindow-opset29",
    "HammingWindow-opset29-output_datatype_float64",
    "HammingWindow-opset29-periodic_0",
    "HammingWindow-opset29-size_2",
    "LSTM-clip_0.7",
    "LSTM-clip_0.7-float16",
    "LSTM-clip_0.7-opset7",
    "LabelEncoder-by_classes-int64",
    "LabelEncoder-by_classes-string",
    "LinearClassifier-multi_class_1-scores_1",
    "LinearClassifier-scores_1",
    "LpPool-auto_pad_SAME_LOWER-dilated",
    "LpPool-auto_pad_SAME_UPPER-dilated",
    "MaxPool-auto_pad_SAME_LOWER-dilated",
    "MaxPool-auto_pad_SAME_UPPER-dilated",
    "ReduceLogSum-int32",
    "ReduceLogSum-int64",
    "ReduceLogSumExp-int32",
    "ReduceLogSumExp-int64",
    "SVMClassifier-probabilities",
    "Scan-opset8",
    "Split-blank_inputs-opset1",
    "Split-opset1",
    "TreeEnsembleClassifier-opset3-scores_1",
    "TreeEnsembleClassifier-scores_1",
    "attention-axis_2-float16",
}


def verdict_on(reader, inputs):
    try:
        outputs = reader.run(inputs)
    except NoReference:
        return "no reference"
    if reader.is_random(inputs):
        return "random"
    try:
        corrected = reader.cross_check(inputs, outputs)
    except NoReference:
        return "not compared"
    return "confirmed" if corrected is None else "spec decides"


def made_up(reader):
    random = np.random.RandomState(0)
    inputs = []
    for spec in reader.inputs:
        shape = [size if isinstance(size, int) else 2 for size in spec.shape]
        if spec.dtype.kind == "f":
            inputs.append(random.standard_normal(shape).astype(spec.dtype))
        else:
            inputs.append(random.randint(0, spec.bound or 2, shape).astype(spec.dtype))
    return inputs


@pytest.mark.probe
def test_every_disagreement_on_the_generated_suite_has_been_examined():
    names = defaultdict(set)
    verdicts = {}  # Many models differ only in their settings, and most share their inputs.
    arrays = {}
    for folder in generate([f"generated.suites:{part}" for part in ("operators", "patterns")]):
        for name, settings in json.loads((folder / "settings.json").read_text()).items():
            assert settings["cross_check"]
            if not settings.get("run", True):
                continue
            path = folder / f"{name}.onnx"
            content = (path.read_bytes(), *settings["inputs"].values())
            if content not in verdicts:
                reader = reader_type("onnx")(path)
                reader.is_cross_checked = True
                files = [settings["inputs"][spec.name] for spec in reader.inputs]
                for file in set(files) - arrays.keys():
                    arrays[file] = read_file(reader, folder / file, "inputs", 0)[1]
                verdicts[content] = verdict_on(reader, [arrays[file] for file in files])
            names[verdicts[content]].add(name)
    assert names["spec decides"] == SPEC_DECIDES
    assert names["not compared"] == NOT_COMPARED
    assert len(names["confirmed"]) > 14000
    # ONNX Runtime runs these only in another opset, or only without the input that is named "".
    assert {"Add-b_last-opset6", "Gemm-opset29", "Squeeze-blank_inputs-no_axes"} <= names[
        "confirmed"
    ]


def test_a_model_is_run_in_another_opset_only_if_a_second_reference_checks_that(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 6]>
        sum (float[2, 2] x, float[2] y) => (float[2, 2] z) { z = Add <broadcast = 1> (x, y) }""")
    onnx.save(model, tmp_path / "sum.onnx")
    inputs = [np.ones((2, 2), np.float32), np.array([1, 2], np.float32)]
    reader = reader_type("onnx")(tmp_path / "sum.onnx")
    assert verdict_on(reader, inputs) == "no reference"
    reader.is_cross_checked = True
    assert verdict_on(reader, inputs) == "confirmed"
    assert reader.run(inputs)[0].tolist() == [[2, 3], [2, 3]]


@pytest.mark.probe
def test_the_small_onnx_suites_are_confirmed():
    verdicts = {}
    for folder in generate(["smoke_onnx", "decoders", "qnn.suite", "frontends"]):
        for path in folder.glob("*.onnx"):
            if path.stem != "split_conv_conflict":  # It is meant to be invalid.
                reader = reader_type("onnx")(path)
                verdicts[path.stem] = verdict_on(reader, made_up(reader))
    assert len(verdicts) > 35
    assert {name: verdict for name, verdict in verdicts.items() if verdict != "confirmed"} == {}


def tensorflows_agreements(folders):
    """Whether each TFLite model agrees with the optimised kernels, and each twin with ONNX's."""
    import tensorflow as tf

    from zoowatch_probe.formats.tflite_runs import bound

    agreements = {}
    for path in (path for folder in folders for path in folder.glob("*.tflite")):
        reader = reader_type("tflite")(path)
        inputs = made_up(reader)
        optimised = bound(tf.lite.Interpreter(str(path)), inputs)()
        share = 0.05 if reader.quantized else 1e-4
        agreements[path.name] = agree(reader.run(inputs), optimised, share)
    for path in folders[0].glob("twin_*.onnx"):
        inputs = [np.load(path.with_suffix(".npy"))]
        expected = reader_type("onnx")(path).run(inputs)
        for form, file in {
            "tflite": path.with_suffix(".tflite"),
            "keras": path.with_suffix(".keras"),
            "saved-model": path.with_suffix("") / "saved_model.pb",
        }.items():
            outputs = reader_type(form)(file).run(inputs)
            agreements[f"{path.stem} as {form}"] = agree(expected, outputs, 1e-4)
    return agreements


@pytest.mark.probe
def test_the_tflite_and_tensorflow_references_are_confirmed(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # The reader of SavedModels writes to the current folder.
    folders = generate(["frontends", "smoke_tflite", "qnn.suite"])
    # A spawned process runs the main module again, and Streamlit's tests leave their own there.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    # TensorFlow stays out of the process that runs the other tests.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        agreements = process.submit(tensorflows_agreements, folders).result()
    assert len(agreements) > 15
    assert [name for name, agrees in agreements.items() if not agrees] == []


@pytest.mark.probe
def test_our_operators_pass_onnxs_conformance_cases():
    ours = {operator.__name__ for operator in OPERATORS}
    agreements = {}
    (folder,) = generate(["onnx_node"])
    for path in folder.glob("*/model.onnx"):
        model = onnx.load(path)
        if not ours & {node.op_type for node in model.graph.node}:
            continue
        reader = reader_type("onnx")(path)
        values = {}
        for role in ("input", "output"):
            files = sorted(path.parent.glob(f"test_data_set_0/{role}_*.pb"))
            values[role] = [read_file(reader, f, f"{role}s", i)[1] for i, f in enumerate(files)]
        if values["output"]:
            feeds = dict(zip([spec.name for spec in reader.inputs], values["input"], strict=True))
            agreements[path.parent.name] = agree(values["output"], evaluate(model, feeds), 1e-3)
    assert len(agreements) > 150 and "test_roialign_mode_max" not in agreements
    # onnx's converter drops the batch axis of opset 8's Scan.
    assert [name for name, agrees in agreements.items() if not agrees] == ["test_scan_sum"]


def pooled_region():
    return onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        region (float[1, 1, 2, 2] x) => (float[1, 1, 1, 1] y)
        <float[1, 4] box = {0, 0, 2, 2}, int64[1] image = {0}> {
            pooled = RoiAlign <mode = "max", sampling_ratio = 1> (x, box, image)
            y = Neg(pooled)
        }""")


def test_the_spec_decides_only_if_its_operator_explains_the_whole_difference():
    feeds = {"x": np.array([[[[1, 2], [3, 6]]]], np.float32)}
    # The one sample is the mean of the four pixels. ONNX Runtime takes a quarter of the largest.
    runtimes = np.full((1, 1, 1, 1), -1.5, np.float32)
    (right,) = outputs_by_the_spec(pooled_region(), feeds, [runtimes], ["float32"])
    assert (right.item(), right.dtype) == (-3, np.float32)
    with pytest.raises(NoReference, match="disagree"):
        outputs_by_the_spec(pooled_region(), feeds, [-runtimes], ["float32"])


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_compiler_that_follows_the_spec_is_not_blamed(project):
    decided, open_question = "RoiAlign-mode_max", "AveragePool-ceil_mode_1-counting_pads"
    models = [f"generated:{decided}", f"generated:{open_question}"]
    models.append("onnx-node:test_roialign_mode_max")
    builds = ["--build", "tvm@0.27.0.post1", "--build", "onnxruntime@installed"]
    results = {}
    for result in project.json("run", *models, *builds, program=INSTALLED)["results"]:
        results[result["build"].partition("@")[0], result["model"]] = result
    assert results["tvm", decided]["outcome"] == "pass"
    assert "expected outputs are the spec's" in results["tvm", decided]["message"]
    assert results["onnxruntime", decided]["outcome"] == "mismatch"
    assert results["tvm", "test_roialign_mode_max"]["outcome"] == "pass"
    assert results["tvm", open_question]["outcome"] == "pass"
    assert results["tvm", open_question]["message"] == (
        "Not compared: ONNX Runtime and onnx's evaluator disagree on this model."
    )
