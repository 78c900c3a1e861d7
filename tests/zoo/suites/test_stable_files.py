"""A suite that is made again has the same bytes, or its models would lose their results."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto, helper

from zoowatch.zoo.suites import onnx_node

pytestmark = pytest.mark.long

GENERATE = """
import gc, importlib, pathlib, sys
from zoowatch_probe.formats.frameworks import import_tensorflow

gc.disable()  # As in a probe.
import_tensorflow()
for name in ["saved_models", "dense.malformed", "dense.conformance", "frontends"]:
    folder = pathlib.Path(sys.argv[1], name)
    folder.mkdir(parents=True)
    importlib.import_module(f"zoowatch.zoo.suites.{name}").generate(folder)
"""


def contents(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def test_two_processes_write_the_same_tensorflow_and_keras_files(tmp_path):
    for name in ("first", "second"):
        subprocess.run([sys.executable, "-c", GENERATE, tmp_path / name], check=True)
    first = contents(tmp_path / "first")
    second = contents(tmp_path / "second")
    assert first.keys() == second.keys()
    assert {"frontends/twin_dense.keras", "saved_models/tf_loop/saved_model.pb"} <= first.keys()
    assert [name for name in first if first[name] != second[name]] == []


@pytest.mark.parametrize(
    ("name", "is_stable"),
    [
        ("test_groupedmatmul_transB_empty_2_0", True),
        ("test_groupedmatmul_transB_empty_2_0_expanded", True),
        ("test_any_other", False),
    ],
)
def test_only_an_input_that_onnx_leaves_uninitialized_is_overwritten(
    name, is_stable, tmp_path, monkeypatch
):
    declared = helper.make_tensor_value_info("input", TensorProto.FLOAT, (2, 3))
    model = helper.make_model(helper.make_graph([], name, [declared], []))
    for value in (1, 2):
        data = [np.full((2, 3), value, np.float32)], []
        cases = [SimpleNamespace(name=name, model=model, data_sets=[data], rtol=0, atol=0)]
        monkeypatch.setattr(onnx_node, "collect_testcases", lambda _, cases=cases: cases)
        onnx_node.generate(tmp_path / str(value))
    assert (contents(tmp_path / "1") == contents(tmp_path / "2")) == is_stable
