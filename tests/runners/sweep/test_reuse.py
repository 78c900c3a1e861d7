"""A stored result is not reused once something outside the model's own file may have changed it."""

import pytest

from tests.support import models

pytestmark = pytest.mark.probe

ADAPTER = """
    from pathlib import Path
    import numpy as np
    from zoowatch_probe.adapter import Adapter, BoardLost, Program, Reach
    from zoowatch_probe.factories import load_file
    from zoowatch_probe.facts import Stage

    STATE = Path({state!r})

    class Toy(Adapter):
        module = "numpy"
        formats = ("onnx", "builder")
        targets = ("cpu", "npu")

        def reach(self):
            if self.target == "npu" and STATE.read_text() == "before":
                return Reach(Stage.CODEGEN, "this machine has no NPU", lacks_device=True)
            return Reach(Stage.COMPARE)
        def use_board(self, board):
            if STATE.read_text() == "unplugged":
                raise BoardLost("It does not answer.")
        def inputs_of(self, module): return []
        def load(self, model):
            return model.function and getattr(load_file(model.path), model.function)()
        def compile(self, module, runnable): return module
        def bind(self, compiled, inputs, names):
            error = int(self.target != "cpu" and STATE.read_text() == "after")
            call = lambda: [np.abs(each) + error for each in inputs]
            return Program(call, measure=lambda *_: [1.0])
"""
OWN_CODE = """
    from pathlib import Path
    STATE = (Path(__file__).parent / ("state" + ".txt")).read_text()
    def score(outputs, expected): return float(STATE == "before")
    def make(): assert STATE == "before"
"""
KERAS = """
    from pathlib import Path
    import keras

    def make():
        scale = float(Path(__file__).with_name("scale" + ".txt").read_text())
        return keras.Sequential([keras.Input((4,)), keras.layers.Rescaling(scale)])
"""
CONFIG = """
    compilers.toy.runner = "adapter/toy.py:Toy"
    models.built = { builder = "own.py:make", run = false }
    models.scored = { path = "abs.onnx", metric = "own.py:score", threshold = 1 }
    targets.pi = { target = "arm", cross_compiler = "cc", server = "127.0.0.1:1" }
"""


@pytest.fixture
def state(project):
    file = project.write("state.txt", "before")
    project.write("adapter/toy.py", ADAPTER.format(state=str(file)))
    project.write("own.py", OWN_CODE)
    project.write("zoowatch.toml", CONFIG)
    models.save(project.folder / "abs.onnx", lambda g: [g.op("Abs", g.input("x", [2, 8]))])
    return file


@pytest.mark.parametrize(
    ("arguments", "after"),
    [
        (["built"], ("error", False)),
        (["scored"], ("mismatch", False)),
        (["abs.onnx", "--target", "pi"], ("mismatch", False)),
        (["abs.onnx", "--target", "npu"], ("mismatch", False)),
        (["abs.onnx"], ("pass", True)),
    ],
    ids=["builder", "metric", "board", "absent device", "none of those"],
)
def test_a_change_around_the_model_shows_in_the_next_run(project, state, arguments, after):
    def run():
        (result,) = project.run(*arguments, "--build", "toy@installed").values()
        return result["outcome"], result["cached"]

    assert run() == ("pass", False)
    state.write_text("after")
    assert run() == after


def test_an_earlier_pass_does_not_stand_in_for_a_lost_board(project, state):
    arguments = ["abs.onnx", "--target", "pi", "--build", "toy@installed"]
    assert project.run(*arguments)["abs"]["outcome"] == "pass"
    state.write_text("unplugged")
    result = project.run(*arguments, expect=3)["abs"]
    assert result["outcome"] == "untested" and "It does not answer." in result["message"]


def test_a_builder_that_reads_other_weights_has_its_own_reference_and_conversion(project):
    for name, scale in [("small", "1"), ("large", "1000")]:
        project.write(f"{name}/nets.py", KERAS)
        project.write(f"{name}/scale.txt", scale)
    config = 'models.small.builder = "small/nets.py:make"\n'
    project.write("zoowatch.toml", config + config.replace("small", "large"))
    results = project.run("--build", "tvm@installed")
    assert [result["outcome"] for result in results.values()] == ["pass", "pass"]
    query = """
        SELECT outputs[1].sample[1] AS first FROM results JOIN raw.attempts ON attempt = number
        ORDER BY model
    """
    large, small = project.sql(query)
    assert large["first"] == pytest.approx(1000 * small["first"])
    assert all(result["cached"] for result in project.run("--build", "tvm@installed").values())
