"""A finished sketch as a block of nodes, and a block as a model."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

import onnx
from onnx import helper, numpy_helper, shape_inference

from zoowatch_probe.formats.onnx_files import graphs

from ..graph import IR_VERSION
from .choices import NoModel
from .sketch import Operand, Sketch, code_of
from .values import Array


@dataclass
class Block:
    """`forms.py` changes it in place. New nodes come from its sketch."""

    sketch: Sketch
    outputs: list[str]
    types: dict[str, Any] = field(default_factory=dict)  # of the nodes' outputs, as onnx's protos
    fed: dict[str, Array] = field(default_factory=dict)
    symbolic_axes: int = 0  # how many of each input's first axes have a name for a size

    @classmethod
    def of(cls, sketch: Sketch, outputs: Sequence[str]) -> Block:
        block = cls(sketch, list(outputs))
        block.fed = {k: v.value for k, v in sketch.operands.items() if v.role == "data"}
        for name, (rank, dtype) in sketch.declared.items():
            block.types[name] = helper.make_tensor_type_proto(code_of(dtype), [None] * rank)
        graph = _inferred(block.unchecked_model()).graph
        block.types.update((each.name, each.type) for each in [*graph.value_info, *graph.output])
        return block

    def dtype_of(self, name: str) -> str | None:
        """None for what is no tensor of a known rank."""
        tensor = self.types[name].tensor_type if name in self.types else None
        if tensor is None or not tensor.elem_type or not tensor.HasField("shape"):
            return None
        return str(helper.tensor_dtype_to_np_dtype(tensor.elem_type).name)

    def shape_of(self, name: str) -> tuple[int | None, ...]:
        dims = self.types[name].tensor_type.shape.dim
        return tuple(each.dim_value if each.HasField("dim_value") else None for each in dims)

    def insert(self, start: int) -> None:
        """Moves the nodes from `start` on to the front."""
        nodes = self.sketch.nodes
        nodes[:] = [*nodes[start:], *nodes[:start]]

    def replace_operand(self, name: str, start: int, made: str) -> None:
        """The nodes from `start` on make `made`, which all others now read instead of `name`."""
        renamed(self.sketch.nodes[:start], {name: made})
        self.insert(start)

    def feed(self, name: str, value: Array) -> str:
        self.sketch.operands[name], self.fed[name] = Operand(value, "data"), value
        return name

    def declaration(self, name: str) -> Any:
        """With its rank, and sizes left for inference to fill in."""
        if name not in self.types:
            return helper.make_empty_tensor_value_info(name)
        declared = helper.make_value_info(name, self.types[name])
        for dim in declared.type.tensor_type.shape.dim:
            dim.Clear()
        return declared

    def constants(self) -> list[Any]:
        read = {name for g in graphs(self.body([])) for node in g.node for name in node.input}
        operands = self.sketch.operands.items()
        return [
            numpy_helper.from_array(each.value, name)
            for name, each in operands
            if name in read and name not in self.fed
        ]

    def body(self, inputs: Sequence[Any], constants: Sequence[Any] = ()) -> Any:
        outputs = list(map(self.declaration, self.outputs))
        return helper.make_graph(self.sketch.nodes, "block", inputs, outputs, constants)

    def unchecked_model(self) -> Any:
        inputs = [
            helper.make_tensor_value_info(
                name,
                code_of(value.dtype),
                [f"n{n}" if i < self.symbolic_axes else n for i, n in enumerate(value.shape)],
            )
            for name, value in self.fed.items()
        ]
        inputs += [helper.make_value_info(*each) for each in self.sketch.unfed.items()]
        graph = self.body(inputs, self.constants())
        graph.name = self.sketch.template
        inner = self.sketch.declared.keys() & self.types.keys() - set(self.outputs)
        made = {name for node in graph.node for name in node.output}
        graph.value_info.extend(map(self.declaration, sorted(inner & made)))
        domains = {"", *(node.domain for each in graphs(graph) for node in each.node)}
        opsets = [helper.make_opsetid(each, self.sketch.opsets[each]) for each in sorted(domains)]
        version = max(helper.find_min_ir_version_for(opsets, ignore_unknown=True), IR_VERSION)
        return helper.make_model(graph, opset_imports=opsets, ir_version=version)

    def model(self) -> Any:
        """Raises NoModel if onnx finds it invalid."""
        model = _inferred(self.unchecked_model())
        for graph in graphs(model.graph):
            del graph.value_info[:]
        try:
            onnx.checker.check_model(model)
        except onnx.checker.ValidationError as error:
            raise NoModel(str(error)) from error
        return model


def _inferred(model: Any) -> Any:
    try:
        return shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise NoModel(str(error)) from error


def renamed(nodes: Sequence[Any], names: Mapping[str, str]) -> None:
    """Also inside their subgraphs."""
    for node in nodes:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for attribute in node.attribute:
            renamed(attribute.g.node, names)


def copied(nodes: Sequence[Any], names: dict[str, str], suffix: str) -> list[Any]:
    """With outputs of their own, which are added to `names`."""
    copies = copy.deepcopy(list(nodes))
    for node in copies:
        node.name += suffix
        names.update((name, f"{name}{suffix}") for name in node.output if name)
    renamed(copies, names)
    return copies
