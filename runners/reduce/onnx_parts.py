"""Parts of an ONNX model. Where a node is left out, the value that it really had is fed instead.

The bodies of If and Loop are kept whole.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from zoowatch_probe.formats.onnx_files import graphs

_LARGEST_SHAPE = 8  # elements of an int64 tensor that is taken for a shape or for axes


class Resize(NamedTuple):
    """Cuts the axes that have `size` down to `smaller`."""

    axis: int | None  # None for every axis of inputs and constants; else that one, of inputs only
    size: int
    smaller: int


@dataclass(frozen=True)
class Part:
    nodes: tuple[int, ...]
    frozen: frozenset[str] = frozenset()  # inputs that have become constants
    hidden: frozenset[str] = frozenset()  # outputs that are left out
    sizes: tuple[Resize, ...] = ()  # applied in turn


@dataclass(frozen=True)
class Piece:
    model: Any
    inputs: dict[str, Any]


def reads_of(node: Any) -> list[str]:
    """List the values that `node` reads, with those that its subgraphs take from around them."""
    names = list(node.input)
    for attribute in node.attribute:
        if attribute.HasField("g"):
            names += _outer_names(attribute.g)
        for body in attribute.graphs:
            names += _outer_names(body)
    return [name for name in dict.fromkeys(names) if name]


def _outer_names(body: Any) -> list[str]:
    """List the values that the graph `body` or its subgraphs use, and do not define."""
    defined = set()
    read = []
    returned = []
    for graph in graphs(body):
        defined |= {value.name for value in [*graph.input, *graph.initializer]}
        for node in graph.node:
            defined.update(node.output)
            read += node.input
        returned += [value.name for value in graph.output]
    return [name for name in read + returned if name not in defined]


class Parts:
    """Makes the parts of one model, and turns each into a model of its own."""

    def __init__(self, model: Any, values: Mapping[str, Any]) -> None:
        """`values` has the inputs of `model`, and as many of its nodes' outputs as are known."""
        self._model = model
        self._values = values
        self._nodes = list(model.graph.node)
        self._reads = [reads_of(node) for node in self._nodes]
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._declared = {value.name: value for value in model.graph.input}
        self._results = {value.name for value in model.graph.output}
        self._read_anywhere = set(self._read_by(range(len(self._nodes))))
        self._makers: dict[str, int] = {}  # the node that makes each value
        for index, node in enumerate(self._nodes):
            for name in node.output:
                if name:
                    self._makers[name] = index
        self._static: set[int] = set()  # the nodes that only prepare constants
        for index, names in enumerate(self._reads):
            if all(self._is_static(name) for name in names):
                self._static.add(index)

    def _is_static(self, name: str) -> bool:
        return name in self._constants or self._makers.get(name) in self._static

    def _read_by(self, nodes: Iterable[int]) -> list[str]:
        """List the values that `nodes` read, once each and in order."""
        names = []
        for index in nodes:
            names += self._reads[index]
        return list(dict.fromkeys(names))

    def whole(self) -> Part:
        """Return all the nodes, with each that only prepares a constant just before its use."""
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
        """Return `part` with only `nodes`, or None if that needs a value that is unknown.

        Nodes that prepare constants which nothing uses any more go too, unless no other is left.
        """
        if not nodes:
            return None
        needed = set(self._results)
        kept = []
        for index in reversed(nodes):
            if index not in self._static or needed & set(self._nodes[index].output):
                needed.update(self._reads[index])
                kept.append(index)
        kept.reverse()
        smaller = replace(part, nodes=tuple(kept or nodes))
        for name in self._cuts(smaller):
            if name not in self._declared and not isinstance(self._values.get(name), np.ndarray):
                return None
        return smaller

    def has_whole_outputs(self, part: Part) -> bool:
        """Tell whether `part` has just the model's own outputs, in their order and sizes."""
        names = [value.name for value in self._model.graph.output]
        return self._outputs(part) == names and not part.sizes

    def with_fewer_ends(self, part: Part) -> Iterator[Part]:
        """Yield `part` without each output in turn, and then with each input as a constant."""
        outputs = self._outputs(part)
        inputs = list(self.piece(part).inputs)
        if len(outputs) > 1:
            for name in reversed(outputs):
                yield replace(part, hidden=part.hidden | {name})
        if len(inputs) > 1:
            for name in reversed(inputs):
                if isinstance(self._values[name], np.ndarray):
                    yield replace(part, frozen=part.frozen | {name})

    def with_smaller_sizes(self, part: Part) -> Iterator[Part]:
        """Yield `part` with one size cut: the largest first, and everywhere before on one axis."""
        piece = self.piece(part)
        input_axes: dict[int, set[int]] = defaultdict(set)  # by size
        for value in piece.inputs.values():
            if isinstance(value, np.ndarray):
                for axis, size in enumerate(value.shape):
                    input_axes[size].add(axis)
        sizes = set(input_axes)
        for tensor in piece.model.graph.initializer:
            sizes.update(tensor.dims)
        for size in sorted(sizes, reverse=True):
            for where in [None, *sorted(input_axes[size])]:
                for smaller in sorted({1, 2, size // 2}):
                    if 0 < smaller < size:
                        yield replace(part, sizes=(*part.sizes, Resize(where, size, smaller)))

    def piece(self, part: Part) -> Piece:
        """Build the model that `part` describes, and the inputs to feed it."""
        inputs = {}
        constants = []
        for name in self._cuts(part):
            value = self._values[name]
            is_shape = name not in self._declared and value.dtype == np.int64 and value.ndim < 2
            if name in part.frozen or (is_shape and value.size <= _LARGEST_SHAPE):
                value = _resized(value, part, is_input=not is_shape)
                constants.append(numpy_helper.from_array(value, name))
            else:
                inputs[name] = _resized(value, part, is_input=True)
        constants += self._constants_of(part)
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

    def _constants_of(self, part: Part) -> list[Any]:
        """Return the model's own constants that `part` reads, at the part's sizes."""
        is_resized = any(resize.axis is None for resize in part.sizes)
        tensors = []
        for name in self._read_by(part.nodes):
            if name not in self._constants:
                continue
            tensor = self._constants[name]
            if is_resized:
                value = _resized(numpy_helper.to_array(tensor), part, is_input=False)
                tensor = numpy_helper.from_array(value, name)
            tensors.append(tensor)
        return tensors

    def _cuts(self, part: Part) -> list[str]:
        """List the values that `part` reads, and that are neither constants nor made inside it."""
        inside = set(part.nodes)
        cuts = []
        for name in self._read_by(part.nodes):
            if name not in self._constants and self._makers.get(name) not in inside:
                cuts.append(name)
        return cuts

    def _outputs(self, part: Part) -> list[str]:
        """List the outputs of `part`: the model's own, and the values that lost their readers."""
        produced: list[str] = []
        for index in part.nodes:
            produced += filter(None, self._nodes[index].output)
        orphaned = self._read_anywhere - set(self._read_by(part.nodes))
        outputs = [name for name in produced if name in self._results or name in orphaned]
        shown = [name for name in outputs if name not in part.hidden]
        return shown or outputs or produced[-1:]  # A model needs at least one.

    def _input(self, name: str, value: Any) -> Any:
        """Declare the input `name` for `value`. A dimension that was symbolic stays so."""
        if name not in self._declared:
            element = helper.np_dtype_to_tensor_dtype(value.dtype)
            return helper.make_tensor_value_info(name, element, value.shape)
        declared = onnx.ValueInfoProto()
        declared.CopyFrom(self._declared[name])
        if isinstance(value, np.ndarray):
            for dim, size in zip(declared.type.tensor_type.shape.dim, value.shape, strict=False):
                if dim.HasField("dim_value"):
                    dim.dim_value = size
        return declared

    def _output(self, name: str) -> Any:
        value = self._values.get(name)
        if isinstance(value, np.ndarray):
            element = helper.np_dtype_to_tensor_dtype(value.dtype)
            return helper.make_tensor_value_info(name, element, [None] * value.ndim)
        for declared in self._model.graph.output:
            if declared.name == name:
                return declared
        return helper.make_empty_tensor_value_info(name)


def _resized(value: Any, part: Part, is_input: bool) -> Any:
    """Cut `value` to the sizes of `part`. In a constant that is a shape, change those sizes."""
    if not isinstance(value, np.ndarray):
        return value
    for resize in part.sizes:
        if resize.axis is not None and not is_input:
            continue
        is_shape = value.dtype == np.int64 and value.ndim == 1 and value.size <= _LARGEST_SHAPE
        if is_shape and not is_input:
            value = np.where(value == resize.size, resize.smaller, value)
            continue
        cuts = [slice(None)] * value.ndim
        for axis, size in enumerate(value.shape):
            if size == resize.size and resize.axis in (None, axis):
                cuts[axis] = slice(resize.smaller)
        value = np.array(value[tuple(cuts)])
    return value
