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

DYNAMO, AOT_AUTOGRAD, LOWERING, FUSION = "Dynamo", "AOTAutograd", "lowering", "fusion"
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
    """Of one job. The wrappers report to the one that is `current`."""

    current: Recording | None = None

    def __init__(self, trace: Trace) -> None:
        self._trace, self._graphs = trace, Graphs()
        self._phase, self._is_in_pass = "", False
        self._raised: list[BaseException] = []
        self.is_quiet = False  # while passes are tried out, after the job's own compile
        self.disabled: Collection[str] = ()
        self.changed: dict[str, bool] = {}  # by FX pass, in the order of their first runs
        self.fallbacks: list[str] = []
        self.cpu_seconds = 0.0  # in Dynamo, and all that it calls

    def stage(self, name: str, call: Callable[[], Any], first: Any) -> Any:
        """`first` is the function's first argument."""
        made: list[Any] = []
        began = self._trace.clock()[1]

        def inspect() -> Inspection:
            code = getattr(made[0][0], "value", None) if name == CODEGEN and made else None
            return self._graphs.standing(code)

        passing = (*_CONTROL_FLOW, exc.Unsupported) if name == DYNAMO else _CONTROL_FLOW
        try:
            with self._running(name, inspect, self._graphs.standing, passing):
                made.append(call())
        except Exception as error:
            self._raised.append(error)
            raise
        finally:
            self.cpu_seconds += self._trace.clock()[1] - began if name == DYNAMO else 0
        if name == LOWERING:
            with self._trace.our_work():
                self.fallbacks.extend(fallbacks_in(first))
        return made[0]

    def has_raised(self, error: BaseException) -> bool:
        """Whether it is the compiler's, and not from running what that made."""
        return isinstance(error, exc.TorchDynamoException) or any(error is e for e in self._raised)

    def phase(self, name: str, call: Callable[[], Any], module: Any) -> Any:
        outer, self._phase = self._phase, name
        inspect = functools.partial(self._graphs.inspect, module.graph)
        try:
            with self._running(name, inspect, inspect):
                return call()
        finally:
            self._phase = outer

    def inner_pass(self, name: str, call: Callable[[], Any], graph: Any, idle: Any) -> Any:
        """One of Inductor's. It often only wraps another, which then counts as part of it."""
        if self._is_in_pass:
            return call()
        self._is_in_pass = True
        try:
            return self.fx_pass(f"{self._phase}/{name}".lstrip("/"), call, graph, idle)
        finally:
            self._is_in_pass = False

    def fx_pass(self, name: str, call: Callable[[], Any], graph: Any, idle: Any = None) -> Any:
        """`idle` is what the pass returns if it has done nothing."""
        if name in self.disabled:
            return idle
        marks: list[str | None] = []

        def noting(inspect: Callable[[Any], Inspection]) -> Inspection:
            seen = inspect(graph)
            marks.append(seen.fingerprint)
            return seen

        self.changed.setdefault(name, False)
        graphs = self._graphs
        with self._running(name, lambda: noting(graphs.after), lambda: noting(graphs.before)):
            made = call()
        self.changed[name] |= len(set(marks)) > 1
        if graphs.changed_outputs:
            raise ChangedOutputs(f"After {name}, {graphs.changed_outputs}.")
        return made

    @contextmanager
    def _running(
        self,
        name: str,
        after: Callable[[], Inspection],
        before: Callable[[], Inspection],
        passing: tuple[type[BaseException], ...] = _CONTROL_FLOW,
    ) -> Iterator[None]:
        """An error of a `passing` class goes on its way, and is no failure of the pass."""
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
    for name, place in _STAGES.items():
        _wrap(place, lambda to, call, first=None, *_, name=name: to.stage(name, call, first))
    for name, place in _PHASES.items():
        _wrap(place, lambda to, call, module, *_, name=name: to.phase(name, call, module))
    for method in ("apply_graph_pass", "apply_gm_pass"):
        _wrap(f"{_OBSERVER}.{method}", _observed_pass)
    _wrap("_inductor.pattern_matcher:PatternMatcherPass.apply", _pattern_pass)


def _observed_pass(to: Recording, call: Callable[[], Any], observer: Any, *_: Any) -> Any:
    return to.inner_pass(observer.passname, call, observer.gm.graph, None)


def _pattern_pass(to: Recording, call: Callable[[], Any], patterns: Any, subject: Any) -> Any:
    graph = getattr(subject, "graph", subject)
    return to.inner_pass(patterns.pass_name or "pattern_matcher", call, graph, 0)


def _wrap(place: str, around: Callable[..., Any]) -> None:
    """`around` gets the recording, the call to make, and that call's positional arguments."""
    module, _, path = place.partition(":")
    holder, _, name = path.rpartition(".")
    with suppress(ImportError, AttributeError):
        owner = importlib.import_module(f"{torch.__name__}.{module}")
        owner = operator.attrgetter(holder)(owner) if holder else owner
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            call = functools.partial(original, *arguments, **keywords)
            return around(Recording.current, call, *arguments) if Recording.current else call()

        setattr(owner, name, wrapper)
