"""The `composite` pipeline on Relay: what an accelerator's backend does to a QNN graph.

Reproducers include this file as it is, so it imports nothing of ours, and nothing from __future__.
"""

import importlib
import importlib.util
import sys
from typing import Any, List, Optional

import tvm
from tvm import relay

OUR_TARGET = "zoowatch"


def composite_passes(patterns: Optional[str]) -> List[Any]:
    """Return the passes that partition a module, by our own patterns or by `patterns`.

    That is a registered table's name, or "MODULE:NAME" for one that MODULE registers.
    """
    transform = relay.transform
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


def _registered(module: str, name: str) -> List[Any]:
    built_in = f"tvm.relay.op.contrib.{name}"
    if module or importlib.util.find_spec(built_in):
        importlib.import_module(module or built_in)
    table = importlib.import_module("tvm.relay.op.contrib.register").get_pattern_table(name)
    if table is None:
        raise LookupError(
            f'no pattern table {name} is registered in this build. Write "MODULE:{name}".'
        )
    return list(table)


def _patterns(target: str) -> List[Any]:
    language = importlib.import_module("tvm.relay.dataflow_pattern")

    def op(name: str, count: int, *first: Any) -> Any:
        """Match the operator `name` with `count` operands, which begin with `first`."""
        rest = [language.wildcard() for _ in range(count - len(first))]
        return language.is_op(name)(*first, *rest)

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


def attribute(function: Any, name: str) -> Optional[str]:
    if not isinstance(function, relay.Function) or not function.attrs or name not in function.attrs:
        return None
    return str(function.attrs[name])


def without_partitions(module: Any) -> Any:
    """Inline the partitions, so that TVM compiles what they hold, with no external codegen."""
    functions = dict(module.functions.items())
    external = {
        name: function for name, function in functions.items() if attribute(function, "Compiler")
    }

    class Inliner(relay.ExprMutator):  # type: ignore[misc]
        def visit_call(self, call: Any) -> Any:
            callee = external.get(call.op, call.op)
            if not (attribute(callee, "Compiler") or attribute(callee, "Composite")):
                return super().visit_call(call)
            body = self.visit(callee.body)
            arguments = dict(zip(callee.params, map(self.visit, call.args)))
            return relay.bind(body, arguments)

    if not external:
        return module
    # The mutator recurses once for each layer of the network.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))
    kept = {}
    for name, function in functions.items():
        if name not in external:
            kept[name] = Inliner().visit(function)
    return tvm.IRModule(kept, dict(module.type_definitions.items()))
