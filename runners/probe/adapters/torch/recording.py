"""Records the stages and FX passes of torch.compile, by wrapping the functions that run them."""

from __future__ import annotations

import functools
import importlib
import operator
from contextlib import contextmanager, suppress
from typing import Any, Callable, Collection, Iterator

import torch
from torch._dynamo import exc

from zoowatch_probe.adapters.torch.fallbacks import fallbacks_in
from zoowatch_probe.adapters.torch.graphs import ChangedOutputs, Graphs
from zoowatch_probe.trace import Inspection, Trace

DYNAMO = "Dynamo"
AOT_AUTOGRAD = "AOTAutograd"
LOWERING = "lowering"
FUSION = "fusion"
CODEGEN = "codegen"

# Each is a module, and a function in it. A build that lacks one shows its time in the caller's.
_STAGES = {
    DYNAMO: "_dynamo.convert_frame:_compile",
    AOT_AUTOGRAD: "_dynamo.backends.common:aot_module_simplified",
    LOWERING: "_inductor.graph:GraphLowering.run",
    CODEGEN: "_inductor.graph:GraphLowering.codegen",
    "scheduling": "_inductor.scheduler:Scheduler.__init__",
    FUSION: "_inductor.scheduler:Scheduler.fuse_nodes",
    "C++ compile": "_inductor.cpp_builder:CppBuilder.build",
}
_PHASES = {
    "pre_grad": "_inductor.compile_fx:_recursive_pre_grad_passes",
    "joint_graph": "_inductor.compile_fx:_recursive_joint_graph_passes",
    "post_grad": "_inductor.compile_fx:_recursive_post_grad_passes",
}
_OBSERVER = "fx.passes.graph_transform_observer:GraphTransformObserver"
# Dynamo raises these to trace a frame again, or to leave it to eager.
_CONTROL_FLOW = (exc.RestartAnalysis, exc.SkipFrame)


class Recording:
    """What is recorded of one job's compile. The wrappers report to the `current` one."""

    current: Recording | None = None

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._graphs = Graphs()
        self._phase = ""
        self._is_in_pass = False
        self._raised: list[BaseException] = []
        self.is_quiet = False  # while passes are tried out, after the job's own compile
        self.disabled: Collection[str] = ()
        self.changed: dict[str, bool] = {}  # by FX pass, in the order of their first runs
        self.fallbacks: list[str] = []
        self.cpu_seconds = 0.0  # in Dynamo, and all that it calls

    def stage(self, name: str, call: Callable[[], Any], first: Any) -> Any:
        """Make `call`, and record it as the stage `name`. `first` is its first argument."""
        results: list[Any] = []
        began = self._trace.clock()[1]

        def inspect() -> Inspection:
            code = None
            if name == CODEGEN and results:
                code = getattr(results[0][0], "value", None)
            return self._graphs.standing(code)

        passing: tuple[type[BaseException], ...] = _CONTROL_FLOW
        if name == DYNAMO:
            passing += (exc.Unsupported,)
        try:
            with self._running(name, inspect, self._graphs.standing, passing):
                results.append(call())
        except Exception as error:
            self._raised.append(error)
            raise
        finally:
            if name == DYNAMO:
                self.cpu_seconds += self._trace.clock()[1] - began
        if name == LOWERING:
            with self._trace.our_work():
                self.fallbacks.extend(fallbacks_in(first))
        return results[0]

    def has_raised(self, error: BaseException) -> bool:
        """Say whether `error` is the compiler's, and not from running the code that it made."""
        if isinstance(error, exc.TorchDynamoException):
            return True
        return any(error is raised for raised in self._raised)

    def phase(self, name: str, call: Callable[[], Any], module: Any) -> Any:
        """Make `call`, and record it as the phase `name`, a group of FX passes on `module`."""
        outer = self._phase
        self._phase = name
        inspect = functools.partial(self._graphs.inspect, module.graph)
        try:
            with self._running(name, inspect, inspect):
                return call()
        finally:
            self._phase = outer

    def inner_pass(self, name: str, call: Callable[[], Any], graph: Any, idle: Any) -> Any:
        """Record one of Inductor's own passes, as `fx_pass` does.

        It often only wraps another, which then counts as part of it.
        """
        if self._is_in_pass:
            return call()
        self._is_in_pass = True
        try:
            return self.fx_pass(f"{self._phase}/{name}".lstrip("/"), call, graph, idle)
        finally:
            self._is_in_pass = False

    def fx_pass(self, name: str, call: Callable[[], Any], graph: Any, idle: Any = None) -> Any:
        """Make `call`, and record it as the pass `name` on `graph`.

        If the pass is disabled, this returns `idle`, as the pass does when it has done nothing.
        """
        if name in self.disabled:
            return idle
        fingerprints: list[str | None] = []

        def noting(inspect: Callable[[Any], Inspection]) -> Inspection:
            inspection = inspect(graph)
            fingerprints.append(inspection.fingerprint)
            return inspection

        self.changed.setdefault(name, False)
        graphs = self._graphs
        with self._running(name, lambda: noting(graphs.after), lambda: noting(graphs.before)):
            result = call()
        self.changed[name] |= len(set(fingerprints)) > 1
        if graphs.changed_outputs:
            raise ChangedOutputs(f"After {name}, {graphs.changed_outputs}.")
        return result

    @contextmanager
    def _running(
        self,
        name: str,
        after: Callable[[], Inspection],
        before: Callable[[], Inspection],
        passing: tuple[type[BaseException], ...] = _CONTROL_FLOW,
    ) -> Iterator[None]:
        """Record the block as the pass `name`, inspected with `before` and `after`.

        An error of a `passing` class goes on its way, and is no failure of the pass.
        """
        if self.is_quiet:
            yield
            return
        held = None
        with self._trace.running(name, after, before):
            try:
                yield
            except passing as error:
                held = error
        if held:
            raise held


def install() -> None:
    """Wrap PyTorch's stages, phases and passes, so that they report to the current recording."""
    for name, place in _STAGES.items():
        _wrap(place, functools.partial(_stage, name))
    for name, place in _PHASES.items():
        _wrap(place, functools.partial(_phase, name))
    for method in ("apply_graph_pass", "apply_gm_pass"):
        _wrap(f"{_OBSERVER}.{method}", _observed_pass)
    _wrap("_inductor.pattern_matcher:PatternMatcherPass.apply", _pattern_pass)


def _stage(
    name: str, recording: Recording, call: Callable[[], Any], first: Any = None, *_: Any
) -> Any:
    return recording.stage(name, call, first)


def _phase(name: str, recording: Recording, call: Callable[[], Any], module: Any, *_: Any) -> Any:
    return recording.phase(name, call, module)


def _observed_pass(recording: Recording, call: Callable[[], Any], observer: Any, *_: Any) -> Any:
    return recording.inner_pass(observer.passname, call, observer.gm.graph, idle=None)


def _pattern_pass(
    recording: Recording, call: Callable[[], Any], patterns: Any, subject: Any
) -> Any:
    graph = getattr(subject, "graph", subject)
    return recording.inner_pass(patterns.pass_name or "pattern_matcher", call, graph, idle=0)


def _wrap(place: str, around: Callable[..., Any]) -> None:
    """Have `around` called in place of the function at `place`, if this build has one there.

    It gets the recording, the call to make, and that call's positional arguments.
    """
    module, _, path = place.partition(":")
    holder, _, name = path.rpartition(".")
    with suppress(ImportError, AttributeError):
        owner = importlib.import_module(f"{torch.__name__}.{module}")
        if holder:
            owner = operator.attrgetter(holder)(owner)
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            call = functools.partial(original, *arguments, **keywords)
            if Recording.current is None:
                return call()
            return around(Recording.current, call, *arguments)

        setattr(owner, name, wrapper)
