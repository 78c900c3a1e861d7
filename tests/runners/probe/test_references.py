"""The real references, through the real probe."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from tests.support import models
from zoowatch.runners.sweep.references import case_file, reference_call
from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.models.model import Source, identify
from zoowatch.zoo.suites import float_networks, qdq_networks
from zoowatch_probe.formats.cases import read_facts, read_sets
from zoowatch_probe.outputs.rounding import stored_roundings

pytestmark = pytest.mark.probe


def prepare(tmp_path, build, **settings):
    path = models.save(tmp_path / "net.onnx", build)
    model = identify(Source("net", path, settings=ModelSettings(**settings)))
    call = reference_call([model], is_remote=False)
    call.function(*call.arguments)
    sets = read_sets(case_file(model))
    return read_facts(case_file(model)), sets[0] if sets else None


def test_token_ids_are_in_range_masks_are_set_and_a_seed_decides(tmp_path):
    ids, mask = prepare(tmp_path, float_networks.embedding)[1]["inputs"]
    assert ids.min() >= 0 and 1 < ids.max() < 50 and mask.all()
    assert (prepare(tmp_path, float_networks.embedding)[1]["inputs"][0] == ids).all()
    assert (prepare(tmp_path, float_networks.embedding, seed=1)[1]["inputs"][0] != ids).any()


@pytest.mark.parametrize(
    ("settings", "shape", "told"),
    [
        ({}, (1, 16, 8), True),
        ({"dims": {"length": 3}}, (1, 3, 8), True),
        ({"shapes": {"tokens": [4, 2, 8]}}, (4, 2, 8), True),
        ({"dynamic": True}, (1, 16, 8), False),
    ],
)
def test_dynamic_dimensions(tmp_path, settings, shape, told):
    facts, data = prepare(tmp_path, float_networks.dynamic_sequence, **settings)
    assert data["inputs"][0].shape == shape
    assert facts["shapes"] == ({"tokens": list(shape)} if told else {})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"shapes": {"token": [1, 2, 8]}}, "Its inputs: tokens"),
        ({"dims": {"lenght": 2}}, "batch, length"),
        ({"shapes": {"tokens": [1, 2, 9]}}, "needs [batch, length, 8]"),
    ],
)
def test_settings_that_do_not_fit_are_not_the_models_fault(tmp_path, settings, cause):
    facts, _ = prepare(tmp_path, float_networks.dynamic_sequence, **settings)
    assert cause in facts["unfed"] and facts["invalid"] is None


def test_input_files_and_ranges(tmp_path):
    x = np.arange(32, dtype=np.float32).reshape(2, 16)
    np.save(tmp_path / "x.npy", x)
    _, data = prepare(tmp_path, models.two_layers, inputs={"x": tmp_path / "x.npy"})
    assert (data["inputs"][0] == x).all()
    (drawn,) = prepare(tmp_path, models.two_layers, ranges={"x": (5, 6)})[1]["inputs"]
    assert ((drawn >= 5) & (drawn <= 6)).all()


def test_inputs_that_give_nan_are_replaced_by_positive_ones(tmp_path):
    _, data = prepare(tmp_path, lambda g: [g.op("Log", g.input("x", [16]))])
    assert np.isfinite(data["outputs"][0]).all()


def test_a_wrong_guess_of_ours_does_not_make_a_model_invalid(tmp_path):
    def needs_37(g):
        return [g.dense(g.input("x", [1, "width"]), 37, 4)]

    facts, _ = prepare(tmp_path, needs_37)
    assert facts["invalid"] is None and "Set `shapes`" in facts["unfed"]
    assert prepare(tmp_path, needs_37, dims={"width": 37})[0]["unfed"] is None


def test_a_conflict_that_no_batch_size_mends_is_invalid(tmp_path):
    facts, _ = prepare(tmp_path, lambda g: [g.conv(g.input("x", ["batch", 5, 4, 4]), 3, 3)])
    assert "net_conv0" in facts["invalid"]


def test_what_the_checker_rejects_is_invalid(tmp_path):
    def mixed(g):
        return [g.op("Add", g.input("x", [2]), g.input("y", [2], "int64"))]

    assert "net_add0" in prepare(tmp_path, mixed)[0]["invalid"]


def test_what_the_reference_lacks_is_not_invalid(tmp_path):
    facts, data = prepare(
        tmp_path, lambda g: [g.op("GlobalLpPool", g.input("x", [1, 2, 3, 3], "float64"))]
    )
    assert facts["invalid"] is None and "cannot run" in facts["uncompared"]
    assert "outputs" not in data


def test_random_models_are_known_as_such(tmp_path):
    def dropout(ratio):
        return lambda g: [
            g.op("Dropout", g.input("x", [9]), g.constant(ratio), g.constant(True, "bool"))
        ]

    assert prepare(tmp_path, dropout(0.5))[0]["random"]
    assert not prepare(tmp_path, dropout(0.0))[0]["random"]


def integer_product(operator, activation):
    def build(g):
        shapes = ([1, 32, 4, 4], (8, 32, 1, 1)) if "Conv" in operator else ([8, 32], (32, 8))
        x = g.input("x", shapes[0], activation)
        weights = g.constant(g.random.randint(-127, 128, shapes[1]), "int8")
        if "QLinear" not in operator:
            return [g.op(operator, x, weights)]
        one, zero = g.constant(1), g.constant(0, activation)
        return [
            g.op(
                operator, x, one, zero, weights, one, g.constant(0, "int8"), g.constant(1024), zero
            )
        ]

    return build


@pytest.mark.parametrize(
    "build",
    [
        qdq_networks.quantized_dynamically,
        integer_product("MatMulInteger", "uint8"),
        integer_product("MatMulInteger", "int8"),
        integer_product("ConvInteger", "uint8"),
        integer_product("QLinearMatMul", "uint8"),
        integer_product("QLinearConv", "uint8"),
        integer_product("QLinearConv", "int8"),
    ],
)
def test_integer_products_do_not_saturate(tmp_path, build):
    _, data = prepare(tmp_path, build)
    model = onnx.load(tmp_path / "net.onnx")
    (exact,) = ReferenceEvaluator(model).run(None, {model.graph.input[0].name: data["inputs"][0]})
    np.testing.assert_allclose(data["outputs"][0], exact, atol=1e-5)


def test_a_quantized_output_may_be_a_few_steps_off_and_a_float_one_may_not(tmp_path):
    (quantized,) = stored_roundings(prepare(tmp_path, qdq_networks.qdq_conv_chain)[1])
    assert 2 <= round(np.median(quantized.allowed) / qdq_networks.SCALE) <= 6
    (plain,) = stored_roundings(prepare(tmp_path, models.two_layers)[1])
    assert plain.allowed.max() < 1e-3
