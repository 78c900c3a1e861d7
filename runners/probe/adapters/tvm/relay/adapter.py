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
from zoowatch_probe.adapters.tvm.base_adapter import TvmAdapter
from zoowatch_probe.adapters.tvm.board import Built
from zoowatch_probe.adapters.tvm.moved_names import IRModule, find
from zoowatch_probe.adapters.tvm.relay import diagnostics, executors
from zoowatch_probe.adapters.tvm.relay.checks import (
    RelayInspector,
    inferred_tensors,
    relay_checker,
    sample_module,
)
from zoowatch_probe.adapters.tvm.relay.composite import (
    OUR_TARGET,
    attribute,
    composite_passes,
    without_partitions,
)
from zoowatch_probe.adapters.tvm.trusted_checkers import Checker, tir_checker
from zoowatch_probe.formats.cases import Value, dtype_named, read_facts
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.protocol import Facts
from zoowatch_probe.trace import Inspection, Trace


class RelayAdapter(TvmAdapter):
    ir = "relay"
    opt_level = 3  # What Relay's users build with.

    def __init__(self, trace: Trace, target: str) -> None:
        super().__init__(trace, target, RelayInspector(self._mute).inspect)
        self._partitioned_by_us = False
        self._inputs: set[str] | None = None  # the names of the imported model's parameters
        self._last_read: str | None = None  # the fingerprint of the module with the latest types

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
        self._prepare_to_compile(runnable)
        device = None
        if runnable and not self._board:
            device = runtime.device_for(target)
        if self._partitioned_by_us:
            with self.trace.untimed():
                module = without_partitions(module)
        with self._context():
            module = relay.transform.InferType()(module)
            executable = executors.build(module, target, device)
        self._code = executable.code
        parameters = [str(parameter.name_hint) for parameter in module["main"].params]
        if self._board and runnable:
            return self._board.link(executable.for_board()), parameters, device
        return executable.binder, parameters, device

    def _build_for_board(self, module: Any) -> Built:
        with self._context():
            module = relay.transform.InferType()(module)
            target = runtime.parse_target(self.target)
            return executors.build(module, target, device=None).for_board()

    def generated_code(self) -> bytes | None:
        library, plan = self._code()
        return runtime.machine_code(library, plan)

    def _library(self) -> Any:
        return self._code()[0]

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
        tensors = [runtime.to_runtime(value, device) for value in inputs]
        return runtime.program(binder(tensors), device)

    def explain(self, error: BaseException) -> Failure:
        failure = super().explain(error)
        printed = diagnostics.take()
        if printed and re.search(r"[Dd]iagnostic", f"{type(error).__name__} {error}"):
            outcome = "error" if "Parse" in str(error) else "ill-typed"
            return Failure(outcome, "\n".join(printed))
        if failure.outcome == "error" and "InferType" in self.trace.open_passes()[-1:]:
            return failure._replace(outcome="ill-typed")
        return failure

    def _mute(self) -> None:
        self._watcher.active = False

    def _sample_module(self) -> Any:
        return sample_module()

    def _convert(self, model: ModelFile, frontend: Any, content: Any) -> Any:
        if _is_frozen(model):
            self.trace.send(Facts(frozen=True))
        if model.format == "torchscript":
            if not model.inputs:
                raise Skip("TorchScript does not tell its inputs' shapes. Set `shapes` for it.")
            input_infos = [(spec.name, (spec.shape, spec.dtype)) for spec in model.inputs]
            return self._as_module(frontend(content, input_infos))
        # Early frontends have to be told what the file says about its inputs.
        if model.format == "tflite":
            shapes, dtypes = _tflite_inputs(content)
            type(content).Model = type(content)  # The earliest looks for that class there.
            return self._as_module(frontend(content, {**shapes, **model.shapes}, dtypes))
        options = {}
        if "freeze_params" in inspect.signature(frontend).parameters:
            options["freeze_params"] = True
        shapes = {**_onnx_shapes(content), **model.shapes}
        return self._as_module(frontend(content, shapes, **options))

    def _parse(self, text: str) -> Any:
        return find("relay.parse", "parser.parse", "relay.fromtext")(text)

    def _as_module(self, model: Any) -> Any:
        module = model
        constants = None
        if isinstance(model, tuple):
            module, constants = model
        if isinstance(module, relay.Expr):
            module = IRModule.from_expr(module)
        if not isinstance(module, IRModule):
            raise TypeError(
                f"the model is a {type(module).__name__}, not an IRModule or a function"
            )
        if constants:
            module["main"] = relay.build_module.bind_params_by_name(module["main"], constants)
        return module

    def _tensors_of(self, module: Any, seen: Inspection) -> tuple[list[Any], list[Any]] | None:
        if seen.fingerprint and seen.fingerprint == self._last_read:
            return None
        if not self._is_the_model(module):
            return None
        self._last_read = seen.fingerprint
        tensors: tuple[list[Any], list[Any]] | None = inferred_tensors(module, self._mute)
        return tensors

    def _is_the_model(self, module: Any) -> bool:
        """Tell the model from the small modules that Relay's passes and its build work with."""
        callers = self.trace.open_passes()[:-1]
        if any(caller not in self.container_passes for caller in callers):
            return False
        functions = {name.name_hint: function for name, function in module.functions.items()}
        if not isinstance(functions.get("main"), relay.Function):
            return False
        inputs = {str(parameter.name_hint) for parameter in functions["main"].params}
        if self._inputs is None:
            self._inputs = inputs
        return inputs == self._inputs or bool(inputs & self._inputs)

    def _composite_passes(self, patterns: str | None) -> list[Any]:
        self._partitioned_by_us = True
        if not hasattr(relay.transform, "MergeCompilerRegions"):
            raise Skip("This build cannot partition a graph.")
        if not patterns and not find("relay.dataflow_pattern"):
            raise Skip("This build has no pattern language.")
        return composite_passes(patterns)

    def _count_composites(self, module: Any) -> Counter[str]:
        counts: Counter[str] = Counter()
        for call in _calls_in_module(module):
            if name := attribute(call.op, "Composite"):
                counts[name.replace(f"{OUR_TARGET}.", "")] += 1
        return counts

    def _count_operators(self, module: Any) -> tuple[Counter[str], Counter[str]]:
        calls = _calls_in_module(module)
        inside: Counter[str] = Counter()
        for call in calls:
            if attribute(call.op, "Composite"):
                inside += _operators_of(_calls_in(call.op))
        return inside, _operators_of(calls) - inside


def _calls_in_module(module: Any) -> list[Any]:
    calls = []
    for _, function in module.functions.items():
        if isinstance(function, relay.Function):
            calls += _calls_in(function)
    return calls


def _calls_in(function: Any) -> list[Any]:
    exprs: list[Any] = []
    relay.analysis.post_order_visit(function, exprs.append)
    return [expr for expr in exprs if isinstance(expr, relay.Call)]


def _operators_of(calls: list[Any]) -> Counter[str]:
    return Counter(str(call.op.name) for call in calls if type(call.op).__name__ == "Op")


def _is_frozen(model: ModelFile) -> bool:
    """Say whether the frontend is told the size of a dimension that is dynamic in `model`."""
    if model.shapes:
        return True
    if model.format == "onnx" or not model.case:
        return False
    # The other frontends are told every size, also where the config keeps some open.
    return read_facts(model.case)["dynamic"]


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _onnx_shapes(model: Any) -> dict[str, list[int]]:
    """Return the shape of each input of `model` that has only fixed dimensions."""
    constants = {tensor.name for tensor in model.graph.initializer}
    shapes = {}
    for value in model.graph.input:
        tensor_type = value.type.tensor_type
        if value.name in constants or not tensor_type.HasField("shape"):
            continue
        dims = tensor_type.shape.dim
        if all(dim.HasField("dim_value") for dim in dims):
            shapes[value.name] = [dim.dim_value for dim in dims]
    return shapes


def _tflite_inputs(model: Any) -> tuple[dict[str, list[int]], dict[str, str]]:
    """Return the shapes and the dtypes of the inputs of `model`, by name."""
    dtype_names = {}
    for name, code in vars(importlib.import_module("tflite").TensorType).items():
        if isinstance(code, int):
            dtype_names[code] = name.lower()
    graph = model.Subgraphs(0)
    shapes = {}
    dtypes = {}
    for position in range(graph.InputsLength()):
        tensor = graph.Tensors(graph.Inputs(position))
        name = tensor.Name().decode()
        shapes[name] = [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]
        dtypes[name] = dtype_names[tensor.Type()]
    return shapes, dtypes
