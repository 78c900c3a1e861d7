"""What is seen of FX graphs between passes: their text, and whether their types hold."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from zoowatch_probe.adapters.torch.checks import (
    GraphChecker,
    are_same_objects,
    changed_output,
    type_of,
)
from zoowatch_probe.trace import Inspection, fingerprint_of

CHECKER = "fx"


class ChangedOutputs(TypeError):
    """A pass changed an output's type. Inductor would go on, and hand that to its caller."""


@lru_cache(maxsize=None)
def is_checker_trusted() -> bool:
    """Say whether the checker accepts a cast that changes nothing, and rejects one that does."""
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
    """Inspects the FX graphs of one job, which has several if it has breaks or control flow."""

    def __init__(self) -> None:
        self._checkers: dict[Any, GraphChecker] = {}
        self._faults: dict[Any, str] = {}
        self._outputs: dict[Any, list[str | None]] = {}
        self._lines: dict[Any, tuple[tuple[Any, ...], str]] = {}
        self.changed_outputs: str | None = None

    def before(self, graph: Any) -> Inspection:
        inspection = self.inspect(graph)
        if graph in self._checkers:
            self._outputs[graph] = self._checkers[graph].output_types()
        return inspection

    def after(self, graph: Any) -> Inspection:
        inspection = self.inspect(graph)
        if graph not in self._outputs:
            return inspection
        if text := changed_output(self._outputs[graph], self._checkers[graph].output_types()):
            self.changed_outputs = self._faults[graph] = text
            return inspection._replace(checks={CHECKER: text})
        return inspection

    def inspect(self, graph: Any) -> Inspection:
        """Fingerprint and check `graph`. One from before AOTAutograd has no types to check."""
        text = "\n".join(map(self._line, graph.nodes))
        fingerprint = fingerprint_of(text.encode())
        is_typed = any("val" in node.meta for node in graph.nodes if node.op == "placeholder")
        if is_typed and graph not in self._checkers and is_checker_trusted():
            self._checkers[graph] = GraphChecker(graph)
        fault = None
        if graph in self._checkers:
            fault = self._checkers[graph].fault()
        self._faults[graph] = fault or ""
        checks = self.standing().checks
        if not checks and fault is not None:
            checks = {CHECKER: fault}
        return Inspection(checks, fingerprint, text)

    def standing(self, subject: str | None = None) -> Inspection:
        """Inspect a stage that has no graph of its own. A graph's fault stays in what it makes."""
        for fault in self._faults.values():
            if fault:
                return Inspection({CHECKER: fault}, subject=subject)
        return Inspection({}, subject=subject)

    def _line(self, node: Any) -> str:
        value = node.meta.get("val", node.meta.get("example_value"))
        state = (node.name, node.target, node.args, node.kwargs, value)
        earlier_state, line = self._lines.get(node, ((), ""))
        if not are_same_objects(earlier_state, state):
            line = _format(node, value)
            self._lines[node] = state, line
        return line


def _format(node: Any, value: Any) -> str:
    target = node.target
    if not isinstance(target, (str, torch._ops.OpOverload)):
        target = getattr(target, "__name__", type(target))
    operands = list(map(repr, node.args))
    for keyword, operand in node.kwargs.items():
        operands.append(f"{keyword}={operand!r}")
    declared = type_of(value)
    name = f"{node.name}: {declared}" if declared else node.name
    if node.op in ("placeholder", "get_attr"):
        return f"{name} = {node.op} {target}"
    return f"{name} = {target}({', '.join(operands)})"
