"""torch.compile against eager. It compiles when it is first called, so `compile` calls it."""

from __future__ import annotations

import contextlib
import time
from functools import partial
from typing import Any, Callable

import numpy as np
import torch
import torch._inductor.compile_fx
from torch._dynamo.utils import counters, graph_break_reasons
from torch._inductor import cpp_builder, cpu_vec_isa, scheduler

from zoowatch_probe.adapter import Failure, Missing, ModelFile, Program, Skip, UncallablePass
from zoowatch_probe.adapters.torch import caches, culprits, models, recording, shared_kernels
from zoowatch_probe.adapters.torch.fallbacks import (
    RECOMPILE,
    WHOLE_MODEL,
    count_fallbacks,
    graph_breaks,
    graph_count,
)
from zoowatch_probe.adapters.torch.graphs import CHECKER, is_checker_trusted
from zoowatch_probe.adapters.torch.libraries import link_libraries_into
from zoowatch_probe.adapters.torch.manifest import Manifest
from zoowatch_probe.adapters.torch.models import Model
from zoowatch_probe.adapters.torch.options import (
    INDUCTOR,
    NoSuchOption,
    add_step,
    apply_flags,
    compile_module,
)
from zoowatch_probe.adapters.torch.recording import Recording
from zoowatch_probe.factories import find_factory
from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.formats.torch_outputs import outputs_in
from zoowatch_probe.job.trials import in_fork
from zoowatch_probe.protocol import CodeShared, Facts, PipelineOptions
from zoowatch_probe.references.torch_reader import from_torch
from zoowatch_probe.trace import Inspection, Trace

_LONGEST_REASONS = 500
# How long to look for the pass behind wrong outputs: in any job, and in one run for that alone.
_SEARCH_SECONDS = 60
_BLAME_SECONDS = 3600
_TOOLS = (
    "Inductor needs a C++ compiler and Python's headers. "
    "Install g++ and python3-dev, or set CXX in `env`."
)


class TorchAdapter(Manifest):
    formats = ("torch", "torch-builder", "pretrained")
    baseline_is_unoptimised = True
    takes_flags = True
    takes_stand_ins = True

    def __init__(self, trace: Trace, target: str) -> None:
        super().__init__(trace, target)
        caches.start_empty()
        self._arguments: dict[str, Any] = {}  # of torch.compile
        self._backend = INDUCTOR  # its name
        self._passes: list[tuple[str, Any]] = []  # the pipeline's, by name
        self._shares_code = False
        self._recording = Recording.current = Recording(trace)

    @classmethod
    def preload(cls) -> None:
        caches.turn_off()
        link_libraries_into(".")
        # It finds the processor's vector instructions by compiles of its own, some of which fail.
        with contextlib.suppress(Exception):
            cpu_vec_isa.pick_vec_isa()
        recording.install()
        # Only for a log, each compile would flush the processor's caches and time its guards.
        torch._dynamo.guards.profile_guard_manager = lambda *_: 0.0

    @classmethod
    def trusted_checkers(cls) -> list[str]:
        return [CHECKER] if is_checker_trusted() else []

    @classmethod
    def compile_together(cls, files: list[ModelFile]) -> None:
        caches.start_empty()
        kernels = shared_kernels.collect()
        for file in files:
            torch._dynamo.reset()
            with contextlib.suppress(Exception):  # Its job meets the error again.
                model = models.load(file)
                compiled = compile_module(model.module, {"backend": _generate_code})
                for inputs in model.input_sets:
                    _call(compiled, model.arguments(inputs))
                    model.restore()
        shared_kernels.compile_all(kernels)

    def _note_shared_code(self) -> None:
        self._shares_code = True
        self.trace.send(CodeShared())

    def accepts(self, pipeline: PipelineOptions) -> bool:
        return super().accepts({**pipeline, "steps": [], "disabled": ()})

    def sample(self) -> tuple[Any, list[Value], list[Value]]:
        # Too small to be run in parallel, which would start threads before the fork.
        x = np.linspace(-1, 1, 32, dtype=np.float32).reshape(2, 16)
        return models.sample(x), [x], [np.maximum(x, 0) + x.sum(0)]

    def load(self, model: ModelFile) -> Model:
        since = self.trace.clock()
        loaded = models.load(model)
        self.trace.imported("Import", since, partial(_inspect_import, loaded.module))
        if model.shapes:
            self.trace.send(Facts(frozen=True))
        if model.may_share_code:
            shared_kernels.use(self._note_shared_code)
        return loaded

    def transform(self, module: Model, pipeline: PipelineOptions) -> Model:
        self.trace.send(Facts(pipeline_passes=[step["function"] for step in pipeline["steps"]]))
        try:
            self._arguments = apply_flags(pipeline["variant"], pipeline["flags"])
        except NoSuchOption as error:
            raise Skip(str(error)) from None
        if getattr(torch._inductor.config, "freezing_discard_parameters", False):
            raise Skip(
                "freezing_discard_parameters erases the weights that eager needs to compare."
            )
        self._backend = self._arguments.get("backend", INDUCTOR)
        self._recording.disabled = pipeline["disabled"]
        for index, step in enumerate(pipeline["steps"]):
            if index not in pipeline["omit"]:
                self._add_step(step["function"], find_factory(step, torch))
        if self._passes and self._backend != INDUCTOR:
            raise UncallablePass("only Inductor runs passes, and the pipeline has a backend.")
        if self._passes:
            config = torch._inductor.config
            others = config.post_grad_custom_post_pass
            # PyTorch makes deep copies of its settings, which leave only a plain function alone.
            config.post_grad_custom_post_pass = lambda graph: self._run_passes(others, graph)
        return module

    def _add_step(self, name: str, step: Any) -> None:
        """Use the pipeline's `step` called `name`, as a pass or as the backend."""

        def add_pass(apply: Any) -> None:
            self._passes.append((name, apply))

        def use_backend(backend: Any) -> None:
            def recorded(module: Any, inputs: Any) -> Any:
                return self._recording.stage(name, partial(backend, module, inputs), module)

            self._arguments["backend"] = recorded
            self._backend = name

        if not add_step(step, add_pass, use_backend):
            raise UncallablePass(
                f"{name} is neither a pass, which takes an FX graph, nor a backend, "
                "which takes a module and its inputs."
            )

    def _run_passes(self, others: Any, graph: Any) -> None:
        """Run the pipeline's passes on `graph`, after any `others` that the model's code set."""
        if not isinstance(others, (list, tuple)):
            others = [others]
        for other in others:
            if other:
                other(graph)
        for name, apply in self._passes:
            self._recording.fx_pass(name, partial(apply, graph), graph)

    def compile(self, module: Model, runnable: bool) -> tuple[Model, Any]:
        if not module.input_sets:
            raise Skip("torch.compile compiles for a model's inputs, and this one has none.")
        if self._backend == INDUCTOR:
            try:
                cpp_builder.get_cpp_compiler()
            except torch._inductor.exc.InvalidCxxCompiler:
                raise Missing(_TOOLS) from None
        counters.clear()
        graph_break_reasons.clear()
        compiled = compile_module(module.module, self._arguments)
        counts = None
        for index, inputs in enumerate(module.input_sets):
            graphs = graph_count()
            call = partial(_call, compiled, module.arguments(inputs))
            has_returned = self._first_call(call, is_run_later=runnable)
            module.restore()
            # Further sizes may compile it again, which says nothing more of what it leaves out.
            if has_returned and index == 0:
                counts = self._fallbacks()
            elif counts is not None and any(module.open_axes) and graph_count() > graphs:
                counts[RECOMPILE] = counts.get(RECOMPILE, 0) + 1
            self.trace.send(Facts(fallbacks=counts))
        return module, compiled

    def _first_call(self, call: Callable[[], Any], is_run_later: bool) -> bool:
        """Make the `call` that compiles, and leave the model's own run out of the stage's time.

        Returns False if it raised outside the compiler and `is_run_later`, as the run stage will
        then meet that error.
        """
        began = self._cpu_outside_compiler()
        try:
            call()
        except Exception as error:
            if self._recording.has_raised(error) or not is_run_later:
                raise
            return False
        finally:
            self.trace.discount(self._cpu_outside_compiler() - began)
        return True

    def _cpu_outside_compiler(self) -> float:
        _, cpu = self.trace.clock()
        return cpu - self._recording.cpu_seconds

    def _fallbacks(self) -> dict[str, int]:
        """Count what was left to eager mode, and note why."""
        counts = count_fallbacks(self._recording.fallbacks)
        if WHOLE_MODEL in counts:
            self.trace.notes.append("Nothing was compiled: the whole model ran eagerly.")
        if reasons := "; ".join(dict.fromkeys(graph_breaks())):
            self.trace.notes.append(f"Dynamo broke the graph: {reasons[:_LONGEST_REASONS]}")
        return counts

    def inputs_of(self, module: Model) -> list[Input]:
        inputs = []
        for index, example in enumerate(module.input_sets[0]):
            inputs.append(Input(f"input_{index}", example.dtype, list(example.shape)))
        return inputs

    def bind(self, compiled: tuple[Model, Any], inputs: list[Value], names: list[str]) -> Program:
        model, function = compiled
        model.restore()  # Timing has called it many times.
        arguments = model.arguments(inputs)
        return Program(
            call=partial(_call, function, arguments),
            read=partial(_read, model),
            inputs=partial(_read, model, arguments),
        )

    def baseline(self, imported: Model, inputs: list[Value], names: list[str]) -> list[Value]:
        imported.restore()
        return _read(imported, _call(imported.module, imported.arguments(inputs)))

    def pass_behind(self, imported: Model, is_right: Callable[[Any], bool]) -> str | None:
        if self._shares_code:  # The job runs again alone, and searches then.
            return None
        is_asked = self.trace.snapshots.variation.blames
        deadline = time.monotonic() + (_BLAME_SECONDS if is_asked else _SEARCH_SECONDS)

        def trial(change: culprits.Change) -> bool:
            torch._dynamo.reset()
            self._recording.is_quiet = True
            self._recording.disabled = change.disabled
            if recording.FUSION in change.disabled:
                scheduler.Scheduler.can_fuse = lambda *_, **__: False
            if culprits.VECTORIZATION in change.disabled:
                torch._inductor.config.cpp.simdlen = 1
            arguments = {"backend": change.backend} if change.backend else self._arguments
            return is_right((imported, compile_module(imported.module, arguments)))

        return culprits.behind_wrong_outputs(
            self._recording.changed,
            self._backend,
            lambda change: in_fork(partial(trial, change), deadline),
        )

    def explain(self, error: BaseException) -> Failure:
        # Dynamo and Inductor wrap what was raised, and add advice that says nothing of it.
        cause: Any = error
        while isinstance(cause, BaseException):
            error = cause
            cause = getattr(error, "inner_exception", None)
        if "Python.h: No such file" in str(error):
            return Failure("untested", _TOOLS)
        if isinstance(error, torch._inductor.exc.CppCompileError):
            if "Killed signal terminated program" in error.output:
                return Failure(
                    "untested", "The C++ compiler was killed, perhaps for lack of memory."
                )
            return Failure("error", f"CppCompileError: {_first_cpp_error(error.output) or error}")
        failure = super().explain(error)
        if isinstance(error, torch._dynamo.exc.Unsupported):  # Only `fullgraph` lets it out.
            return failure._replace(outcome="unsupported")
        return failure

    def close(self) -> None:
        Recording.current = None
        torch._dynamo.reset()


def _generate_code(graph: Any, inputs: Any) -> Any:
    """A backend that has Inductor write the code for `graph`, and then runs that graph eagerly."""
    torch._inductor.compile_fx.compile_fx(graph, inputs)
    return graph.forward


def _inspect_import(module: Any) -> Inspection:
    return Inspection({}, subject=getattr(module, "graph", module))


def _first_cpp_error(output: str) -> str | None:
    for line in output.splitlines():
        _, _, reason = line.partition("error: ")
        if reason:
            return reason
    return None


def _call(function: Any, arguments: Any) -> Any:
    positional, keywords = arguments
    with torch.no_grad():
        return function(*positional, **keywords)


def _read(model: Model, result: Any) -> list[Value]:
    """Return the outputs in `result` as arrays, and restore the buffers of `model`."""
    arrays = []
    for leaf in outputs_in(result):
        # A copy, as an output may be a view of an input or a buffer that is overwritten later.
        arrays.append(from_torch(torch.as_tensor(leaf), stand_ins=True).copy())
    model.restore()
    return arrays
