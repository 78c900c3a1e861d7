"""Plants faults after every pass of a real compile, to see that no shortcut of ours hides one."""

import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from zoowatch_probe.adapters.tvm.moved_names import PRIM_FUNC, tir
from zoowatch_probe.adapters.tvm.relax.checks import RelaxInspector
from zoowatch_probe.formats.onnx_files import load_onnx


def modules_after_each_pass(path, target="llvm"):
    seen = []

    @tvm.instrument.pass_instrument
    class Keep:
        def run_after_pass(self, module, _info):
            seen.append(module.clone())

    with tvm.transform.PassContext(instruments=[Keep()]):
        tvm.compile(from_onnx(load_onnx(path)), target)
    return seen


def _broken(function):
    """Each uses a variable that nothing binds."""
    if isinstance(function, PRIM_FUNC):
        return "tir", function.with_body(tir.Evaluate(tir.Var("unbound", "int32")))
    return "relax", relax.Function([], function.body, function.ret_ty, attrs=function.attrs)


def plant_faults(path):
    """For each fault, whether it was caught. They go in copies of a module, and in the module."""
    inspector, caught = RelaxInspector(), []
    for turn, healthy in enumerate(modules_after_each_pass(path)):
        for kind in (relax.Function, PRIM_FUNC):
            names = [name for name, each in healthy.functions.items() if isinstance(each, kind)]
            for in_place in (False, True) if names else ():
                module, name = healthy.clone(), names[turn % len(names)]
                assert not any(inspector.inspect(module).checks.values())
                module = module if in_place else module.clone()
                checker, module[name] = _broken(module[name])
                caught.append(bool(inspector.inspect(module).checks[checker]))
    return caught
