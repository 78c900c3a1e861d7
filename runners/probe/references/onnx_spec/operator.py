"""The base of the operators that we write for onnx's evaluator."""

from __future__ import annotations

from typing import Any

import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

Array = Any
ML = "ai.onnx.ml"


class Operator(OpRun):
    """An operator that has the name of its class.

    `compute` takes the node's inputs. The node's attributes are in `given`, with the defaults of
    the model's opset, and None for those that have no default.
    """

    def __init__(self, node: Any, run_params: dict[str, Any]) -> None:
        self.opset: int = run_params["opsets"][node.domain]
        schema = onnx.defs.get_schema(node.op_type, self.opset, node.domain)
        super().__init__(node, run_params, schema)
        self.given: dict[str, Any] = {}

    def compute(self, *inputs: Any) -> list[Any]:
        """Return the outputs for `inputs`. Those that the node does not have are dropped."""
        raise NotImplementedError

    def _run(self, *inputs: Any, **attributes: Any) -> tuple[Any, ...]:
        self.given = attributes
        return tuple(self.compute(*inputs)[: len(self.output)])

    def as_onnx_has_it(
        self, *inputs: Array, name: str = "", opset: int = 0, **changes: Any
    ) -> list[Array]:
        """Run onnx's own version of this node on `inputs`, with `changes` to its attributes.

        With a `name` or an `opset`, it runs as that operator, or as that opset defines it.
        """
        feeds = {f"input{index}": value for index, value in enumerate(inputs)}
        outputs = [f"output{index}" for index in range(len(self.output))]
        name = name or self.op_type
        node = helper.make_node(name, list(feeds), outputs, domain=self.domain, **changes)
        for attribute in self.onnx_node.attribute:
            if attribute.name not in changes:
                node.attribute.append(attribute)
        opsets = [helper.make_opsetid(self.domain, opset or self.opset)]
        function = helper.make_function("", "", list(feeds), outputs, [node], opsets)
        return list(ReferenceEvaluator(function).run(None, feeds, attributes={}))


def padded(inputs: tuple[Any, ...], count: int) -> list[Any]:
    """Return `count` inputs, with None for the optional ones that `inputs` leave out."""
    return [*inputs, *[None] * (count - len(inputs))]
