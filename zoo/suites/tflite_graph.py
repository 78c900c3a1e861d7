"""Writes TFLite graphs directly, with no converter to change or refuse them."""

from __future__ import annotations

from typing import Any

import flatbuffers
from tensorflow.lite.python import schema_py_generated as schema


def _table(kind: Any, **fields: Any) -> Any:
    """Returns a flatbuffer table of the class `kind`, with `fields` set."""
    table = kind()
    vars(table).update(fields)
    return table


class TfliteGraph:
    """A graph under construction. Tensors are their indices."""

    def __init__(self) -> None:
        self._buffers = [schema.BufferT()]
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._codes: list[Any] = []

    def tensor(
        self, shape: Any, dtype: str = "float32", scale: float | None = None, values: Any = None
    ) -> int:
        buffer = 0  # By convention the empty one.
        if values is not None:
            buffer = len(self._buffers)
            self._buffers.append(_table(schema.BufferT, data=list(values.tobytes())))
        tensor = _table(
            schema.TensorT,
            name=f"t{len(self._tensors)}",
            buffer=buffer,
            shape=list(shape),
            type=getattr(schema.TensorType, dtype.upper()),
        )
        if scale is not None:
            tensor.quantization = _table(
                schema.QuantizationParametersT, scale=[scale], zeroPoint=[0]
            )
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def constant(self, values: Any, scale: float | None = None) -> int:
        return self.tensor(values.shape, values.dtype.name, scale, values)

    def apply(
        self, name: str, inputs: list[int], output: int, options: str = "", **fields: Any
    ) -> int:
        """Adds the operator `name`, which is a custom one if TFLite does not know it.

        `options` names the kind of its table of options, and `fields` fills that table.
        """
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        entry = _table(
            schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code, version=2
        )
        if code == schema.BuiltinOperator.CUSTOM:
            entry.customCode = name
            entry.version = 1
        self._codes.append(entry)
        operator = _table(
            schema.OperatorT, opcodeIndex=len(self._codes) - 1, inputs=inputs, outputs=[output]
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = _table(getattr(schema, f"{options}T"), **fields)
        self._operators.append(operator)
        return output

    def content(self, inputs: list[int], outputs: list[int]) -> bytes:
        graph = _table(
            schema.SubGraphT,
            tensors=self._tensors,
            inputs=inputs,
            outputs=outputs,
            operators=self._operators,
        )
        model = _table(
            schema.ModelT,
            version=3,
            operatorCodes=self._codes,
            subgraphs=[graph],
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
