"""Writes TFLite graphs directly, with no converter to change or refuse them."""

from __future__ import annotations

import struct
from typing import Any, Sequence

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers
from tensorflow.lite.python import schema_py_generated

schema = schema_py_generated
ABSENT = -1  # stands for an optional input that is left out


def table(kind: Any, **fields: Any) -> Any:
    """Returns a flatbuffer table of the class `kind`, with `fields` set."""
    made = kind()
    if unknown := fields.keys() - vars(made).keys():
        raise TypeError(f"{kind.__name__} has no {', '.join(sorted(unknown))}")
    vars(made).update(fields)
    return made


def type_code(dtype: str) -> int:
    """Returns the schema's number for `dtype`. As in NumPy, "object" stands for strings."""
    name = "STRING" if dtype == "object" else dtype.upper()
    return int(getattr(schema.TensorType, name))


def _stored(values: Any, dtype: str) -> bytes:
    """Returns the buffer of a constant of `dtype` that holds `values`."""
    if dtype == "int4":
        halves = np.append(values.ravel() & 15, 0).astype(np.uint8)
        return bytes(halves[:-1:2] | halves[1::2] << 4)
    if dtype == "object":
        texts = [text.encode() for text in values.flat]
        starts = 4 * (len(texts) + 2) + np.cumsum([0, *map(len, texts)])
        return struct.pack(f"<{len(texts) + 2}i", len(texts), *starts) + b"".join(texts)
    return bytes(values.tobytes())


class TfliteGraph:
    """A graph under construction. Tensors are their indices.

    With a `parent`, it is a further graph in that one's file, and `index` is its place there.
    """

    def __init__(self, parent: TfliteGraph | None = None) -> None:
        self._model: Any
        if parent is None:
            self._model = table(
                schema.ModelT, version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()]
            )
        else:
            self._model = parent._model
        self._graph = table(schema.SubGraphT, tensors=[], operators=[])
        self.index = len(self._model.subgraphs)
        self._model.subgraphs.append(self._graph)

    def tensor(
        self,
        shape: Any,
        dtype: str = "float32",
        scale: float | None = None,
        values: Any = None,
        **fields: Any,
    ) -> int:
        """Adds a tensor, which is a constant if it has `values`. `fields` go into its table."""
        buffer = 0  # By convention the empty one.
        if values is not None:
            buffer = len(self._model.buffers)
            data = np.frombuffer(_stored(values, dtype), np.uint8)
            self._model.buffers.append(table(schema.BufferT, data=data))
        index = len(self._graph.tensors)
        fields.setdefault("name", f"t{index}")
        if scale is not None:
            fields["quantization"] = table(
                schema.QuantizationParametersT, scale=[scale], zeroPoint=[0]
            )
        self._graph.tensors.append(
            table(schema.TensorT, buffer=buffer, shape=list(shape), type=type_code(dtype), **fields)
        )
        return index

    def constant(self, values: Any, scale: float | None = None) -> int:
        return self.tensor(values.shape, values.dtype.name, scale, values)

    def apply(
        self, name: str, inputs: list[int], output: int, options: str = "", **fields: Any
    ) -> int:
        """Adds the operator `name` as `add` does, and returns its one `output`."""
        version = 2 if hasattr(schema.BuiltinOperator, name) else 1
        self.add(name, version, inputs, [output], options, fields)
        return output

    def add(
        self,
        name: str,
        version: int,
        inputs: Sequence[int],
        outputs: Sequence[int],
        options: str,
        fields: dict[str, Any],
    ) -> None:
        """Adds that `version` of the operator `name`, a custom one if TFLite does not know it.

        `options` names the kind of its table of options, if it has one. `fields` fill that table,
        or are a custom operator's options.
        """
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        old_code = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)  # one byte
        entry = table(
            schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=old_code, version=version
        )
        operator = table(
            schema.OperatorT,
            opcodeIndex=len(self._model.operatorCodes),
            inputs=list(inputs),
            outputs=list(outputs),
        )
        if code == schema.BuiltinOperator.CUSTOM:
            entry.customCode = name
            if fields:
                operator.customOptions = list(flexbuffers.Dumps(fields))
        elif hasattr(schema.BuiltinOptions, options):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = table(getattr(schema, f"{options}T"), **fields)
        elif options:  # The first union is full.
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, options)
            operator.builtinOptions2 = table(getattr(schema, f"{options}T"), **fields)
        self._model.operatorCodes.append(entry)
        self._graph.operators.append(operator)

    def close(self, inputs: list[int], outputs: list[int]) -> None:
        self._graph.inputs = inputs
        self._graph.outputs = outputs

    def content(self, inputs: list[int], outputs: list[int]) -> bytes:
        """Closes this graph, and returns the whole file."""
        self.close(inputs, outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
