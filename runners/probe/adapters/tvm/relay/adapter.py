"""The adapter for Relay."""

from __future__ import annotations

import importlib
import inspect
import re
from collections import Counter
from typing import Any

from tvm import relay

from zoowatch_probe.adapter import Failure, ModelFile, Program, Skip
from zoowatch_probe.adapters.tvm import runtime
from zoowatch_probe.adapters.tvm.board import Built
from zoowatch_probe.adapters.tvm.common import TvmAdapter
from zoowatch_probe.adapters.tvm.names import IRModule, find
from zoowatch_probe.adapters.tvm.relay import diagnostics, executors
from zoowatch_probe.adapters.tvm.relay.checks import RelayInspector, relay_checker, sample_module
from zoowatch_probe.adapters.tvm.relay.composite import (
    OUR_TARGET,
    attribute,
    composite_passes,
    without_partitions,
)
from zoowatch_probe.adapters.tvm.soundness import Checker, tir_checker
from zoowatch_probe.formats.cases import Value, dtype_named, has_dynamic_inputs, read_facts
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.protocol import Facts
from zoowatch_probe.trace import Trace


class RelayAdapter(TvmAdapter):
    ir = "relay"
    opt_level = 3  # What Relay's users build with.

    def __init__(self, trace: Trace, target: str) -> None:
        super().__init__(trace, target, RelayInspector(self._mute).inspect)
        self._partitioned_by_us = False

    @classmethod
    def checkers(cls) -> dict[str, Checker | None]:
        diagnostics.capture()
        return {"relay": relay_checker(), "tir": tir_checker()}

    def inputs_of(self, module: Any) -> list[Input]:
        inputs = []
        for parameter in module["main"].params:
            kind = parameter.type_annotation
            if not isinstance(kind, relay.TensorType):
                raise Skip(f"We cannot make up the input {parameter.name_hint}: it is no tensor.")
            shape = [getattr(dim, "value", "") for dim in kind.shape]
            inputs.append(Input(str(parameter.name_hint), dtype_named(str(kind.dtype)), shape))
        return inputs

    def compile(self, module: Any, runnable: bool) -> Any:
        target = runtime.parse_target(self.target)
        device = runtime.device_for(target) if runnable and not self._board else None
        if self._partitioned_by_us:
            with self.trace.untimed():
                module = without_partitions(module)
        with self._context():
            module = relay.transform.InferType()(module)
            binder, self._code, built = executors.build(module, target, device)
        made = self._board.link(built()) if self._board and runnable else binder
        return made, [str(parameter.name_hint) for parameter in module["main"].params], device

    def _build_for_board(self, module: Any) -> Built:
        with self._context():
            module = relay.transform.InferType()(module)
            return executors.build(module, runtime.parse_target(self.target), None)[2]()

    def generated_code(self) -> bytes | None:
        return runtime.machine_code(*self._code())

    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        binder, parameters, device = compiled
        # Frontends order main's parameters by first use, drop the unused, and may rename them.
        by_name = dict(zip(map(_plain, names), inputs))
        by_name.update(zip(names, inputs))
        keys = [name if name in by_name else _plain(name) for name in parameters]
        if all(key in by_name for key in keys):
            inputs = [by_name[key] for key in keys]
        elif len(parameters) != 1 or len(inputs) != 1:
            raise Skip(f"We cannot tell which inputs are the module's {', '.join(parameters)}.")
        if self._board:
            return self._board.bind(binder, inputs)
        return runtime.program(
            binder([runtime.to_runtime(value, device) for value in inputs]), device
        )

    def explain(self, error: BaseException) -> Failure:
        failure, printed = super().explain(error), diagnostics.take()
        if printed and re.search(r"[Dd]iagnostic", f"{type(error).__name__} {error}"):
            return Failure("error" if "Parse" in str(error) else "ill-typed", "\n".join(printed))
        if failure.outcome == "error" and "InferType" in self.trace.open_passes()[-1:]:
            return failure._replace(outcome="ill-typed")
        return failure

    def _mute(self) -> None:
        self._watcher.active = False

    def _sample_module(self) -> Any:
        return sample_module()

    def _convert(self, model: ModelFile, frontend: Any, content: Any) -> Any:
        # All but the ONNX frontend are told every size, also where the config keeps some open.
        tells_all = model.format != "onnx"
        if model.shapes or (
            tells_all and model.case and has_dynamic_inputs(read_facts(model.case))
        ):
            self.trace.send(Facts(frozen=True))
        if model.format == "torchscript":
            if not model.inputs:
                raise Skip("TorchScript does not tell its inputs' shapes. Set `shapes` for it.")
            return self._as_module(
                frontend(content, [(i.name, (i.shape, i.dtype)) for i in model.inputs])
            )
        # Early frontends have to be told what the file says about its inputs.
        if model.format == "tflite":
            shapes, dtypes = _tflite_inputs(content)
            type(content).Model = type(content)  # Where the earliest looks for that class.
            return self._as_module(frontend(content, {**shapes, **model.shapes}, dtypes))
        frozen = (
            {"freeze_params": True}
            if "freeze_params" in inspect.signature(frontend).parameters
            else {}
        )
        return self._as_module(
            frontend(content, {**_onnx_shapes(content), **model.shapes}, **frozen)
        )

    def _parse(self, text: str) -> Any:
        return find("relay.parse", "parser.parse", "relay.fromtext")(text)

    def _as_module(self, made: Any) -> Any:
        module, constants = made if isinstance(made, tuple) else (made, None)
        if isinstance(module, relay.Expr):
            module = IRModule.from_expr(module)
        if not isinstance(module, IRModule):
            raise TypeError(
                f"the model is a {type(module).__name__}, not an IRModule or a function"
            )
        if constants:
            module["main"] = relay.build_module.bind_params_by_name(module["main"], constants)
        return module

    def _composite_passes(self, patterns: str | None) -> list[Any]:
        self._partitioned_by_us = True
        if not hasattr(relay.transform, "MergeCompilerRegions"):
            raise Skip("This build cannot partition a graph.")
        if not patterns and not find("relay.dataflow_pattern"):
            raise Skip("This build has no pattern language.")
        return composite_passes(patterns)

    def _count_composites(self, module: Any) -> Counter[str]:
        counts: Counter[str] = Counter()

        def visit(expr: Any) -> None:
            name = attribute(expr.op, "Composite") if isinstance(expr, relay.Call) else None
            if name:
                counts[name.replace(f"{OUR_TARGET}.", "")] += 1

        for _, function in module.functions.items():
            if isinstance(function, relay.Function):
                relay.analysis.post_order_visit(function, visit)
        return counts

    def _count_operators(self, module: Any) -> tuple[Counter[str], Counter[str]]:
        def calls_in(body: Any) -> list[Any]:
            found: list[Any] = []
            relay.analysis.post_order_visit(body, found.append)
            return [each for each in found if isinstance(each, relay.Call)]

        def operators(calls: list[Any]) -> Counter[str]:
            return Counter(str(c.op.name) for c in calls if type(c.op).__name__ == "Op")

        own = (f for _, f in module.functions.items() if isinstance(f, relay.Function))
        calls = [call for function in own for call in calls_in(function)]
        composites = [call.op for call in calls if attribute(call.op, "Composite")]
        inside = operators([call for each in composites for call in calls_in(each)])
        return inside, operators(calls) - inside


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _onnx_shapes(model: Any) -> dict[str, list[int]]:
    constants = {tensor.name for tensor in model.graph.initializer}
    fed = {
        each.name: each.type.tensor_type for each in model.graph.input if each.name not in constants
    }
    return {
        name: [dim.dim_value for dim in kind.shape.dim]
        for name, kind in fed.items()
        if kind.HasField("shape") and all(dim.HasField("dim_value") for dim in kind.shape.dim)
    }


def _tflite_inputs(model: Any) -> tuple[dict[str, list[int]], dict[str, str]]:
    types = {
        code: name.lower()
        for name, code in vars(importlib.import_module("tflite").TensorType).items()
        if isinstance(code, int)
    }
    graph = model.Subgraphs(0)
    tensors = {
        t.Name().decode(): t
        for t in map(graph.Tensors, map(graph.Inputs, range(graph.InputsLength())))
    }
    shapes = {name: [t.Shape(i) for i in range(t.ShapeLength())] for name, t in tensors.items()}
    return shapes, {name: types[tensor.Type()] for name, tensor in tensors.items()}
