"""The qnn suite's networks as TFLite, written directly, so that they keep their very weights."""

from __future__ import annotations

from typing import Any

import flatbuffers
import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

from .qnn_networks import SCALE, Network


def _made(kind: Any, **fields: Any) -> Any:
    made = kind()
    vars(made).update(fields)
    return made


def as_tflite(network: Network) -> bytes:
    buffers, operators, codes = [schema.BufferT()], [], []
    tensors: list[Any] = []

    def tensor(shape: Any, dtype: str, scale: float | None = None, values: Any = None) -> int:
        if values is not None:
            buffers.append(_made(schema.BufferT, data=list(values.tobytes())))
        quantization = scale and _made(schema.QuantizationParametersT, scale=[scale], zeroPoint=[0])
        fields = {
            "shape": list(shape),
            "type": getattr(schema.TensorType, dtype),
            "quantization": quantization,
        }
        buffer = 0 if values is None else len(buffers) - 1
        tensors.append(_made(schema.TensorT, name=f"t{len(tensors)}", buffer=buffer, **fields))
        return len(tensors) - 1

    def apply(name: str, inputs: list[int], output: int, options: str = "", **fields: Any) -> int:
        code = getattr(schema.BuiltinOperator, name)
        codes.append(
            _made(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code, version=2)
        )
        operator = _made(
            schema.OperatorT, opcodeIndex=len(codes) - 1, inputs=inputs, outputs=[output]
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = _made(getattr(schema, f"{options}T"), **fields)
        operators.append(operator)
        return output

    shape = [network.shape[0], *network.shape[2:], network.shape[1]]  # Channels come last here.

    def activation() -> int:
        return tensor(shape, "INT8", SCALE)

    data = tensor(shape, "FLOAT32")
    x = apply("QUANTIZE", [data], activation())
    for layer in network.layers:
        weights = np.moveaxis(layer.weights, 1, -1)
        bias = np.zeros(len(weights), "int32") if layer.bias is None else layer.bias
        operands = [x, tensor(weights.shape, "INT8", layer.scale, weights)]
        operands.append(tensor(bias.shape, "INT32", SCALE * layer.scale, bias))
        relu = {"fusedActivationFunction": schema.ActivationFunctionType.RELU * layer.relu}
        if weights.ndim == 4:
            y = apply(
                "CONV_2D", operands, activation(), "Conv2DOptions", strideH=1, strideW=1, **relu
            )
        else:
            y = apply("FULLY_CONNECTED", operands, activation(), "FullyConnectedOptions", **relu)
        x = apply("ADD", [y, x], activation(), "AddOptions") if layer.residual else y
    output = apply("DEQUANTIZE", [x], tensor(shape, "FLOAT32"))

    graph = _made(
        schema.SubGraphT, tensors=tensors, inputs=[data], outputs=[output], operators=operators
    )
    model = _made(schema.ModelT, version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
