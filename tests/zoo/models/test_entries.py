"""Files of IR that hold several functions."""

import numpy as np
import pytest

from zoowatch.zoo.config import load_config
from zoowatch.zoo.models.selection import select_models

MLIR = """
// func.func @commented_out() {
module attributes {note = "func.func @quoted() {"} {
  stream.executable private @kernels {
    builtin.module {
      func.func @kernel() { return }
    }
  }
  func.func private @hidden() { return }
  func.func @helper(%x: i32) { return }
  func.func @i8.i32 () { return }
  util.func public @"with space"() { util.return }
  func.func @caller() {
    func.call @helper(%one) : (i32) -> ()
    func.call @i8.i32() : () -> ()
  }
  "func.func"() <{function_type = () -> (), sym_name = "generic"}> ({}) : () -> ()
}
"""
TVMSCRIPT = """
@I.ir_module
class Module:
    @T.prim_func
    def callee(A: T.Buffer((4,))): ...
    @T.prim_func(private=True)
    def hidden(A: T.Buffer((4,))): ...
    @T.prim_func
    def add(A: T.Buffer((4,))): ...
    @R.function
    def main(x: R.Tensor((4,))):
        return R.add(x, R.call_tir(cls.callee, x))
"""


@pytest.fixture
def select(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def run(*arguments, config=""):
        loaded = load_config(project.write("zoowatch.toml", config))
        selection = select_models(arguments, loaded, None)
        assert not selection.mistakes
        return {model.name: model for model in selection.models}

    return run


def functions(*names):
    return "".join(f"func.func @{name}() {{ return }}\n" for name in names)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_each_entry_is_a_model_of_its_own(select, project, encoding, newline):
    (project.folder / "ops.mlir").write_text(MLIR, encoding, newline=newline)
    (project.folder / "net.tir").write_text(TVMSCRIPT, encoding, newline=newline)
    models = select("ops.mlir", "net.tir")
    assert {name: model.settings.signature for name, model in models.items()} == {
        "ops@i8.i32": "i8.i32",
        "ops@with space": "with space",
        "ops@caller": "caller",
        "ops@generic": "generic",
        "net@add": "add",
        "net": "main",
    }
    assert len({model.id for model in models.values()}) == len(models)


def test_every_module_of_a_script_has_its_entries(select, project):
    project.write("two.relax", TVMSCRIPT + TVMSCRIPT.replace("Module", "After"))
    assert list(select("two.relax")) == [
        "two@Module.add",
        "two@Module.main",
        "two@After.add",
        "two@After.main",
    ]


def test_functions_are_named_and_chosen_with_their_file(select, project):
    project.write("ops/a/add.mlir", functions("f", "g"))
    project.write("ops/b/add.mlir", functions("f", "h"))
    project.write("ops/b/lone.mlir", functions("f"))
    assert list(select("ops")) == ["a/add@f", "a/add@g", "b/add@f", "b/add@h", "lone"]
    assert list(select("ops:b/add")) == ["b/add@f", "b/add@h"]
    assert list(select("ops:*@g")) == ["a/add@g"]
    assert list(select("ops/b/add.mlir:add@h")) == ["add@h"]


def test_a_files_settings_apply_to_each_function_but_its_tensors_only_to_main(select, project):
    project.write("net.mlir", functions("main", "f", "g"))
    np.save(project.folder / "y.npy", np.zeros(1))
    tuning = 'models.net = {atol = 1, outputs = ["y.npy"]}\nmodels."net@g".atol = 2'
    models = select("net.mlir", config=tuning)
    assert {name: (m.settings.atol, len(m.settings.outputs)) for name, m in models.items()} == {
        "net": (1, 1),
        "net@f": (1, 0),
        "net@g": (2, 0),
    }
    declared = select("mine", config='models.mine = {path = "net.mlir", signature = "f"}')
    assert {name: model.settings.signature for name, model in declared.items()} == {"mine": "f"}
