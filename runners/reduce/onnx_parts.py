"""Parts of an ONNX model. Where a node is left out, the value that it really had is fed instead."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from zoowatch_probe.formats.onnx_files import graphs

_LARGEST_SHAPE = 8  # elements of an int64 tensor that is taken for a shape or for axes


@dataclass(frozen=True)
class Part:
    nodes: tuple[int, ...]
    frozen: frozenset[str] = frozenset()  # inputs that have become constants
    hidden: frozenset[str] = frozenset()  # outputs that are left out
    # In turn: every axis of this size gets that size; with an axis, only the inputs' one.
    sizes: tuple[tuple[int | None, int, int], ...] = ()


@dataclass(frozen=True)
class Piece:
    model: Any
    inputs: dict[str, Any]


def reads_of(node: Any) -> list[str]:
    """With what its subgraphs take from around them."""
    names = list(node.input)
    for attribute in node.attribute:
        for body in [*([attribute.g] if attribute.HasField("g") else []), *attribute.graphs]:
            inner = list(graphs(body))
            own = {each.name for g in inner for each in [*g.input, *g.initializer]}
            own |= {name for g in inner for each in g.node for name in each.output}
            used = [name for g in inner for each in g.node for name in each.input]
            names += [
                n for n in [*used, *(o.name for g in inner for o in g.output)] if n not in own
            ]
    return [name for name in dict.fromkeys(names) if name]


class Parts:
    def __init__(self, model: Any, values: Mapping[str, Any]) -> None:
        """`values` has the inputs, and as many of the nodes' outputs as are known."""
        self._model, self._values = model, values
        self._nodes = list(model.graph.node)
        self._reads = list(map(reads_of, self._nodes))
        self._constants = {each.name: each for each in model.graph.initializer}
        self._declared = {each.name: each for each in model.graph.input}
        self._makers = {
            name: i for i, node in enumerate(self._nodes) for name in node.output if name
        }
        self._read = {name for names in self._reads for name in names}
        self._results = {each.name for each in model.graph.output}
        self._static: set[int] = set()
        for index, names in enumerate(self._reads):
            if all(n in self._constants or self._makers.get(n) in self._static for n in names):
                self._static.add(index)

    def whole(self) -> Part:
        """Nodes that only prepare constants stand right before their first use."""
        order: dict[int, None] = {}

        def place(index: int) -> None:
            waiting = [index]
            while waiting:
                makers = (self._makers.get(name) for name in self._reads[waiting[-1]])
                missing = [maker for maker in makers if maker is not None and maker not in order]
                if missing:
                    waiting += missing[::-1]
                else:
                    order[waiting.pop()] = None

        for index in sorted(range(len(self._nodes)), key=lambda index: index in self._static):
            place(index)
        return Part(tuple(order))

    def with_nodes(self, part: Part, nodes: Sequence[int]) -> Part | None:
        """Constants that nothing uses any more go too, unless they are all there is."""
        needed, kept = set(self._results), []
        for index in reversed(nodes):
            if index not in self._static or needed & set(self._nodes[index].output):
                needed |= set(self._reads[index])
                kept.append(index)
        made = replace(part, nodes=tuple(kept[::-1] or nodes))
        known = (
            isinstance(self._values.get(name), np.ndarray)
            for name in self._cuts(made)
            if name not in self._declared
        )
        return made if nodes and all(known) else None

    def with_fewer_ends(self, part: Part) -> Iterator[Part]:
        outputs, inputs = self._outputs(part), list(self.piece(part).inputs)
        for name in outputs[::-1] if len(outputs) > 1 else ():
            yield replace(part, hidden=part.hidden | {name})
        for name in inputs[::-1] if len(inputs) > 1 else ():
            if isinstance(self._values[name], np.ndarray):
                yield replace(part, frozen=part.frozen | {name})

    def with_smaller_sizes(self, part: Part) -> Iterator[Part]:
        piece = self.piece(part)
        shapes = [value.shape for value in piece.inputs.values() if isinstance(value, np.ndarray)]
        everywhere = {
            n
            for shape in [*shapes, *(t.dims for t in piece.model.graph.initializer)]
            for n in shape
        }
        axes = {(axis, size) for shape in shapes for axis, size in enumerate(shape)}
        places: list[tuple[int | None, int]] = [*((None, size) for size in everywhere), *axes]
        for axis, size in sorted(places, key=lambda each: (-each[1], each[0] is not None, each[0])):
            for smaller in sorted(n for n in {1, 2, size // 2} if 0 < n < size):
                yield replace(part, sizes=(*part.sizes, (axis, size, smaller)))

    def piece(self, part: Part) -> Piece:
        inputs, constants = {}, []
        for name in self._cuts(part):
            value = self._values[name]
            is_shape = name not in self._declared and value.dtype == np.int64 and value.ndim < 2
            if name in part.frozen or (is_shape and value.size <= _LARGEST_SHAPE):
                constants.append(numpy_helper.from_array(_resized(value, part, not is_shape), name))
            else:
                inputs[name] = _resized(value, part, is_input=True)
        for name in dict.fromkeys(name for index in part.nodes for name in self._reads[index]):
            if tensor := self._constants.get(name):
                is_touched = any(axis is None for axis, *_ in part.sizes)
                value = _resized(numpy_helper.to_array(tensor), part, False) if is_touched else None
                constants.append(tensor if value is None else numpy_helper.from_array(value, name))
        graph = helper.make_graph(
            [self._nodes[index] for index in part.nodes],
            self._model.graph.name or "reduced",
            [self._input(name, value) for name, value in inputs.items()],
            [self._output(name) for name in self._outputs(part)],
            constants,
        )
        model = helper.make_model(
            graph, opset_imports=self._model.opset_import, functions=self._model.functions
        )
        model.ir_version = max(self._model.ir_version, 4)  # Before, constants had to be inputs too.
        model = shape_inference.infer_shapes(model, data_prop=True)
        del model.graph.value_info[:]
        return Piece(model, inputs)

    def _cuts(self, part: Part) -> list[str]:
        inside = set(part.nodes)
        names = dict.fromkeys(name for index in part.nodes for name in self._reads[index])
        return [n for n in names if n not in self._constants and self._makers.get(n) not in inside]

    def _outputs(self, part: Part) -> list[str]:
        """The model's own, and what has lost its readers."""
        read = {name for index in part.nodes for name in self._reads[index]}
        made = [name for index in part.nodes for name in self._nodes[index].output if name]
        wanted = [n for n in made if n in self._results or (n not in read and n in self._read)]
        return [name for name in wanted if name not in part.hidden] or wanted or made[-1:]

    def _input(self, name: str, value: Any) -> Any:
        if name not in self._declared:
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
        declared = onnx.ValueInfoProto()
        declared.CopyFrom(self._declared[name])
        for dim, size in zip(
            declared.type.tensor_type.shape.dim,
            np.shape(value) if isinstance(value, np.ndarray) else (),
            strict=False,
        ):
            if dim.HasField("dim_value"):
                dim.dim_value = size
        return declared

    def _output(self, name: str) -> Any:
        value = self._values.get(name)
        if not isinstance(value, np.ndarray):
            own = (each for each in self._model.graph.output if each.name == name)
            return next(own, helper.make_empty_tensor_value_info(name))
        code = helper.np_dtype_to_tensor_dtype(value.dtype)
        return helper.make_tensor_value_info(name, code, [None] * value.ndim)


def _resized(value: Any, part: Part, is_input: bool) -> Any:
    for axis, size, smaller in part.sizes if isinstance(value, np.ndarray) else ():
        if (
            axis is None
            and value.dtype == np.int64
            and value.ndim == 1
            and value.size <= _LARGEST_SHAPE
            and not is_input
        ):
            value = np.where(value == size, smaller, value)
        elif axis is None or is_input:
            cut = (
                slice(smaller if n == size and axis in (None, i) else None)
                for i, n in enumerate(value.shape)
            )
            value = np.array(value[tuple(cut)])
    return value
