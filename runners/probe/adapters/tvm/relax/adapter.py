"""The adapter for Relax."""

from __future__ import annotations

import importlib
from collections import Counter
from contextlib import suppress
from typing import Any, Callable, Iterator

import tvm
from tvm import relax

from zoowatch_probe.adapter import ModelFile, Program, Skip
from zoowatch_probe.adapters.tvm import runtime
from zoowatch_probe.adapters.tvm.board import Built, measured
from zoowatch_probe.adapters.tvm.common import TvmAdapter
from zoowatch_probe.adapters.tvm.relax.checks import RelaxInspector, relax_checker, sample_module
from zoowatch_probe.adapters.tvm.relax.composite import composite_passes
from zoowatch_probe.adapters.tvm.relax.other_passes import argument_free_passes, left_out_passes
from zoowatch_probe.adapters.tvm.soundness import Checker, tir_checker
from zoowatch_probe.formats.cases import Value, dtype_named
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.protocol import Facts, PipelineOptions
from zoowatch_probe.trace import Trace


def _pipeline_of(target: Any) -> Any:
    try:
        return relax.get_default_pipeline(target)
    except (AttributeError, ValueError) as error:
        raise Skip(f"This build has no default pipeline for the target {target.kind}.") from error


def _start_on_board(module: Any, device: Any) -> Callable[[list[Any]], Program]:
    """Tuples cannot cross RPC, so the VM keeps the inputs and outputs."""
    machine = relax.VirtualMachine(module, device)

    def bind(tensors: list[Any]) -> Program:
        machine.set_input("main", *tensors)
        return Program(
            lambda: machine.invoke_stateful("main"),
            lambda _: machine.get_outputs("main"),
            lambda: measured(machine.module, "invoke_stateful", device, "main"),
        )

    return bind


class RelaxAdapter(TvmAdapter):
    ir = "relax"
    opt_level = 2

    def __init__(self, trace: Trace, target: str) -> None:
        super().__init__(trace, target, RelaxInspector().inspect)
        self._variant: str | None = None
        self._changed: dict[str, Any] = {}  # the module after each pass that changes it

    @classmethod
    def checkers(cls) -> dict[str, Checker | None]:
        return {"relax": relax_checker(), "tir": tir_checker()}

    @classmethod
    def preload(cls) -> None:
        super().preload()
        with suppress(Exception):  # The job that needs them meets the error again.
            left_out_passes()

    @classmethod
    def known_passes(cls) -> list[str]:
        return sorted({str(each.info.name) for each in argument_free_passes().values()})

    def accepts(self, pipeline: PipelineOptions) -> bool:
        return pipeline["variant"] in (None, *self.pipelines)

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        module, self._variant = super().transform(module, pipeline), pipeline["variant"]
        seen = {self._look(module, "", True).fingerprint} if self._variant == "each-pass" else None
        for name, each in left_out_passes().items() if seen else ():
            # A pass may refuse a module that is outside its contract.
            with suppress(Exception), self._context(), self._target_scope():
                made = each(module.clone())
                if seen and (fingerprint := self._look(made, "", True).fingerprint) not in seen:
                    seen.add(fingerprint)
                    self._changed[name] = made
        return module

    def alternatives(self) -> Iterator[tuple[str, Any]]:
        self._watcher.active = False
        for name, module in self._changed.items():
            try:
                compiled = self.compile(module, runnable=True)
            except Exception:  # It may be meant to be followed by another pass.
                continue
            yield name, compiled

    def inputs_of(self, module: Any) -> list[Input]:
        inputs = []
        for parameter in module["main"].params:
            kind = parameter.struct_info if hasattr(parameter, "struct_info") else parameter.ty
            if getattr(kind, "shape", None) is None:
                raise Skip(f"We cannot make up the input {parameter}: it has no tensor shape.")
            shape = [getattr(dim, "value", str(dim)) for dim in kind.shape.values]
            name = getattr(parameter, "name_hint", None) or parameter.name
            inputs.append(
                Input(str(name), dtype_named(str(getattr(kind.dtype, "dtype", kind.dtype))), shape)
            )
        return inputs

    def compile(self, module: Any, runnable: bool) -> Any:
        if self._board and runnable:
            return self._board.link(self._build_for_board(module))
        executable = self._build(module)
        if not runnable:
            return None
        # LLVM generates the machine code only now.
        device = runtime.device_for(runtime.parse_target(self.target))
        return relax.VirtualMachine(executable, device), device

    def _build(self, module: Any) -> Any:
        target = runtime.parse_target(self.target)
        own = {"relax_pipeline": _pipeline_of(target)} if self._variant == "target" else {}
        with self._context():
            self._executable = (getattr(tvm, "compile", None) or relax.build)(module, target, **own)
        return self._executable

    def _build_for_board(self, module: Any) -> Built:
        return Built(self._build(module), _start_on_board)

    def generated_code(self) -> bytes | None:
        built = self._executable
        return runtime.machine_code(built.mod, built.as_text())

    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        if self._board:
            return self._board.bind(compiled, inputs)
        machine, device = compiled
        main = machine["main"]
        tensors = [runtime.to_runtime(value, device) for value in inputs]
        return runtime.program(lambda: main(*tensors), device)

    def _sample_module(self) -> Any:
        return sample_module()

    def _convert(self, model: ModelFile, frontend: Any, content: Any) -> Any:
        if model.format == "torch":
            return frontend(content)
        if model.shapes:
            self.trace.send(Facts(frozen=True))
        return frontend(content, shape_dict=model.shapes or None)

    def _parse(self, text: str) -> Any:
        """TVMScript as `module.script()` prints it, where the imports are comments."""
        names: dict[str, Any] = {}
        lines = text.splitlines()
        for index, line in enumerate(lines):
            if line.lstrip("# ").startswith(("from tvm", "import tvm")) and not line[0].isspace():
                exec(line.lstrip("# "), names)
                lines[index] = ""
        names.pop("__builtins__", None)
        return importlib.import_module("tvm.script").from_source("\n".join(lines), names or None)

    def _as_module(self, made: Any) -> Any:
        if isinstance(made, relax.Function):
            return tvm.IRModule({"main": made.with_attr("global_symbol", "main")})
        if not isinstance(made, tvm.IRModule):
            raise TypeError(f"the model is a {type(made).__name__}, not an IRModule or a function")
        return made

    def _composite_passes(self, patterns: str | None) -> list[Any]:
        return composite_passes(patterns)

    def _count_composites(self, module: Any) -> Counter[str]:
        """Uses of each pattern. Not functions: TVM keeps one function for identical matches."""
        counts: Counter[str] = Counter()

        def visit(expr: Any) -> None:
            if isinstance(expr, relax.Call) and isinstance(expr.op, relax.GlobalVar):
                count(functions.get(expr.op.name_hint))
            elif isinstance(expr, relax.Function) and not expr.same_as(function):
                count(expr)

        def count(callee: Any) -> None:
            if isinstance(callee, relax.Function) and callee.attrs and "Composite" in callee.attrs:
                counts[str(callee.attrs["Composite"])] += 1

        functions = {name.name_hint: function for name, function in module.functions.items()}
        for function in functions.values():
            if isinstance(function, relax.Function):
                relax.analysis.post_order_visit(function, visit)
        return counts

    def _count_operators(self, module: Any) -> tuple[Counter[str], Counter[str]]:
        functions = {name.name_hint: function for name, function in module.functions.items()}
        counts: tuple[Counter[str], Counter[str]] = Counter(), Counter()

        def count(function: Any, is_inside: bool) -> None:
            is_inside = is_inside or bool(function.attrs and "Composite" in function.attrs)
            bindings = [each for block in function.body.blocks for each in block.bindings]
            known = {each.var: each.value for each in bindings}
            for call in (value for value in known.values() if isinstance(value, relax.Call)):
                callee = functions.get(getattr(call.op, "name_hint", None))
                callee = callee if isinstance(call.op, relax.GlobalVar) else known.get(call.op)
                if isinstance(callee, relax.Function):
                    count(callee, is_inside)
                elif isinstance(call.op, tvm.ir.Op):
                    counts[not is_inside][str(call.op.name).partition("relax.")[2]] += 1

        count(functions["main"], False)
        return counts
