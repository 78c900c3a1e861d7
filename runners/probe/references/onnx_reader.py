"""ONNX models: onnx's checker, then ONNX Runtime with its optimisations off."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.onnx_files import TEXT_FORMS, ExternalDataError, all_graphs, load_onnx
from zoowatch_probe.formats.reader import (
    ROUNDING_OPERATORS,
    Builder,
    Input,
    Invalid,
    NoReference,
    Reader,
    Rejected,
    Unreadable,
    is_quantized,
)
from zoowatch_probe.outputs.noise import HALVES
from zoowatch_probe.references.onnx_noise import DRAWS, new_draws, widened
from zoowatch_probe.references.onnx_operands import quantization_step, suitable_values
from zoowatch_probe.references.onnx_opsets import drop_blank_inputs, in_other_opsets, opset_of
from zoowatch_probe.references.onnx_saturation import avoid_saturation
from zoowatch_probe.references.onnx_sessions import plain_session

# These pass indices on unchanged from their first input.
_KEEPS_VALUES = {
    "Cast",
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
}

_LACKS = re.compile(
    r"NOT_IMPLEMENTED|not (a )?registered|No Op registered|unsupported|not (yet )?support"
    r"|only supports?|not implemented|opset|bad_alloc|allocate memory",
    re.IGNORECASE,
)
_REFUSES = re.compile(r"INVALID_GRAPH|INVALID_ARGUMENT|InferenceError|Type Error|Non-zero status")
# ONNX Runtime's preamble, and the C++ file and function that raised.
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(?:cc|h):\d+ .*?\)(?: const)?(?: \[.*?\])? "
)
_LARGEST_PROTO = 2**31 - 2**20

# Registering the operators takes longer than checking a model, so do it once, before any fork.
onnx.defs.has("Add")


class OnnxReader(Reader):
    def __init__(self, path: Path, builder: Builder | None = None) -> None:
        self._model = _open(path)
        self._as_given = self._model  # ONNX Runtime may come to run it in another opset.
        self._path = path
        self._session: Any = None
        self._widened: dict[bool, Any] = {}  # sessions, by whether they add noise
        self._random = np.random.RandomState(0)
        self._nodes: list[Any] = []
        for graph in all_graphs(self._model):
            self._nodes.extend(graph.node)
        self._producers: dict[str, Any] = {}
        for node in self._nodes:
            self._producers.update(dict.fromkeys(node.output, node))
        main = self._model.graph
        self._constants = {tensor.name: tensor for tensor in main.initializer}
        self._fed = [value for value in main.input if value.name not in self._constants]
        self._add_constant_nodes()

        self.inputs = [self._describe(value) for value in self._fed]
        self.operators = sorted({node.op_type for node in self._nodes})
        self.dtypes = self._dtype_names()
        self.quantized = is_quantized(self.operators)
        self.output_names = [value.name for value in main.output]
        self.output_steps = [self._step(name) for name in self.output_names]

    def _add_constant_nodes(self) -> None:
        fed_names = {value.name for value in self._fed}
        for node in self._nodes:
            if node.op_type != "Constant" or not node.output or not node.attribute:
                continue
            # Inside a function or a subgraph, a constant may have an input's name.
            if node.attribute[0].HasField("t") and node.output[0] not in fed_names:
                self._constants[node.output[0]] = node.attribute[0].t

    def _dtype_names(self) -> list[str]:
        """List the dtypes of the model's constants, inputs, outputs and casts."""
        codes = {tensor.data_type for tensor in self._constants.values()}
        for value in [*self._fed, *self._model.graph.output]:
            codes.add(value.type.tensor_type.elem_type)
        for node in self._nodes:
            if node.op_type == "Cast":
                codes.update(attribute.i for attribute in node.attribute if attribute.name == "to")
        return sorted(dtype.name for dtype in map(_dtype, codes) if dtype is not None)

    def check(self) -> None:
        """Raise Invalid only if ONNX Runtime agrees, as the checker refuses many sound exports."""
        has_newer_opset = opset_of(self._model) > onnx.defs.onnx_opset_version()
        if has_newer_opset or self._model.ir_version > onnx.IR_VERSION:
            return  # Newer than the checker, which is no fault.
        content = self._content()
        try:
            if not isinstance(content, bytes):
                content = _without_weights(self._path)
            onnx.checker.check_model(content, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            reason = " ".join(str(error).split())
            try:
                self._load()
            except (Invalid, NoReference):
                raise Invalid(f"onnx's checker and the reference refuse it: {reason}") from error
            self.warning = f"Warning: onnx's checker refuses the model: {reason[:300].rstrip('.')}."

    def _load(self) -> None:
        self._name_nodes()
        if self.is_cross_checked:
            drop_blank_inputs(self._model)
        avoid_saturation(self._model)
        try:
            self._session = plain_session(self._content())
        except Exception as error:
            meaning = _meaning(error, Invalid)
            may_restate = self.is_cross_checked and isinstance(meaning, NoReference)
            if not (may_restate and self._load_in_other_opset()):
                raise meaning from error

    def _load_in_other_opset(self) -> bool:
        for restated in in_other_opsets(self._model):
            with suppress(Exception):
                self._session = plain_session(restated.SerializeToString())
                self._model = restated
                return True
        return False

    def run(self, inputs: list[Value]) -> list[Value]:
        if self._session is None:
            self._load()
        try:
            outputs = self._session.run(None, self.by_name(inputs))
        except Exception as error:
            refusal = Rejected if self._model is self._as_given else NoReference
            raise _meaning(error, refusal) from error
        for output, declared in zip(outputs, self._model.graph.output):
            dtype = _dtype(declared.type.tensor_type.elem_type)
            if dtype is not None and output is not None and output.dtype != dtype:
                raise NoReference(f"ONNX Runtime cannot return a tensor of {dtype.name}")
            if isinstance(output, list) and not all(
                isinstance(item, np.ndarray) for item in output
            ):
                raise NoReference("the model returns maps")
        return list(outputs)

    def cross_check(self, inputs: list[Value], outputs: list[Value]) -> list[Value] | None:
        # onnx's evaluator is slow to load, and most models have no use for it.
        from zoowatch_probe.references.onnx_spec.cross_check import outputs_by_the_spec

        return outputs_by_the_spec(self._as_given, self.by_name(inputs), outputs, self.dtypes)

    def run_precisely(self, inputs: list[Value]) -> list[Value] | None:
        if not set(HALVES) & set(self.dtypes):
            return None
        return self._run_widened(inputs, is_noisy=False)

    def run_with_noise(self, inputs: list[Value]) -> list[Value]:
        return self._run_widened(inputs, is_noisy=True)

    def _run_widened(self, inputs: list[Value], is_noisy: bool) -> list[Value]:
        feeds = {}
        for spec, value in zip(self.inputs, inputs):
            is_half = isinstance(value, np.ndarray) and value.dtype.name in HALVES
            feeds[spec.name] = value.astype(np.float32) if is_half else value
        if is_noisy:
            feeds[DRAWS] = new_draws(self._random)
        try:
            if is_noisy not in self._widened:
                self._widened[is_noisy] = None  # If this fails, it is not tried again.
                content = widened(self._model, is_noisy).SerializeToString()
                self._widened[is_noisy] = plain_session(content)
            return list(self._widened[is_noisy].run(None, feeds))
        except Exception as error:
            raise NoReference("ONNX Runtime cannot run the rewritten model") from error

    def inner_values(self, inputs: list[Value]) -> dict[str, Value]:
        """Return what every node makes of `inputs`, where ONNX Runtime can return that.

        Call this instead of `run`, as it adds outputs to the model.
        """
        graph = self._model.graph
        dtypes = {}
        for value in onnx.shape_inference.infer_shapes(self._model).graph.value_info:
            dtypes[value.name] = _dtype(value.type.tensor_type.elem_type)
        produced: set[str] = set()
        for node in graph.node:
            produced.update(node.output)
        names = []
        for name in sorted(produced - {"", *self.output_names}):
            dtype = dtypes.get(name)
            if dtype is None or dtype.kind in "biufO":
                names.append(name)
        graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        return dict(zip([*self.output_names, *names], self.run(inputs)))

    def is_random(self, inputs: list[Value]) -> bool:
        known = self.by_name(inputs)

        def may_be_set(name: str) -> bool:
            if name in self._constants:
                return bool(numpy_helper.to_array(self._constants[name]).any())
            return bool(np.any(known.get(name, True)))

        for node in self._nodes:
            # A Dropout acts only if both its ratio and its training mode are set.
            has_mode = node.op_type == "Dropout" and len(node.input) == 3 and node.input[2]
            if has_mode and all(map(may_be_set, node.input[1:])):
                return True
        return "Bernoulli" in self.operators or super().is_random(inputs)

    def read_tensor(self, path: Path, role: str, index: int) -> tuple[str | None, Value]:
        declared = self._fed if role == "inputs" else self._model.graph.output
        kind = None
        if index < len(declared):
            kind = declared[index].type.WhichOneof("value")
        proto: Any
        convert: Any
        if kind == "sequence_type":
            proto = onnx.SequenceProto()
            convert = numpy_helper.to_list
        elif kind == "optional_type":
            proto = onnx.OptionalProto()
            convert = numpy_helper.to_optional
        else:
            proto = onnx.TensorProto()
            convert = numpy_helper.to_array
        proto.ParseFromString(path.read_bytes())
        return proto.name or None, convert(proto)

    def _content(self) -> Any:
        """Return the model as bytes, or its path if it is too large for one protobuf message."""
        try:
            if self._model.ByteSize() < _LARGEST_PROTO:
                return self._model.SerializeToString()
        except Exception:  # Some protobuf versions cannot even measure such a model.
            pass
        return str(self._path)

    def _name_nodes(self) -> None:
        """Name the nodes that have no name, so that ONNX Runtime's messages say which they mean."""
        taken = {node.name for node in self._nodes}
        for index, node in enumerate(self._nodes):
            name = f"node {index}, which makes {node.output[0] if node.output else 'nothing'}"
            if not node.name and name not in taken:
                node.name = name

    def _describe(self, value: Any) -> Input:
        tensor = value.type.tensor_type
        shape = [_size_or_name(dim) for dim in tensor.shape.dim]
        spec = Input(
            name=value.name,
            dtype=_dtype(tensor.elem_type),
            shape=shape if tensor.HasField("shape") else None,
            bound=self._bound(value.name),
            step=quantization_step(self._model, value.name),
        )
        # Only a scalar or a short vector can be an operator's setting.
        length = shape[0] if shape else 1
        if len(shape) <= 1 and isinstance(length, int) and length < 100:
            spec.suitable = suitable_values(self._model, value.name, length)
        return spec

    def _bound(self, name: str) -> int | None:
        """Return the size of the smallest constant table that the input `name` indexes."""
        carriers = {name}
        bounds = []
        for node in self._nodes:
            if node.op_type in _KEEPS_VALUES and node.input and node.input[0] in carriers:
                carriers.update(node.output)
            elif node.op_type == "Gather" and len(node.input) == 2 and node.input[1] in carriers:
                size = self._table_size(node)
                if size is not None:
                    bounds.append(size)
        return min(bounds, default=None)

    def _table_size(self, gather: Any) -> int | None:
        table = gather.input[0]
        producer = self._producers.get(table)
        if producer is not None and producer.op_type == "DequantizeLinear":
            table = producer.input[0]
        if table not in self._constants:
            return None
        dims = self._constants[table].dims
        axis = next((attribute.i for attribute in gather.attribute if attribute.name == "axis"), 0)
        if -len(dims) <= axis < len(dims):
            return int(dims[axis])
        return None

    def _step(self, name: str) -> float | None:
        """Return the distance between the values of the output `name`, if it is quantized."""
        node = self._producers.get(name)
        if node is None:
            return None
        while node.op_type in _KEEPS_VALUES - {"Cast"} and node.input:
            before = self._producers.get(node.input[0])
            # Only ever go backwards, or a graph with a cycle would keep us here.
            if before is None or self._nodes.index(before) >= self._nodes.index(node):
                return None
            node = before
        if node.op_type == "DequantizeLinear" and len(node.input) > 1:
            scale = self._constants.get(node.input[1])
            if scale is not None:
                return float(numpy_helper.to_array(scale).max())
        if ROUNDING_OPERATORS.fullmatch(node.op_type) and "Dynamic" not in node.op_type:
            return 1.0
        return None


def _open(path: Path) -> Any:
    try:
        model = load_onnx(path)
    except ExternalDataError as error:
        raise Unreadable(str(error)) from error
    except (OSError, MemoryError):
        raise
    except Exception as error:
        if path.suffix.lower() in TEXT_FORMS:
            raise Unreadable(f"onnx cannot parse the text: {_reason_of(error)}") from error
        raise Unreadable(
            f"The file is truncated, corrupt or not ONNX ({error}). Copy or export it again."
        ) from error
    if not model.HasField("graph"):
        raise Unreadable("The file holds no graph: it is truncated or not ONNX.")
    return model


def _reason_of(error: Exception) -> str:
    """Return the start of what a parser's `error` says. onnx's own parser says it in bytes."""
    reason = str(error)
    if error.args and isinstance(error.args[0], bytes):
        reason = error.args[0].decode(errors="replace")
    return " ".join(reason.split())[:500]


def _size_or_name(dim: Any) -> Any:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    return dim.dim_param


def _without_weights(path: Path) -> Any:
    """Load the model at `path`, with the weights that lie in other files turned into inputs.

    The checker refuses data behind links, which is how a hub's cache has it.
    """
    model = onnx.load_model_from_string(path.read_bytes())
    graph = model.graph
    declared = {value.name for value in graph.input}
    for tensor in list(graph.initializer):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        if tensor.name not in declared:
            graph.input.append(
                helper.make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims))
            )
        graph.initializer.remove(tensor)
    return model


def _dtype(code: int) -> Any:
    try:
        return helper.tensor_dtype_to_np_dtype(code)
    except KeyError:
        return None


def _meaning(error: Exception, refusal: type[Exception]) -> Exception:
    """Turn `error` into a `refusal` if it plainly blames the model, and else into NoReference."""
    text = " ".join(_NOISE.sub("", str(error)).split())
    if _LACKS.search(str(error)) or not _REFUSES.search(str(error)):
        return NoReference(f"ONNX Runtime cannot run the model ({text})")
    return refusal(f"ONNX Runtime rejects the model: {text}")
