"""What is seen of FX graphs between passes: their text, and whether their types hold."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from zoowatch_probe.adapters.torch.checks import GraphChecker, changed_output, type_of
from zoowatch_probe.trace import Inspection, fingerprint_of

CHECKER = "fx"


class ChangedOutputs(TypeError):
    """Inductor would go on, and hand its caller another type than the model's."""


@lru_cache(maxsize=None)
def is_checker_trusted() -> bool:
    try:
        graph = make_fx(lambda x: x.relu().exp(), tracing_mode="fake")(torch.ones(2)).graph
        checker = GraphChecker(graph)
        data, relu = list(graph.nodes)[:2]
        verdicts = []
        for dtype in (torch.float32, torch.float64):
            with graph.inserting_before(relu):
                cast = graph.call_function(
                    torch.ops.aten._to_copy.default, (data,), {"dtype": dtype}
                )
            relu.args = (cast,)
            verdicts.append(checker.fault())
    except Exception:
        return False
    return verdicts[0] == "" and bool(verdicts[1])


class Graphs:
    """Of one job. With graph breaks or control flow, it has several."""

    def __init__(self) -> None:
        self._checkers: dict[Any, GraphChecker] = {}
        self._faults: dict[Any, str] = {}
        self._outputs: dict[Any, list[str | None]] = {}
        self._lines: dict[Any, tuple[tuple[Any, ...], str]] = {}
        self.changed_outputs: str | None = None

    def before(self, graph: Any) -> Inspection:
        seen = self.inspect(graph)
        if graph in self._checkers:
            self._outputs[graph] = self._checkers[graph].output_types()
        return seen

    def after(self, graph: Any) -> Inspection:
        seen = self.inspect(graph)
        if graph not in self._outputs:
            return seen
        if text := changed_output(self._outputs[graph], self._checkers[graph].output_types()):
            self.changed_outputs = self._faults[graph] = text
            return seen._replace(checks={CHECKER: text})
        return seen

    def inspect(self, graph: Any) -> Inspection:
        """A graph from before AOTAutograd declares no types, so it gets no verdict."""
        text = "\n".join(map(self._line, graph.nodes))
        fingerprint = fingerprint_of(text.encode())
        is_typed = any("val" in node.meta for node in graph.nodes if node.op == "placeholder")
        if is_typed and graph not in self._checkers and is_checker_trusted():
            self._checkers[graph] = GraphChecker(graph)
        fault = self._checkers[graph].fault() if graph in self._checkers else None
        self._faults[graph] = fault or ""
        checks = self.standing().checks or ({} if fault is None else {CHECKER: fault})
        return Inspection(checks, fingerprint, text)

    def standing(self, subject: str | None = None) -> Inspection:
        """For a stage that has no graph of its own: a fault stays in what it makes."""
        fault = next(filter(None, self._faults.values()), None)
        return Inspection({CHECKER: fault} if fault else {}, subject=subject)

    def _line(self, node: Any) -> str:
        value = node.meta.get("val", node.meta.get("example_value"))
        state = (node.name, node.target, node.args, node.kwargs, value)
        known, line = self._lines.get(node, ((), ""))
        if not known or any(a is not b for a, b in zip(state, known)):
            line = _format(node, value)
            self._lines[node] = state, line
        return line


def _format(node: Any, value: Any) -> str:
    is_named = isinstance(node.target, (str, torch._ops.OpOverload))
    target = node.target if is_named else getattr(node.target, "__name__", type(node.target))
    operands = [*map(repr, node.args), *(f"{k}={v!r}" for k, v in node.kwargs.items())]
    declared = type_of(value)
    name = f"{node.name}: {declared}" if declared else node.name
    if node.op in ("placeholder", "get_attr"):
        return f"{name} = {node.op} {target}"
    return f"{name} = {target}({', '.join(operands)})"
