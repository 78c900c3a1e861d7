"""Type-checks Inductor's FX graphs. A reproducer holds a copy, so it imports nothing of ours.

`graph.lint()` knows no types, and `FakeTensorProp` overwrites those that the graph declares. Here
each operator is run on fake tensors, and must give the shape and dtype that its node declares.
"""

import contextlib
import operator
from typing import Any, Dict, List, Optional, Set, Tuple

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import fake_tensor
from torch.utils import _pytree as pytree

# These say what fake tensors cannot do, and nothing of the graph.
_LIMITS = (
    NotImplementedError,
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedOperatorException,
    fake_tensor.UnsupportedFakeTensorException,
)


def type_of(value: Any) -> "Optional[str]":
    """A symbolic size counts as its example, as comparing symbols would add guards."""
    if isinstance(value, (list, tuple)):
        parts = [type_of(each) for each in value]
        return None if None in parts else f"({', '.join(map(str, parts))})"
    if not isinstance(value, torch.Tensor):
        return None
    sizes = [size if isinstance(size, int) else size.node.hint for size in value.shape]
    return None if None in sizes else f"{str(value.dtype).rpartition('.')[2]}{sizes}"


def changed_output(before: "List[Optional[str]]", after: "List[Optional[str]]") -> str:
    """Says which has another type, if any. A pass may add outputs, and then none can be paired."""
    for index, (was, now) in enumerate(zip(before, after if len(after) == len(before) else [])):
        if was and now and was != now:
            return f"output {index} of the graph was {was}, and is now {now}"
    return ""


class GraphChecker:
    """Follows one graph through its passes. It runs only the nodes that have changed."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        declared = (node.meta.get("val") for node in graph.nodes)
        modes = (each.fake_mode for each in declared if isinstance(each, fake_tensor.FakeTensor))
        self._mode = next(modes, None)
        self._values: Dict[Any, Any] = {node: node.meta.get("val") for node in graph.nodes}
        # The first graph's types are from AOTAutograd's own fake run, so they need no other.
        self._checked = {node: self._state(node) for node in graph.nodes}
        self._faults: Dict[Any, str] = {}

    def fault(self) -> "Optional[str]":
        """The first, or "" if there is none. None if the graph declares no types."""
        if self._mode is None:
            return None
        present: Set[Any] = set()
        for node in self._in_order():
            present.add(node)
            state, before = self._state(node), self._checked.get(node, ())
            if len(state) != len(before) or any(a is not b for a, b in zip(state, before)):
                self._check(node)
                self._checked[node] = self._state(node)
        # A fault stays with its node, though Inductor later declares whatever the node gives.
        self._faults = {node: text for node, text in self._faults.items() if node in present}
        return next(iter(self._faults.values()), "")

    def output_types(self) -> "List[Optional[str]]":
        """As of the last `fault`."""
        (output,) = (node for node in self._graph.nodes if node.op == "output")
        return [type_of(each) for each in pytree.tree_leaves(self._operands(output)[0])]

    def _in_order(self) -> "List[Any]":
        """Passes may leave a node before its inputs, for a later one to sort."""
        ordered, seen = [], set()
        pending = [(node, False) for node in reversed(self._graph.nodes)]
        while pending:
            node, is_ready = pending.pop()
            if is_ready:
                ordered.append(node)
            elif node not in seen:
                seen.add(node)
                pending += [(node, True), *((each, False) for each in node.all_input_nodes)]
        return ordered

    def _state(self, node: Any) -> "Tuple[Any, ...]":
        inputs = (self._values.get(each) for each in node.all_input_nodes)
        return (node.target, node.args, node.kwargs, node.meta.get("val"), *inputs)

    def _operands(self, node: Any) -> Any:
        return torch.fx.map_arg((node.args, node.kwargs), self._values.get)

    def _check(self, node: Any) -> None:
        declared = self._values[node] = node.meta.get("val")
        if not self._can_run(node):
            return
        try:
            made = self._run(node)
        except _LIMITS:
            return
        except Exception as error:
            said = str(error).strip().partition("\n")[0]
            self._faults.setdefault(node, f"{node.target} rejects its operands: {said}")
            return
        if declared is None:
            self._values[node] = made
        elif type_of(made) and type_of(declared) and type_of(made) != type_of(declared):
            self._values[node] = made
            self._faults.setdefault(
                node,
                f"{node.target} gives {type_of(made)}, but node {node.name} "
                f"declares {type_of(declared)}",
            )

    def _can_run(self, node: Any) -> bool:
        if node.op != "call_function" or "unbacked_bindings" in node.meta:
            return False
        if any(self._values.get(each) is None for each in node.all_input_nodes):
            return False
        # One that writes could resize a fake tensor which the compiler goes on to use.
        is_pure = isinstance(node.target, torch._ops.OpOverload)
        return node.target is operator.getitem or (is_pure and not node.target._schema.is_mutable)

    def _run(self, node: Any) -> Any:
        assert self._mode
        arguments, keywords = self._operands(node)
        with contextlib.ExitStack() as stack:
            if shapes := self._mode.shape_env:
                stack.enter_context(shapes.suppress_guards())
                stack.enter_context(shapes.ignore_fresh_unbacked_symbols())
            with self._mode, enable_python_dispatcher():
                return node.target(*arguments, **keywords)
