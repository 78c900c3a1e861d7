"""The adapter for TVM builds that have Relax."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Any

import numpy as np
import tvm
from tvm import relax

from ...adapter import Adapter, ModelFile, Program, Reach
from ...cases import Value
from ...factories import find_factory
from ...trace import Trace
from . import errors, frontends, runtime
from .checks import SAMPLE_SHAPE, Inspector, sample_module, trusted_checkers
from .composite import composite_passes, count_composites
from .instrument import watch_passes


class RelaxAdapter(Adapter):
    module = "tvm"

    def __init__(self, trace: Trace, target: str) -> None:
        super().__init__(trace, target)
        self._inspector = Inspector()
        self._stop_watching = watch_passes(trace, self._inspector.inspect)
        self._context: dict[str, Any] = {}

    @classmethod
    def describe(cls) -> dict[str, Any]:
        checkers = sorted(trusted_checkers())
        return {"version": tvm.__version__, "file": tvm.__file__, "checkers": checkers}

    @classmethod
    def preload(cls) -> None:
        trusted_checkers()
        errors.keep_error_types()
        for model_format in frontends.PACKAGES:
            # A job that needs a broken frontend meets the error again, and reports it.
            with contextlib.suppress(Exception):
                frontends.find_frontend(model_format)

    def reach(self) -> Reach:
        return runtime.reach_of(self.target)

    def sample(self) -> tuple[Any, list[Value], list[Value]]:
        x = np.random.RandomState(0).uniform(-1, 1, SAMPLE_SHAPE).astype(np.float32)
        powers = np.exp(np.einsum("ij,jk", x, x) + x)
        return sample_module(), [x], [powers / powers.sum(axis=-1, keepdims=True)]

    def load(self, model: ModelFile) -> Any:
        frontend = frontends.find_frontend(model.format)
        content = frontends.read_model(model)
        began = self.trace.clock()
        module = frontend(content, shape_dict=model.shapes or None)
        self.trace.imported(frontend.__name__, began, lambda: self._inspector.inspect(module))
        return module

    def transform(self, module: Any, pipeline: dict[str, Any]) -> Any:
        if pipeline["opt_level"] is not None:
            self._context = {"opt_level": pipeline["opt_level"]}
        if pipeline["steps"] is not None:
            passes = [_make_pass(step) for step in pipeline["steps"]]
        else:
            passes = composite_passes() if pipeline["name"] == "composite" else []
        most: Counter[str] = Counter()
        with tvm.transform.PassContext(**self._context), self._target_scope():
            for each in passes:
                module = each(module)
                # After each pass, as a later one may lower the composites away.
                with self.trace.untimed(), contextlib.suppress(Exception):
                    most |= count_composites(module)
        if passes:
            self.trace.emit("facts", composites=most)
        return module

    def compile(self, module: Any, runnable: bool) -> Any:
        target = runtime.parse_target(self.target)
        with tvm.transform.PassContext(**self._context):
            executable = (getattr(tvm, "compile", None) or relax.build)(module, target)
        if not runnable:
            return None
        # LLVM generates the machine code only now.
        device = runtime.device_for(target)
        return relax.VirtualMachine(executable, device), device

    def bind(self, compiled: Any, inputs: list[Value]) -> Program:
        machine, device = compiled
        main = machine["main"]
        tensors = [runtime.to_runtime(value, device) for value in inputs]

        def call() -> Any:
            output = main(*tensors)
            device.sync()
            return output

        return Program(call, lambda output: [runtime.from_runtime(output)])

    def classify(self, error: BaseException) -> str:
        return errors.classify(error)

    def close(self) -> None:
        self._stop_watching()

    def _target_scope(self) -> Any:
        """Passes such as DispatchSortScan read the current target."""
        if self.reach().stage == "transform":
            return contextlib.nullcontext()
        return runtime.parse_target(self.target)


def _make_pass(step: dict[str, Any]) -> Any:
    made = find_factory(step, tvm)()
    if isinstance(made, tvm.transform.Pass):
        return made
    if not callable(made):
        raise TypeError(f"{step['function']}() returned {type(made).__name__}, not a pass.")
    return tvm.transform.module_pass(lambda module, _: made(module), 0, step["function"])
