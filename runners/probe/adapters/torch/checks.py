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
    """Return the dtype and shape of `value` as text, or None if they are not all known.

    A symbolic size counts as its example, as comparing symbols would add guards.
    """
    if isinstance(value, (list, tuple)):
        parts = [type_of(item) for item in value]
        if None in parts:
            return None
        return f"({', '.join(map(str, parts))})"
    if not isinstance(value, torch.Tensor):
        return None
    sizes = [size if isinstance(size, int) else size.node.hint for size in value.shape]
    if None in sizes:
        return None
    dtype = str(value.dtype).rpartition(".")[2]
    return f"{dtype}{sizes}"


def are_same_objects(old: "Tuple[Any, ...]", new: "Tuple[Any, ...]") -> bool:
    return len(old) == len(new) and all(map(operator.is_, old, new))


def changed_output(before: "List[Optional[str]]", after: "List[Optional[str]]") -> str:
    """Say which output has another type `after` a pass than `before` it, or "" if none has."""
    if len(after) != len(before):  # A pass may add outputs, and then none can be paired.
        return ""
    for index, (was, now) in enumerate(zip(before, after)):
        if was and now and was != now:
            return f"output {index} of the graph was {was}, and is now {now}"
    return ""


class GraphChecker:
    """Follows one graph through its passes. It runs only the nodes that have changed."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._values: Dict[Any, Any] = {node: node.meta.get("val") for node in graph.nodes}
        self._mode: Any = None
        for value in self._values.values():
            if isinstance(value, fake_tensor.FakeTensor):
                self._mode = value.fake_mode
                break
        # The first graph's types are from AOTAutograd's own fake run, so they need no other.
        self._checked = {node: self._state(node) for node in graph.nodes}
        self._faults: Dict[Any, str] = {}

    def fault(self) -> "Optional[str]":
        """Return the graph's first fault, "" if it has none, or None if it declares no types."""
        if self._mode is None:
            return None
        present: Set[Any] = set()
        for node in self._in_order():
            present.add(node)
            if not are_same_objects(self._checked.get(node, ()), self._state(node)):
                self._check(node)
                self._checked[node] = self._state(node)
        # A fault stays with its node, though Inductor later declares whatever the node gives.
        self._faults = {node: text for node, text in self._faults.items() if node in present}
        return next(iter(self._faults.values()), "")

    def output_types(self) -> "List[Optional[str]]":
        """Return the types of the graph's outputs, as of the last call of `fault`."""
        (output,) = (node for node in self._graph.nodes if node.op == "output")
        arguments, _ = self._operands(output)
        return [type_of(value) for value in pytree.tree_leaves(arguments)]

    def _in_order(self) -> "List[Any]":
        """List the nodes, each after its inputs. A pass may leave that to a later one."""
        ordered = []
        seen = set()
        pending = [(node, False) for node in reversed(self._graph.nodes)]
        while pending:
            node, is_ready = pending.pop()
            if is_ready:
                ordered.append(node)
            elif node not in seen:
                seen.add(node)
                pending.append((node, True))
                pending.extend((source, False) for source in node.all_input_nodes)
        return ordered

    def _state(self, node: Any) -> "Tuple[Any, ...]":
        """Return the objects that decide the type of `node`, to tell later whether it changed."""
        inputs = (self._values.get(source) for source in node.all_input_nodes)
        return (node.target, node.args, node.kwargs, node.meta.get("val"), *inputs)

    def _operands(self, node: Any) -> Any:
        return torch.fx.map_arg((node.args, node.kwargs), self._values.get)

    def _check(self, node: Any) -> None:
        declared = self._values[node] = node.meta.get("val")
        if not self._can_run(node):
            return
        try:
            computed = self._run(node)
        except _LIMITS:
            return
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            self._faults.setdefault(node, f"{node.target} rejects its operands: {reason}")
            return
        if declared is None:
            self._values[node] = computed
            return
        computed_type = type_of(computed)
        declared_type = type_of(declared)
        if computed_type and declared_type and computed_type != declared_type:
            self._values[node] = computed
            self._faults.setdefault(
                node,
                f"{node.target} gives {computed_type}, but node {node.name} "
                f"declares {declared_type}",
            )

    def _can_run(self, node: Any) -> bool:
        if node.op != "call_function" or "unbacked_bindings" in node.meta:
            return False
        if any(self._values.get(source) is None for source in node.all_input_nodes):
            return False
        if node.target is operator.getitem:
            return True
        if not isinstance(node.target, torch._ops.OpOverload):
            return False
        # An operator that writes could resize a fake tensor which the compiler goes on to use.
        return not node.target._schema.is_mutable

    def _run(self, node: Any) -> Any:
        assert self._mode
        arguments, keywords = self._operands(node)
        with contextlib.ExitStack() as stack:
            if shapes := self._mode.shape_env:
                stack.enter_context(shapes.suppress_guards())
                stack.enter_context(shapes.ignore_fresh_unbacked_symbols())
            with self._mode, enable_python_dispatcher():
                return node.target(*arguments, **keywords)
