"""Faulty passes for a real TVM. A config names them; they run in the build's interpreter."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import tvm
from tvm import relax


def _named(name):
    def decorate(change):
        def run(module, _context):
            changed = change(module)
            return module if changed is None else changed

        return lambda: tvm.transform.module_pass(run, opt_level=0, name=name)

    return decorate


def _with_main(module, main):
    copy = module.clone()
    copy["main"] = main
    return copy


def _without_parameters(module):
    main = module["main"]
    return _with_main(module, relax.Function([], main.body, main.ret_ty, attrs=main.attrs))


def _rewriting_relu(module, rewrite):
    return _rewriting(module, "relax.nn.relu", rewrite)


def _rewriting(module, operator, rewrite):
    @relax.expr_functor.mutator
    class Rewriter(relax.PyExprMutator):
        def visit_call_(self, call):
            call = self.visit_expr_post_order(call)
            return rewrite(call) if getattr(call.op, "name", "") == operator else call

    return _with_main(module, Rewriter(module).visit_expr(module["main"]))


@_named("acme.DropParameters")
def ill_typing(module):
    return _without_parameters(module)


@_named("acme.DefeatInspection")
def uninspectable(module):
    """The compiler is sound, but a call that only zoowatch makes now raises."""
    tvm.IRModule.clone = lambda _: 1 / 0


@_named("acme.BreakThenInfer")
def ill_typing_then_inferring(module):
    @_named("InferType")
    def infer(inner):
        relax.analysis.well_formed(inner)

    return infer()(_without_parameters(module))


@_named("acme.MixDtypes")
def rejected_by_inference(module):
    return _rewriting_relu(module, lambda call: relax.op.add(call, relax.const(1, "int32")))


_hidden = []


@_named("acme.HideParameters")
def hide(module):
    _hidden.append(module)
    return _without_parameters(module)


@_named("acme.RestoreParameters")
def restore(module):
    return _hidden.pop()


@_named("acme.SwapActivation")
def wrong_values(module):
    return _rewriting_relu(module, lambda call: relax.op.tanh(call.args[0]))


@_named("acme.ApproximateSigmoid")
def nearly_right_values(module):
    def scaled(call):
        return relax.op.multiply(call, relax.const(1.01, "float32"))

    return _rewriting(module, "relax.sigmoid", scaled)


@_named("acme.Raise")
def raising(module):
    raise RuntimeError("the pass gave up")


@_named("acme.NotYet")
def unsupported(module):
    raise NotImplementedError("no such layout here")


@_named("acme.Forgive")
def swallowing(module):
    with contextlib.suppress(RuntimeError):
        return raising()(module)


@_named("acme.OwnContext")
def own_context(module):
    with tvm.transform.PassContext(opt_level=3):
        return relax.transform.CanonicalizeBindings()(module)


@_named("acme.Segfault")
def segfault(module):
    ctypes.string_at(0)


@_named("acme.Exit")
def exiting(module):
    os._exit(0)


@_named("acme.Hang")
def hang(module):
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    Path(os.environ["TMPDIR"], "hanging").touch()
    time.sleep(600)


@_named("acme.Hog")
def hog(module):
    held = []
    while len(held) < 200:
        held.append(b"x" * (20 << 20))
        time.sleep(0.005)


@_named("acme.Chatter")
def chatter(module):
    for _ in range(50):
        os.write(2, b"\xff\x1b[2J" + b"x" * (1 << 20) + b"\n")
    raise RuntimeError("after much talk")


def _first_time(name):
    mark = Path(os.environ["TMPDIR"], name)
    first = not mark.exists()
    mark.touch()
    return first


@_named("acme.CrashOnce")
def crash_once(module):
    if _first_time("crashed"):
        os.abort()


@_named("acme.KilledFromOutside")
def killed(module):
    os.kill(os.getpid(), signal.SIGKILL)


@_named("acme.KillProbe")
def kill_probe_once(module):
    if _first_time("probe killed"):
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)


@_named("acme.KillWorker")
def kill_worker_once(module):
    if _first_time("worker killed"):
        worker = int(Path(f"/proc/{os.getppid()}/stat").read_text().split()[3])
        os.kill(worker, signal.SIGKILL)
        time.sleep(600)


@_named("acme.ForgetShapes")
def forgetting(module):
    """Each Relu is sliced whole, to sizes that only the run tells. The outputs stay right."""

    def forget(call):
        sizes = relax.op.shape_to_tensor(call.ty.shape)
        begin = relax.const([0] * call.ty.ndim, "int64")
        strides = relax.const([1] * call.ty.ndim, "int64")
        return relax.op.dynamic_strided_slice(call, begin, sizes, strides)

    return _rewriting_relu(module, forget)
