"""ONNX models: onnx's checker, then ONNX Runtime with its optimisations off."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.onnx_files import ExternalDataError, all_graphs, load_onnx
from zoowatch_probe.formats.reader import (
    ROUNDING_OPERATORS,
    Builder,
    Input,
    Invalid,
    NoReference,
    Reader,
    Rejected,
    Unreadable,
)
from zoowatch_probe.references.onnx_operands import quantization_step, suitable_values
from zoowatch_probe.references.onnx_saturation import avoid_saturation

# These pass indices on unchanged from their first input.
_KEEPS_VALUES = {"Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Tile"}
_KEEPS_VALUES |= {"Transpose", "Unsqueeze"}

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
        try:
            self._model = model = load_onnx(path)
        except ExternalDataError as error:
            raise Unreadable(str(error)) from error
        except (OSError, MemoryError):
            raise
        except Exception as error:
            raise Unreadable(
                f"The file is truncated, corrupt or not ONNX ({error}). Copy or export it again."
            ) from error
        if not model.HasField("graph"):
            raise Unreadable("The file holds no graph: it is truncated or not ONNX.")
        self._path = path
        self._session: Any = None
        self._nodes = [node for graph in all_graphs(model) for node in graph.node]
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._fed = [each for each in model.graph.input if each.name not in self._constants]
        # Inside a function or a subgraph, a constant may have an input's name.
        fed = {each.name for each in self._fed}
        self._constants.update(
            (node.output[0], node.attribute[0].t)
            for node in self._nodes
            if node.op_type == "Constant" and node.output and node.attribute
            if node.attribute[0].HasField("t") and node.output[0] not in fed
        )
        self._producers = {name: node for node in self._nodes for name in node.output}
        self.inputs = [self._describe(each) for each in self._fed]
        self.operators = sorted({node.op_type for node in self._nodes})
        codes = {tensor.data_type for tensor in self._constants.values()}
        codes |= {_tensor_type(each).elem_type for each in [*self._fed, *model.graph.output]}
        codes |= {
            a.i for n in self._nodes if n.op_type == "Cast" for a in n.attribute if a.name == "to"
        }
        self.dtypes = sorted(dtype.name for dtype in map(_dtype, codes) if dtype is not None)
        self.quantized = any(map(ROUNDING_OPERATORS.fullmatch, self.operators))
        self.output_names = [each.name for each in model.graph.output]
        self.output_steps = [self._step(each.name) for each in model.graph.output]

    def check(self) -> None:
        versions = [each.version for each in self._model.opset_import if not each.domain]
        if (
            self._model.ir_version > onnx.IR_VERSION
            or max(versions, default=0) > onnx.defs.onnx_opset_version()
        ):
            return  # Newer than the checker, which is no fault.
        content = self._content()
        try:
            checked = content if isinstance(content, bytes) else _without_weights(self._path)
            onnx.checker.check_model(checked, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            reason = " ".join(str(error).split())
            try:
                self._load()
            except (Invalid, NoReference):
                raise Invalid(f"onnx's checker and the reference refuse it: {reason}") from error
            self.warning = f"Warning: onnx's checker refuses the model: {reason[:300].rstrip('.')}."

    def _load(self) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._name_nodes()
        avoid_saturation(self._model)
        try:
            self._session = onnxruntime.InferenceSession(
                self._content(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:
            raise _meaning(error, Invalid) from error

    def run(self, inputs: list[Value]) -> list[Value]:
        if self._session is None:
            self._load()
        try:
            outputs = self._session.run(None, {i.name: v for i, v in zip(self.inputs, inputs)})
        except Exception as error:
            raise _meaning(error, Rejected) from error
        for output, declared in zip(outputs, self._model.graph.output):
            dtype = _dtype(_tensor_type(declared).elem_type)
            if dtype is not None and output is not None and output.dtype != dtype:
                raise NoReference(f"ONNX Runtime cannot return a tensor of {dtype.name}")
            if isinstance(output, list) and not all(isinstance(o, np.ndarray) for o in output):
                raise NoReference("the model returns maps")
        return list(outputs)

    def inner_values(self, inputs: list[Value]) -> dict[str, Value]:
        """Instead of `run`: what every node makes, where ONNX Runtime can return that."""
        graph = self._model.graph
        inferred = onnx.shape_inference.infer_shapes(self._model).graph
        dtypes = {each.name: _dtype(_tensor_type(each).elem_type) for each in inferred.value_info}
        made = {name for node in graph.node for name in node.output} - {"", *self.output_names}
        names = sorted(n for n in made if dtypes.get(n) is None or dtypes[n].kind in "biufO")
        graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        return dict(zip([*self.output_names, *names], self.run(inputs)))

    def is_random(self, inputs: list[Value]) -> bool:
        known = {each.name: value for each, value in zip(self.inputs, inputs)}

        def may_be_set(name: str) -> bool:
            if name in self._constants:
                return bool(numpy_helper.to_array(self._constants[name]).any())
            return bool(np.any(known.get(name, True)))

        drops = any(
            node.op_type == "Dropout" and len(node.input) == 3 and node.input[2]
            and all(map(may_be_set, node.input[1:]))
            for node in self._nodes
        )  # fmt: skip
        return drops or "Bernoulli" in self.operators or super().is_random(inputs)

    def read_tensor(self, path: Path, role: str, index: int) -> tuple[str | None, Value]:
        declared = self._fed if role == "inputs" else self._model.graph.output
        kind = declared[index].type.WhichOneof("value") if index < len(declared) else None
        proto: Any
        convert: Any
        if kind == "sequence_type":
            proto, convert = onnx.SequenceProto(), numpy_helper.to_list
        elif kind == "optional_type":
            proto, convert = onnx.OptionalProto(), numpy_helper.to_optional
        else:
            proto, convert = onnx.TensorProto(), numpy_helper.to_array
        proto.ParseFromString(path.read_bytes())
        return proto.name or None, convert(proto)

    def _content(self) -> Any:
        try:
            if self._model.ByteSize() < _LARGEST_PROTO:
                return self._model.SerializeToString()
        except Exception:  # Some protobuf versions cannot even measure such a model.
            pass
        return str(self._path)

    def _name_nodes(self) -> None:
        """So that ONNX Runtime's message says which node it means."""
        taken = {node.name for node in self._nodes}
        for index, node in enumerate(self._nodes):
            name = f"node {index}, which makes {node.output[0] if node.output else 'nothing'}"
            if not node.name and name not in taken:
                node.name = name

    def _describe(self, value: Any) -> Input:
        tensor = _tensor_type(value)
        shape = [
            dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param
            for dim in tensor.shape.dim
        ]
        name, known = value.name, shape if tensor.HasField("shape") else None
        found = Input(name, _dtype(tensor.elem_type), known, self._bound(name))
        found.step = quantization_step(self._model, name)
        if len(shape) <= 1 and isinstance(length := next(iter(shape), 1), int) and length < 100:
            found.suitable = suitable_values(self._model, name, length)
        return found

    def _bound(self, name: str) -> int | None:
        carriers, bounds = {name}, []
        for node in self._nodes:
            if node.op_type in _KEEPS_VALUES and node.input and node.input[0] in carriers:
                carriers.update(node.output)
            elif node.op_type == "Gather" and len(node.input) == 2 and node.input[1] in carriers:
                table = node.input[0]
                if (
                    table in self._producers
                    and self._producers[table].op_type == "DequantizeLinear"
                ):
                    table = self._producers[table].input[0]
                dims = self._constants[table].dims if table in self._constants else []
                axis = next((a.i for a in node.attribute if a.name == "axis"), 0)
                bounds += [dims[axis]] if -len(dims) <= axis < len(dims) else []
        return min(bounds, default=None)

    def _step(self, name: str) -> float | None:
        node = self._producers.get(name)
        while node is not None and node.op_type in _KEEPS_VALUES - {"Cast"} and node.input:
            before = self._producers.get(node.input[0])
            node = (
                before
                if before is not None and self._nodes.index(before) < self._nodes.index(node)
                else None
            )
        if node is None:
            return None
        if (
            node.op_type == "DequantizeLinear"
            and len(node.input) > 1
            and node.input[1] in self._constants
        ):
            return float(numpy_helper.to_array(self._constants[node.input[1]]).max())
        rounds = ROUNDING_OPERATORS.fullmatch(node.op_type)
        return 1.0 if rounds and "Dynamic" not in node.op_type else None


def _without_weights(path: Path) -> Any:
    """Those in other files become inputs. The checker refuses links, as a hub's cache has them."""
    model = onnx.load_model_from_string(path.read_bytes())
    graph, declared = model.graph, {each.name for each in model.graph.input}
    for tensor in [t for t in graph.initializer if t.data_location == onnx.TensorProto.EXTERNAL]:
        if tensor.name not in declared:
            graph.input.append(
                helper.make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims))
            )
        graph.initializer.remove(tensor)
    return model


def _tensor_type(value: Any) -> Any:
    return value.type.tensor_type


def _dtype(code: int) -> Any:
    try:
        return helper.tensor_dtype_to_np_dtype(code)
    except KeyError:
        return None


def _meaning(error: Exception, refusal: type[Exception]) -> Exception:
    text = " ".join(_NOISE.sub("", str(error)).split())
    if _LACKS.search(str(error)) or not _REFUSES.search(str(error)):
        return NoReference(f"ONNX Runtime cannot run the model ({text})")
    return refusal(f"ONNX Runtime rejects the model: {text}")
