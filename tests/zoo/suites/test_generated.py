"""What the generated suite holds, and what it finds on real releases."""

import hashlib
import json
from collections import defaultdict
from itertools import islice

import numpy as np
import onnx
import pytest

from tests.support.in_process import generate
from tests.support.project import SharedProject
from zoowatch.zoo.suites.generated import suites
from zoowatch.zoo.suites.generated.choices import label_of
from zoowatch.zoo.suites.generated.schemas import operator_templates
from zoowatch.zoo.suites.generated.versions import allowed_dtypes, schema_at, versions
from zoowatch.zoo.suites.generated.writing import covering_models, make, mixed_models
from zoowatch_probe.formats.onnx_files import all_graphs

pytestmark = pytest.mark.long

TEMPLATES = {each.name: each for each in [*operator_templates(), *suites.PATTERNS]}


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    """A project, and the suite as its commands get it."""
    parts = generate([f"generated.suites:{part}" for part in ("operators", "patterns")])
    project = SharedProject(tmp_path_factory.mktemp("generated"))
    project.models = {f.stem: onnx.load(f) for folder in parts for f in folder.glob("*.onnx")}
    project.settings = {}
    for folder in parts:
        project.settings |= json.loads((folder / "settings.json").read_text())
    return project


def nodes_of(model):
    return [node for graph in all_graphs(model) for node in graph.node]


@pytest.mark.probe
def test_every_model_is_valid_and_most_load_on_old_releases(zoo):
    for model in zoo.models.values():
        onnx.checker.check_model(model, full_check=True)
    old = [m for m in zoo.models.values() if m.ir_version <= 9 and m.opset_import[0].version <= 19]
    assert len(old) >= 0.85 * len(zoo.models) and len(old) >= 5000


@pytest.mark.probe
def test_every_operator_attribute_and_optional_input_of_the_schemas_is_reached(zoo):
    seen = defaultdict(set)
    for node in (node for model in zoo.models.values() for node in nodes_of(model)):
        seen[node.op_type] |= {each.name for each in node.attribute}
        seen[node.op_type] |= {index for index, name in enumerate(node.input) if name}
    missing = {}
    for name, schemas in versions().items():
        wanted = {*schemas[-1].attributes, *range(len(schemas[-1].inputs))}
        if name not in seen or wanted - seen[name]:
            missing[name] = wanted - seen[name]
    assert missing == {}


@pytest.mark.probe
def test_every_version_of_every_operator_is_reached(zoo):
    reached = set()
    for name, model in zoo.models.items():
        operator = name.partition("-")[0]
        if operator in versions() and "spelled_out" not in name:
            opsets = {opset.domain: opset.version for opset in model.opset_import}
            reached.add(schema_at(operator, opsets[versions()[operator][0].domain]))
    missing = []
    for name, schemas in versions().items():
        missing += [(name, schema.since_version) for schema in schemas if schema not in reached]
    assert missing == []


@pytest.mark.probe
def test_the_core_has_what_converters_branch_on_and_leaves_out_the_surroundings(zoo):
    core = {name for name, settings in zoo.settings.items() if "core" in settings["tags"]}
    assert {
        "Concat-axis_m1-folded",
        "ReduceMean-axes_None-opset18",
        "Slice-all_fed-range_reversed",
        "Expand-shape_of_sizes-symbolic",
        "Conv-dilations_2-spatial_axes_one",
        "Conv-dilations_2-strides_2",
        "Softmax-rank1",
        "Less-non_finite",
        "microsoft.FastGelu-no_bias",
        "size_arithmetic-by_Div-symbolic",
        "stored_constant-external_data-of_float16",
    } <= core
    others = {"Conv-qdq_uint8", "Add-int16", "Relu-large", "Add-opset6", "layer_norm-swapped"}
    assert others <= zoo.models.keys() - core
    assert 7000 < len(core) < 7500


def test_a_prefix_generates_only_its_template_with_files_and_settings_to_match(tmp_path):
    assert suites.operators(tmp_path, prefix="stored_constant-") == {}
    settings = suites.patterns(tmp_path, prefix="stored_constant-")
    assert {name.partition("-")[0] for name in settings} == {"stored_constant"}
    assert settings["stored_constant-reloaded"]["reload"]
    assert "reload" not in settings["stored_constant"]

    def weights(name, **options):
        return onnx.load(tmp_path / f"{name}.onnx", **options).graph.initializer[0]

    inside = weights("stored_constant").raw_data
    assert not weights("stored_constant-external_data", load_external_data=False).raw_data
    assert weights("stored_constant-external_data").raw_data == inside
    assert np.float32(weights("stored_constant-typed_fields").float_data).tobytes() == inside


def test_no_model_has_the_name_of_one_in_smoke():
    names = {each.name for each in covering_models([TEMPLATES["attention"]], 0)}
    assert "attention-default" in names and "attention" not in names


@pytest.mark.parametrize(("operator", "has_nan"), [("Add", True), ("Max", False)])
def test_nan_is_given_only_to_operators_that_need_not_order_it(operator, has_nan):
    first, _ = make(TEMPLATES[operator], 0, ["non_finite"]).content.inputs.values()
    assert (np.isnan(first).any(), np.isinf(first).any()) == (has_nan, True)


@pytest.mark.probe
def test_an_operator_gets_each_dtype_and_the_edge_sizes(zoo):
    dtypes = set(allowed_dtypes(versions()["Add"][-1], 0)) - {"float32"}
    assert {f"Add-{each}" for each in [*dtypes, "rank0", "empty", "ones"]} <= zoo.models.keys()


@pytest.mark.probe
def test_a_model_is_the_same_on_every_machine_and_its_name_says_how_it_was_made(zoo):
    name = "layer_norm-float16-in_If"
    made = make(TEMPLATES["layer_norm"], 0, ["in_If", "float16"]).content
    assert (made.name, made.model) == (name, zoo.models[name])
    content = made.model.SerializeToString() + b"".join(v.tobytes() for v in made.inputs.values())
    assert hashlib.sha256(content).hexdigest()[:16] == "9c6c87fec4a63f99"
    assert [label_of(each) for each in ([2, -1], [], 1e-5)] == ["2xm1", "empty", "1em05"]


def test_another_seed_gives_the_same_graphs_with_other_values():
    first, other = (list(covering_models([TEMPLATES["Gemm"]], seed)) for seed in (0, 7))
    assert [f"{each.name}-seed7" for each in first] == [each.name for each in other]
    assert first[0].model != other[0].model
    assert all(
        (a != b).any()
        for a, b in zip(first[0].inputs.values(), other[0].inputs.values(), strict=True)
    )


@pytest.mark.probe
def test_mixed_models_are_valid_and_mostly_new(zoo):
    made = list(islice(mixed_models(list(TEMPLATES.values()), 3, 600), 200))
    for each in made:
        if not each.files:  # The checker would look for them in the current folder.
            onnx.checker.check_model(each.model, full_check=True)
    assert sum(each.name.removesuffix("-seed3") not in zoo.models for each in made) > 100


def findings(zoo, old, new, *patterns, pipeline="default"):
    chosen = [f"generated:{each}" for each in patterns]
    zoo.zoowatch("run", *chosen, "--build", old, "--build", new, "--pipeline", pipeline)
    return zoo.json("diff", old, new, "--pipeline", pipeline, expect=1)["regressions"]


@pytest.mark.probe
@pytest.mark.index
def test_regressions_of_onnx_runtime_come_apart_and_name_their_passes(zoo):
    patterns = ["Clip-float16-no_m*", "pad_average_pool-own_pads*", "qdq_chain-pairs_?"]
    patterns += ["rms_norm-float16-twins", "rms_norm-chained-float16", "relu_clip-float64"]
    found = []
    for old, new in [("1.18.1", "1.19.0"), ("1.19.0", "1.23.0")]:
        groups = findings(zoo, f"onnxruntime@{old}", f"onnxruntime@{new}", *patterns)
        found += [(new, g["kind"], g["pass"], g["operators"], g["smallest"]) for g in groups]
    assert found == [
        ("1.19.0", "mismatch", None, ["Clip"], "Clip-float16-no_max"),
        ("1.19.0", "mismatch", "Pad_Fusion", [], "pad_average_pool-own_pads_even"),
        ("1.23.0", "error", "DoubleQDQPairsRemover", [], "qdq_chain-pairs_3"),
        ("1.23.0", "error", "SimplifiedLayerNormFusion", [], "rms_norm-chained-float16"),
    ]
    (rule,) = zoo.sql("FROM results WHERE model = 'relu_clip-float64' AND build LIKE '%1.23.0'")
    assert rule["pass"] == "Level1_RuleBasedTransformer"
    assert rule["message"].endswith("The error goes away without FuseReluClip.")


@pytest.mark.probe
@pytest.mark.index
def test_a_pass_that_tvm_compile_leaves_out_is_tried_and_coverage_shows_the_rest(zoo):
    old, new = "tvm@0.27.0.post1", "tvm@0.26.0"
    models = ["matmul_chain-between_identity", "layer_norm", "LSTM"]
    (group,) = findings(zoo, old, new, *models, pipeline="each-pass")
    assert (group["kind"], group["pass"]) == ("mismatch", "AdjustMatmulOrder")
    assert group["models"] == models[:1]
    chosen = [f"generated:{each}" for each in models[:2]]
    ran = zoo.json("run", *chosen, "--build", new, "--pipeline=target", "--pipeline=composite")
    assert [each["outcome"] for each in ran["results"]] == ["pass"] * 4

    seen = zoo.json("coverage", "--build", new)
    (frontend,) = (each for each in seen["frontends"] if each["frontend"] == "onnx")
    operators = {each["operator"]: each for each in frontend["operators"]}
    states = {name: operators[name]["status"] for name in ("MatMul", "LSTM", "Conv")}
    assert states == {"MatMul": "passing", "LSTM": "unsupported", "Conv": "never tried"}
    assert operators["LSTM"]["blocks"] == ["LSTM"]
    assert {"AdjustMatmulOrder", "FuseOps"} <= set(seen["passes"]["changed"])
    assert "CombineParallelMatmul" in seen["passes"]["never_changed"]
    assert "ToMixedPrecision" in seen["passes"]["never_ran"]
    (partitioning,) = seen["partitioning"]
    assert 0 < partitioning["share"] < 1 and partitioning["left_behind"]["mean"] == 2
    assert "Never tried" in zoo.zoowatch("coverage", "--build", new).stdout
    assert (
        "composite" in zoo.zoowatch("coverage", "--build", new, "--pipeline=compo", expect=2).stderr
    )

    in_the_suite = {node.op_type for model in zoo.models.values() for node in nodes_of(model)}
    converted = {name for name, each in operators.items() if each["status"] != "unsupported"}
    assert len(converted & in_the_suite) >= 0.95 * frontend["converts"]
