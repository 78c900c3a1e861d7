"""Restates a model for ONNX Runtime, which lacks some opsets and refuses some valid spellings.

Most versions of an operator mean what their neighbours do, but nothing here checks that. So such a
model's outputs count only if the second reference gives them too, for the model as it was.
"""

from __future__ import annotations

from typing import Any, Iterator

import onnx

from zoowatch_probe.formats.onnx_files import all_graphs

_OLDEST_SUPPORTED = 7
_FULLY_SUPPORTED = 21  # ONNX Runtime adds the kernels of later opsets one by one.
# Opset 7 dropped these. They were hints, or switched on what is now always done.
_DROPPED = ("broadcast", "consumed_inputs", "is_test", "output_sequence")


def opset_of(model: Any) -> int:
    """Return the version of ONNX's own domain in `model`, or 0 if it has none."""
    return int(max([opset.version for opset in model.opset_import if not opset.domain], default=0))


def in_other_opsets(model: Any) -> Iterator[Any]:
    """Yield copies of `model` in opsets that ONNX Runtime may run instead, the nearest first."""
    own = opset_of(model)
    if 0 < own < _OLDEST_SUPPORTED:
        yield _restated(model, _OLDEST_SUPPORTED)
    for version in range(own - 1, _FULLY_SUPPORTED - 1, -1):
        yield _restated(model, version)


def drop_blank_inputs(model: Any) -> None:
    """Drop the inputs named "" at the end of each node of `model`. The spec makes that the same."""
    for graph in all_graphs(model):
        for node in graph.node:
            # A Loop has its two optional inputs even if it carries no values.
            while node.input and not node.input[-1] and node.op_type != "Loop":
                node.input.pop()


def _restated(model: Any, version: int) -> Any:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for opset in copy.opset_import:
        if not opset.domain:
            opset.version = version
    for graph in all_graphs(copy):
        for node in graph.node:
            for attribute in list(node.attribute):
                if attribute.name in _DROPPED:
                    node.attribute.remove(attribute)
    return copy
