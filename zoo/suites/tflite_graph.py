"""Writes TFLite graphs directly, with no converter to change or refuse them."""

from __future__ import annotations

from typing import Any

import flatbuffers
from tensorflow.lite.python import schema_py_generated as schema


def _made(kind: Any, **fields: Any) -> Any:
    made = kind()
    vars(made).update(fields)
    return made


class TfliteGraph:
    """Tensors are their indices."""

    def __init__(self) -> None:
        self._buffers = [schema.BufferT()]
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._codes: list[Any] = []

    def tensor(
        self, shape: Any, dtype: str = "float32", scale: float | None = None, values: Any = None
    ) -> int:
        if values is not None:
            self._buffers.append(_made(schema.BufferT, data=list(values.tobytes())))
        made = _made(
            schema.TensorT,
            name=f"t{len(self._tensors)}",
            buffer=0 if values is None else len(self._buffers) - 1,
            shape=list(shape),
            type=getattr(schema.TensorType, dtype.upper()),
            quantization=scale
            and _made(schema.QuantizationParametersT, scale=[scale], zeroPoint=[0]),
        )
        self._tensors.append(made)
        return len(self._tensors) - 1

    def constant(self, values: Any, scale: float | None = None) -> int:
        return self.tensor(values.shape, values.dtype.name, scale, values)

    def apply(
        self, name: str, inputs: list[int], output: int, options: str = "", **fields: Any
    ) -> int:
        """A name that TFLite does not know makes a custom operator."""
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = name if code == schema.BuiltinOperator.CUSTOM else None
        self._codes.append(
            _made(
                schema.OperatorCodeT,
                builtinCode=code,
                deprecatedBuiltinCode=code,
                version=2 - bool(custom),
                customCode=custom,
            )
        )
        operator = _made(
            schema.OperatorT, opcodeIndex=len(self._codes) - 1, inputs=inputs, outputs=[output]
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = _made(getattr(schema, f"{options}T"), **fields)
        self._operators.append(operator)
        return output

    def content(self, inputs: list[int], outputs: list[int]) -> bytes:
        graph = _made(
            schema.SubGraphT,
            tensors=self._tensors,
            inputs=inputs,
            outputs=outputs,
            operators=self._operators,
        )
        model = _made(
            schema.ModelT,
            version=3,
            operatorCodes=self._codes,
            subgraphs=[graph],
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
