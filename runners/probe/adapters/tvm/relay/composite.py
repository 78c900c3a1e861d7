"""The `composite` pipeline on Relay: what an accelerator's backend does to a QNN graph."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections import Counter
from typing import Any

import tvm
from tvm import relay

from ....adapter import Skip
from ....factories import NoSuchPass

OUR_TARGET = "zoowatch"


def composite_passes(patterns: str | None) -> list[Any]:
    """`patterns` is a registered table's name, or "MODULE:NAME" for one that MODULE registers."""
    transform = relay.transform
    if not hasattr(transform, "MergeCompilerRegions"):
        raise Skip("This build cannot partition a graph.")
    module, _, target = (patterns or OUR_TARGET).rpartition(":")
    table = _registered(module, target) if patterns else _patterns(target)
    passes = [transform.InferType()]
    # QDQ graphs arrive as float operators, and this is what makes them QNN.
    if hasattr(transform, "FakeQuantizationToInteger"):
        passes.append(transform.FakeQuantizationToInteger())
    return [
        *passes,
        transform.MergeComposite(table),
        transform.AnnotateTarget(target),
        transform.MergeCompilerRegions(),
        transform.PartitionGraph(),
    ]


def _registered(module: str, name: str) -> list[Any]:
    built_in = f"tvm.relay.op.contrib.{name}"
    if module or importlib.util.find_spec(built_in):
        importlib.import_module(module or built_in)
    table = importlib.import_module("tvm.relay.op.contrib.register").get_pattern_table(name)
    if table is None:
        raise NoSuchPass(
            f'no pattern table {name} is registered in this build. Write "MODULE:{name}".'
        )
    return list(table)


def _patterns(target: str) -> list[Any]:
    if not importlib.util.find_spec("tvm.relay.dataflow_pattern"):
        raise Skip("This build has no pattern language.")
    language = importlib.import_module("tvm.relay.dataflow_pattern")

    def op(name: str, count: int, *first: Any) -> Any:
        return language.is_op(name)(
            *first, *(language.wildcard() for _ in range(count - len(first)))
        )

    def clipped(data: Any) -> Any:
        return op("clip", 1, data) | data

    def layer(name: str) -> Any:
        product = op(name, 6)
        biased = op("nn.bias_add", 2, product) | op("add", 2, product) | product
        # A ReLU before the rounding arrives as a maximum with the zero point.
        return clipped(op("qnn.requantize", 5, op("maximum", 2, biased) | biased))

    # AnnotateTarget takes what stands before the first dot for the target.
    return [
        (f"{target}.qnn_conv2d", layer("qnn.conv2d")),
        (f"{target}.qnn_dense", layer("qnn.dense")),
        (f"{target}.qnn_add", clipped(op("qnn.add", 8))),
    ]


def _attribute(function: Any, name: str) -> str | None:
    if not isinstance(function, relay.Function) or not function.attrs or name not in function.attrs:
        return None
    return str(function.attrs[name])


def count_composites(module: Any) -> Counter[str]:
    counts: Counter[str] = Counter()

    def visit(expr: Any) -> None:
        name = _attribute(expr.op, "Composite") if isinstance(expr, relay.Call) else None
        if name:
            counts[name.replace(f"{OUR_TARGET}.", "")] += 1

    for _, function in module.functions.items():
        if isinstance(function, relay.Function):
            relay.analysis.post_order_visit(function, visit)
    return counts


def without_partitions(module: Any) -> Any:
    """Inline the partitions, so that TVM compiles what they hold, with no external codegen."""
    functions = dict(module.functions.items())
    external = {
        name: function for name, function in functions.items() if _attribute(function, "Compiler")
    }

    class Inliner(relay.ExprMutator):  # type: ignore[misc]
        def visit_call(self, call: Any) -> Any:
            callee = external.get(call.op, call.op)
            if not (_attribute(callee, "Compiler") or _attribute(callee, "Composite")):
                return super().visit_call(call)
            return relay.bind(
                self.visit(callee.body), dict(zip(callee.params, map(self.visit, call.args)))
            )

    if not external:
        return module
    # The mutator recurses once for each layer of the network.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))
    kept = {
        name: Inliner().visit(function)
        for name, function in functions.items()
        if name not in external
    }
    return tvm.IRModule(kept, dict(module.type_definitions.items()))
