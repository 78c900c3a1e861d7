"""The checks skip what has not changed. They must skip nothing else."""

import os
import re
import signal

import pytest
from tvm import IRModule, relax, s_tir, te, tirx
from tvm.relax.frontend.onnx import from_onnx

from tests.support import models
from tests.support.planting import modules_after_each_pass, plant_faults
from zoowatch.zoo.suites.graph import Graph
from zoowatch_probe.adapter import Missing
from zoowatch_probe.adapters.tvm.relax.checks import RelaxInspector, sample_module
from zoowatch_probe.adapters.tvm.trusted_checkers import as_checker
from zoowatch_probe.adapters.tvm.unchanged_functions import is_unchanged


def test_no_fault_is_missed_after_any_pass(tmp_path):
    caught = plant_faults(models.save(tmp_path / "net.onnx"))
    assert len(caught) > 100 and all(caught)


def test_the_habits_of_gpu_schedules_are_no_faults_and_hide_none(tmp_path):
    def mean(g):
        return [g.op("ReduceMean", g.input("x", ["rows", 8, 512]), axes=[2], keepdims=0)]

    habits = set()
    for module in modules_after_each_pass(models.save(tmp_path / "net.onnx", mean), "metal"):
        assert not any(RelaxInspector().inspect(module).checks.values())
        if habit := as_checker(s_tir.analysis.verify_well_formed)(module):
            habits.add(re.search(r"cross_thread|\.node\b|\.shape\b", habit)[0])
            name = "mean_kernel" if "mean_kernel" in module else "mean"
            stray = tirx.Evaluate(tirx.Var("stray", "int32"))
            module[name] = module[name].with_body(tirx.SeqStmt([module[name].body, stray]))
            assert "undefined variable stray" in RelaxInspector().inspect(module).checks["tir"]
    assert habits == {"cross_thread", ".node", ".shape"}


def test_a_variable_that_two_functions_share_is_caught_though_each_is_sound_and_looks_the_same():
    def made():
        x = te.placeholder((4,))
        return te.create_prim_func([x, te.compute((4,), lambda i: x[i] + 1)])

    def diagnostic(**functions):
        return inspector.inspect(IRModule(functions)).checks["tir"]

    inspector, one = RelaxInspector(), made().without_attr("global_symbol")
    assert diagnostic(a=one) == diagnostic(a=one, b=made().without_attr("global_symbol")) == ""
    assert diagnostic(a=one, b=one)


def test_a_function_in_new_wrappers_is_unchanged_but_not_with_a_variable_that_only_looks_alike():
    main = sample_module()["main"]
    (block,), (x,) = main.body.blocks, main.params

    def made(parameter, bindings):
        body = relax.SeqExpr([relax.DataflowBlock(bindings)], main.body.body)
        function = relax.Function([parameter], body, main.ret_ty, attrs=main.attrs)
        return relax.BlockBuilder().normalize(function)

    bindings = list(block.bindings)
    assert is_unchanged(main, made(x, bindings))
    assert not is_unchanged(main, made(relax.Var("x", x.ty), bindings))
    assert not is_unchanged(main, made(x, bindings[1:]))
    assert not is_unchanged(main, main.with_attr("marked", True))


def test_a_fingerprint_sees_each_weight_and_where_it_is_used():
    def fingerprint(first, second, inspector):
        g = Graph("net")
        x = g.op("Sub", g.op("Mul", g.input("x", [2]), g.constant(first)), g.constant(second))
        return inspector.inspect(from_onnx(g.model([x]))).fingerprint

    pairs = [([1, 2], [3, 4]), ([1, 2], [3, 5]), ([3, 4], [1, 2])]
    one = RelaxInspector()
    marks = [fingerprint(*pair, one) for pair in pairs]
    assert len(set(marks)) == 3
    assert marks == [fingerprint(*pair, RelaxInspector()) for pair in pairs]


def test_relays_inference_is_not_blamed_for_being_killed(monkeypatch):
    monkeypatch.setattr("tvm.relay", None, raising=False)
    from zoowatch_probe.adapters.tvm.relay.checks import check_a_copy

    def ended_by(number):
        return check_a_copy(None, mute=lambda: os.kill(os.getpid(), number))

    assert "died" in ended_by(signal.SIGUSR2)
    with pytest.raises(Missing, match="killed from outside"):
        ended_by(signal.SIGKILL)
