"""A finished sketch as a block of nodes, and a block as a model."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping, Sequence

import onnx
from onnx import helper, numpy_helper, shape_inference

from zoowatch_probe.formats.onnx_files import graphs

from ..graph import IR_VERSION
from .choices import NoModel
from .sketch import FLOATS, Operand, Sketch, code_of
from .values import Array


@dataclass
class Block:
    """A sketch whose template has returned, with the types of its tensors.

    The forms in `forms.py` change a block in place. They add nodes through its `sketch`.
    """

    sketch: Sketch
    outputs: list[str]
    types: dict[str, Any] = field(default_factory=dict)  # of the nodes' outputs, as onnx's protos
    fed: dict[str, Array] = field(default_factory=dict)
    symbolic_axes: int = 0  # how many of each input's first axes have a name for a size
    lists_constants: bool = False  # whether its initializers are among its inputs too

    @classmethod
    def of(cls, sketch: Sketch, outputs: Sequence[str]) -> Block:
        """Infers the types in `sketch`. Raises NoModel if they do not fit together."""
        block = cls(sketch, list(outputs))
        for name, operand in sketch.operands.items():
            if operand.role == "data":
                block.fed[name] = operand.value
        for name, (rank, dtype) in sketch.declared.items():
            block.types[name] = helper.make_tensor_type_proto(code_of(dtype), [None] * rank)
        graph = _inferred(block.unchecked_model()).graph
        for value_info in [*graph.value_info, *graph.output]:
            block.types[value_info.name] = value_info.type
        return block

    def dtype_of(self, name: str) -> str | None:
        """Returns the dtype of `name`, or None unless it is a tensor of a known rank."""
        if name not in self.types:
            return None
        tensor = self.types[name].tensor_type
        if not tensor.elem_type or not tensor.HasField("shape"):
            return None
        return str(helper.tensor_dtype_to_np_dtype(tensor.elem_type).name)

    def shape_of(self, name: str) -> tuple[int | None, ...]:
        dims = self.types[name].tensor_type.shape.dim
        return tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in dims)

    def inputs_with_axes(self) -> list[str]:
        return [name for name, value in self.fed.items() if value.ndim]

    def has_tensor_outputs(self) -> bool:
        return all(self.dtype_of(name) for name in self.outputs)

    def has_float_outputs(self) -> bool:
        return all(self.dtype_of(name) in FLOATS for name in self.outputs)

    def has_subgraphs(self) -> bool:
        for node in self.sketch.nodes:
            if any(attribute.HasField("g") for attribute in node.attribute):
                return True
        return False

    def replace_operand(self, name: str, start: int, replacement: str) -> None:
        """Has the nodes before index `start` read `replacement` in place of `name`.

        The nodes from `start` on compute `replacement`, so they move to the front.
        """
        readers = self.sketch.nodes[:start]
        producers = self.sketch.nodes[start:]
        rename_tensors(readers, {name: replacement})
        self.sketch.nodes[:] = producers + readers

    def feed(self, name: str, value: Array) -> str:
        """Makes `name` an input of the model, which is given `value`."""
        self.sketch.operands[name] = Operand(value, "data")
        self.fed[name] = value
        return name

    def declaration(self, name: str) -> Any:
        """Declares the tensor `name` with its rank, and leaves its sizes to inference."""
        if name not in self.types:
            return helper.make_empty_tensor_value_info(name)
        declared = helper.make_value_info(name, self.types[name])
        for dim in declared.type.tensor_type.shape.dim:
            dim.Clear()
        return declared

    def constants(self) -> list[Any]:
        """Returns an initializer for each operand that a node reads and that is not fed."""
        read: set[str] = set()
        for node in _all_nodes(self.sketch.nodes):
            read.update(node.input)
        initializers = []
        for name, operand in self.sketch.operands.items():
            if name in read and name not in self.fed:
                initializers.append(numpy_helper.from_array(operand.value, name))
        return initializers

    def body(self, inputs: Sequence[Any], constants: Sequence[Any] = ()) -> Any:
        outputs = list(map(self.declaration, self.outputs))
        return helper.make_graph(self.sketch.nodes, "block", inputs, outputs, constants)

    def _inputs(self) -> list[Any]:
        inputs = []
        for name, value in self.fed.items():
            sizes = list(self.sketch.stated_sizes.get(name, value.shape))
            for axis, size in enumerate(value.shape[: self.symbolic_axes]):
                sizes[axis] = f"n{size}"
            inputs.append(helper.make_tensor_value_info(name, code_of(value.dtype), sizes))
        for name, type_proto in self.sketch.unfed.items():
            inputs.append(helper.make_value_info(name, type_proto))
        return inputs

    def unchecked_model(self) -> Any:
        graph = self.body(self._inputs(), self.constants())
        graph.name = self.sketch.template
        if self.lists_constants:
            for tensor in graph.initializer:
                declared = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                graph.input.append(declared)

        # Inference needs to be told the inner tensors that the template had to declare.
        computed: set[str] = set()
        for node in graph.node:
            computed.update(node.output)
        for name in sorted(self.sketch.declared):
            if name in computed and name in self.types and name not in self.outputs:
                graph.value_info.append(self.declaration(name))

        domains = {""} | {node.domain for node in _all_nodes(self.sketch.nodes)}
        opsets = []
        for domain in sorted(domains):
            opsets.append(helper.make_opsetid(domain, self.sketch.opsets[domain]))
        ir_version = max(helper.find_min_ir_version_for(opsets, ignore_unknown=True), IR_VERSION)
        return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)

    def model(self) -> Any:
        """Returns the block as an ONNX model. Raises NoModel if onnx finds it invalid."""
        model = _inferred(self.unchecked_model())
        for graph in graphs(model.graph):
            del graph.value_info[:]
        try:
            onnx.checker.check_model(model)
        except onnx.checker.ValidationError as error:
            raise NoModel(str(error)) from error
        return model


def _all_nodes(nodes: Sequence[Any]) -> Iterator[Any]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _all_nodes(attribute.g.node)


def _inferred(model: Any) -> Any:
    try:
        return shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise NoModel(str(error)) from error


def rename_tensors(nodes: Sequence[Any], new_names: Mapping[str, str]) -> None:
    """Applies `new_names` to the tensors of `nodes`, and to those of their subgraphs."""
    for node in nodes:
        node.input[:] = [new_names.get(name, name) for name in node.input]
        node.output[:] = [new_names.get(name, name) for name in node.output]
        for attribute in node.attribute:
            rename_tensors(attribute.g.node, new_names)


def copied(nodes: Sequence[Any], new_names: dict[str, str], suffix: str) -> list[Any]:
    """Copies `nodes`, and adds `suffix` to the names of the copies and of their outputs.

    The copies read their inputs under `new_names`, to which the outputs' new names are added.
    """
    copies = copy.deepcopy(list(nodes))
    for node in copies:
        node.name += suffix
        for name in node.output:
            if name:
                new_names[name] = name + suffix
    rename_tensors(copies, new_names)
    return copies
