"""The adapter for Relax."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Iterator

import tvm
from tvm import relax

from zoowatch_probe.adapter import ModelFile, Program, Skip
from zoowatch_probe.adapters.tvm import exported_programs, runtime
from zoowatch_probe.adapters.tvm.base_adapter import TvmAdapter
from zoowatch_probe.adapters.tvm.board import Built, measured
from zoowatch_probe.adapters.tvm.moved_names import PRIM_FUNC
from zoowatch_probe.adapters.tvm.relax import kernel_runs, scripts
from zoowatch_probe.adapters.tvm.relax.checks import RelaxInspector, relax_checker, sample_module
from zoowatch_probe.adapters.tvm.relax.composite import composite_passes
from zoowatch_probe.adapters.tvm.relax.kept_weights import with_weights_bound
from zoowatch_probe.adapters.tvm.relax.kernels import Parameter
from zoowatch_probe.adapters.tvm.relax.left_out_passes import argument_free_passes, left_out_passes
from zoowatch_probe.adapters.tvm.relax.legalization import legalize
from zoowatch_probe.adapters.tvm.relax.tensor_types import tensors_of
from zoowatch_probe.adapters.tvm.relax.unscheduled import unscheduled_kernels
from zoowatch_probe.adapters.tvm.reloading import reloaded
from zoowatch_probe.adapters.tvm.trusted_checkers import Checker, by_name, hash_of, tir_checker
from zoowatch_probe.adapters.tvm.unchanged_functions import is_unchanged
from zoowatch_probe.facts import Stage
from zoowatch_probe.formats.cases import Value, dtype_named
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.job.our_faults import raise_unless_the_compilers
from zoowatch_probe.protocol import Facts, PipelineOptions
from zoowatch_probe.trace import Inspection, Trace

# By format, the frontend's option that keeps the weights as parameters.
_KEEPS_WEIGHTS = {"onnx": "keep_params_in_input", "torch": "keep_params_as_input"}


def _pipeline_of(target: Any) -> Any:
    try:
        return relax.get_default_pipeline(target)
    except (AttributeError, ValueError) as error:
        raise Skip(f"This build has no default pipeline for the target {target.kind}.") from error


def _is_public(function: Any) -> bool:
    return bool(function.attrs) and "global_symbol" in function.attrs


def _start_on_board(entry: str, module: Any, device: Any) -> Callable[[list[Any]], Program]:
    """Start a VM for `module` on a board. It keeps inputs and outputs, as no tuple crosses RPC."""
    machine = relax.VirtualMachine(module, device)

    def bind(tensors: list[Any]) -> Program:
        machine.set_input(entry, *tensors)
        return Program(
            call=lambda: machine.invoke_stateful(entry),
            read=lambda _: machine.get_outputs(entry),
            measure=lambda: measured(machine.module, "invoke_stateful", device, entry),
        )

    return bind


class RelaxAdapter(TvmAdapter):
    ir = "relax"
    opt_level = 2

    def __init__(self, trace: Trace, target: str) -> None:
        super().__init__(trace, target, RelaxInspector().inspect)
        self._variant: str | None = None
        self._changed: dict[str, Any] = {}  # the module after each pass that changes it
        self._last_read: list[Any] = []  # the functions whose types are the latest
        self._wanted: str | None = None  # the function that the job names
        self._entry = "main"  # the one that is run
        self._reloads = False
        self._unscheduled: set[str] = set()  # the kernels for a GPU that work on the host
        self._parameters: list[Parameter] | None = None  # of that one, if it is TIR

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
        return sorted({str(step.info.name) for step in argument_free_passes().values()})

    def accepts(self, pipeline: PipelineOptions) -> bool:
        return pipeline["variant"] in (None, *self.pipelines)

    def load(self, model: ModelFile) -> Any:
        if model.format in ("builder", "relax"):
            self._wanted = model.entry
        self._reloads = model.reload
        if model.format != "builder":
            return super().load(model)
        with self._target_scope():  # A builder may choose its kernels by the target.
            return super().load(model)

    def imported_ir(self, module: Any) -> bytes | None:
        # The hash leaves out names and some types, and the text leaves out the weights.
        structure = hash_of(module)
        if structure is None:
            return None
        return f"{structure} {self._entry} {module.script()}".encode()

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        if pipeline["composite"] and not _has_relax(module):
            raise Skip("Composites are made of Relax operators, and this model is TIR alone.")
        module = super().transform(module, pipeline)
        self._variant = pipeline["variant"]
        if self._variant == "each-pass":
            follows_types = self._follows_types
            self._follows_types = False  # The job does not go on with what those passes make.
            self._try_each_pass(module)
            self._follows_types = follows_types
        return module

    def _try_each_pass(self, module: Any) -> None:
        """Run each pass that the build leaves out on `module`, and keep the distinct results."""
        seen = {self._look(module, "", after=True).fingerprint}
        for name, step in left_out_passes().items():
            # A pass may refuse a module that is outside its contract.
            with suppress(Exception), self._context(), self._target_scope():
                changed = step(module.clone())
                fingerprint = self._look(changed, "", after=True).fingerprint
                if fingerprint not in seen:
                    seen.add(fingerprint)
                    self._changed[name] = changed

    def alternatives(self) -> Iterator[tuple[str, Any]]:
        self._watcher.active = False
        for name, module in self._changed.items():
            try:
                compiled = self.compile(module, runnable=True)
            except Exception as error:  # It may be meant to be followed by another pass.
                raise_unless_the_compilers(error)
                continue
            yield name, compiled

    def inputs_of(self, module: Any) -> list[Input]:
        function = scripts.functions_of(module).get(self._entry)
        if function is None:
            raise Skip(
                "We cannot tell which function to run. Call it main, or name it as the model's "
                "`signature`."
            )
        if isinstance(function, PRIM_FUNC):
            self._parameters = kernel_runs.parameters_of(function)
            return kernel_runs.inputs_among(self._parameters)
        inputs = []
        for parameter in function.params:
            kind = parameter.struct_info if hasattr(parameter, "struct_info") else parameter.ty
            if getattr(kind, "shape", None) is None:
                raise Skip(f"We cannot make up the input {parameter}: it has no tensor shape.")
            shape = [getattr(dim, "value", str(dim)) for dim in kind.shape.values]
            name = getattr(parameter, "name_hint", None) or parameter.name
            dtype = getattr(kind.dtype, "dtype", kind.dtype)
            inputs.append(Input(str(name), dtype_named(str(dtype)), shape))
        return inputs

    def compile(self, module: Any, runnable: bool) -> Any:
        if self._board and runnable:
            return self._board.link(self._build_for_board(module))
        self._prepare_to_compile(runnable)
        executable = self._build(module)
        self._report_unscheduled()
        if not runnable:
            return None
        if self._reloads:
            executable = reloaded(executable)
        # LLVM generates the machine code only now.
        device = runtime.device_for(runtime.parse_target(self.target))
        if _has_relax(module):
            return relax.VirtualMachine(executable, device), device
        return _library_of(executable, self._entry), device

    def _look(self, module: Any, name: str, after: bool) -> Inspection:
        if after and name.endswith(".BindTarget"):
            self._unscheduled.update(unscheduled_kernels(module))
        return super()._look(module, name, after)

    def _report_unscheduled(self) -> None:
        if not runtime.is_gpu(self.target):
            return
        names = sorted(self._unscheduled)
        counts = {"a GPU kernel that runs on the host": len(names)} if names else {}
        self.trace.send(Facts(fallbacks=counts))
        if names:
            self.trace.notes.append(f"TVM left work of {', '.join(names)} to the host.")

    def lower(self, module: Any) -> None:
        target = runtime.parse_target(self.target)
        with self._context(), target:
            if self._variant == "target" or "gpu" in target.keys:
                _pipeline_of(target)(module)
            else:
                legalize(module)

    def _build(self, module: Any) -> Any:
        target = runtime.parse_target(self.target)
        options = {}
        if self._variant == "target":
            options["relax_pipeline"] = _pipeline_of(target)
        build = getattr(tvm, "compile", None)
        if build is None:
            build = relax.build if _has_relax(module) else tvm.build
        with self._context():
            self._executable = build(module, target=target, **options)
        return self._executable

    def _build_for_board(self, module: Any) -> Built:
        if _has_relax(module):
            # The board's known-good sample has only a main.
            entry = self._entry if self._entry in scripts.functions_of(module) else "main"
            return Built(self._build(module), partial(_start_on_board, entry))
        return Built(self._build(module), self._start_kernel_on_board)

    def _start_kernel_on_board(self, library: Any, device: Any) -> Callable[[list[Any]], Program]:
        def bind(tensors: list[Any]) -> Program:
            inputs = [runtime.from_runtime(tensor) for tensor in tensors]
            return kernel_runs.program(library, self._entry, self._parameters or [], device, inputs)

        return bind

    def generated_code(self) -> bytes | None:
        built = self._executable
        plan = built.as_text() if hasattr(built, "as_text") else ""  # Only Relax has one.
        return runtime.machine_code(self._library(), plan)

    def _library(self) -> Any:
        return getattr(self._executable, "mod", self._executable)

    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        if self._board:
            return self._board.bind(compiled, inputs)
        machine, device = compiled
        if self._parameters is not None:
            program = kernel_runs.program(machine, self._entry, self._parameters, device, inputs)
            return Program(program.call, runtime.from_runtime, inputs=program.inputs)
        main = machine[self._entry]
        tensors = [runtime.to_runtime(value, device) for value in inputs]
        return runtime.program(lambda: main(*tensors), device, tensors)

    def _sample_module(self) -> Any:
        return sample_module()

    def _convert(self, model: ModelFile, frontend: Any, content: Any) -> Any:
        if model.format == "mlir":
            return frontend(content)
        options: dict[str, Any] = {}
        if model.keep_weights and model.format in _KEEPS_WEIGHTS:
            options[_KEEPS_WEIGHTS[model.format]] = True
        if model.format == "torch":
            module = exported_programs.convert(model, frontend, content, options)
        else:
            if model.shapes:
                self.trace.send(Facts(frozen=True))
            module = frontend(content, shape_dict=model.shapes or None, **options)
        return with_weights_bound(module) if options else module

    def _parse(self, text: str) -> Any:
        return scripts.parse(text, self._wanted)

    def _as_module(self, model: Any) -> Any:
        """Return a module for `model`, and settle which of its functions is run."""
        wanted = self._wanted and self._wanted.rpartition(".")[2]
        if isinstance(model, (relax.Function, PRIM_FUNC)):
            model = scripts.module_of(model, wanted)
        if not isinstance(model, tvm.IRModule):
            raise TypeError(f"the model is a {type(model).__name__}, not an IRModule or a function")
        functions = scripts.functions_of(model)
        public = [name for name, function in functions.items() if _is_public(function)]
        # Relax calls TIR, and never the other way round.
        candidates = [name for name in public if scripts.is_relax(functions[name])]
        candidates = candidates or public or list(functions)
        if wanted:
            if wanted not in functions:
                raise Skip(f"The module has no function {wanted}.")
            self._entry = wanted
        elif len(candidates) == 1:
            (self._entry,) = candidates
        elif "main" in functions:
            self.trace.notes.append("Of its public functions, only main was tested.")
        if self._entry not in functions:
            return model
        is_alone = self._entry in public and candidates == [self._entry]
        if (wanted or not public) and not is_alone:
            model = scripts.with_only(model, self._entry)
        model, self._entry = scripts.as_main(model, self._entry)
        return model

    def _tensors_of(self, module: Any, seen: Inspection) -> tuple[list[Any], list[Any]] | None:
        # Not by the fingerprint, which leaves out the types of expressions.
        earlier = self._last_read
        functions = [item for _, item in by_name(module) if isinstance(item, relax.Function)]
        self._last_read = functions
        if len(earlier) == len(functions) and all(map(is_unchanged, earlier, functions)):
            return None
        tensors = tensors_of(module, self._entry)
        if tensors is None and self.trace.snapshots.stage == Stage.CODEGEN:
            self._follows_types = False
        return tensors

    def _composite_passes(self, patterns: str | None) -> list[Any]:
        return composite_passes(patterns)

    def _count_composites(self, module: Any) -> Counter[str]:
        """Count the uses of each pattern, as TVM keeps only one function for identical matches."""
        counts: Counter[str] = Counter()

        def visit(expr: Any) -> None:
            if isinstance(expr, relax.Call) and isinstance(expr.op, relax.GlobalVar):
                count(functions.get(expr.op.name_hint))
            elif isinstance(expr, relax.Function) and not expr.same_as(function):
                count(expr)

        def count(callee: Any) -> None:
            if isinstance(callee, relax.Function) and callee.attrs and "Composite" in callee.attrs:
                counts[str(callee.attrs["Composite"])] += 1

        functions = scripts.functions_of(module)
        for function in functions.values():
            if isinstance(function, relax.Function):
                relax.analysis.post_order_visit(function, visit)
        return counts

    def _count_operators(self, module: Any) -> tuple[Counter[str], Counter[str]]:
        functions = scripts.functions_of(module)
        inside: Counter[str] = Counter()
        outside: Counter[str] = Counter()

        def count(function: Any, is_inside: bool) -> None:
            if function.attrs and "Composite" in function.attrs:
                is_inside = True
            counts = inside if is_inside else outside
            values = _bound_values(function)
            for call in values.values():
                if not isinstance(call, relax.Call):
                    continue
                if isinstance(call.op, relax.GlobalVar):
                    callee = functions.get(call.op.name_hint)
                else:
                    callee = values.get(call.op)
                if isinstance(callee, relax.Function):
                    count(callee, is_inside)
                elif isinstance(call.op, tvm.ir.Op):
                    counts[str(call.op.name).partition("relax.")[2]] += 1

        count(functions[self._entry], is_inside=False)
        return inside, outside


def _has_relax(module: Any) -> bool:
    return any(map(scripts.is_relax, scripts.functions_of(module).values()))


def _library_of(executable: Any, entry: str) -> Any:
    """Return the library in `executable`, once it has generated the machine code of `entry`."""
    library = executable.jit() if hasattr(executable, "jit") else executable
    library.implements_function(entry)
    return library


def _bound_values(function: Any) -> dict[Any, Any]:
    """Return the value of each variable that the body of `function` binds."""
    values = {}
    for block in function.body.blocks:
        for binding in block.bindings:
            values[binding.var] = binding.value
    return values
