"""ONNX Runtime's quantizers. Each reads one file, and writes another."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Callable, Dict

import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

Feeds = Dict[str, Any]
# Not all: a quantized attention mask would leave no precision for the scores.
_QUANTIZED = ["Conv", "Gemm", "MatMul", "Add", "Sigmoid"]
# Weights of 7 bits. With all 8, ONNX Runtime's int8 kernels overflow on x86 without VNNI, and a
# model would be right on one machine and wrong on the next.
_NO_SATURATION: dict[str, Any] = {"reduce_range": True}


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Feeds) -> None:
        self._left = iter([feeds])

    def get_next(self) -> Feeds | None:
        return next(self._left, None)


def _static(source: Path, path: Path, feeds: Feeds, **options: Any) -> None:
    reader = _Calibration(feeds)
    quantization.quantize_static(source, path, reader, op_types_to_quantize=_QUANTIZED, **options)


def _dynamic(source: Path, path: Path, feeds: Feeds) -> None:
    operators = ["MatMul", "Gather"]
    quantization.quantize_dynamic(source, path, op_types_to_quantize=operators, **_NO_SATURATION)


def _four_bits(source: Path, path: Path, feeds: Feeds, form: Any) -> None:
    model = onnx.load(str(source))
    if form == QuantFormat.QDQ:  # The first opset with int4.
        model = onnx.version_converter.convert_version(model, 21)
        model.ir_version = 10
    quantizer = MatMulNBitsQuantizer(model, block_size=16, is_symmetric=True, quant_format=form)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def _half(source: Path, path: Path, feeds: Feeds) -> None:
    model = OnnxModel(convert_float_to_float16(onnx.load(str(source)), keep_io_types=True))
    model.topological_sort(is_deterministic=True)  # The converter puts its casts last.
    onnx.save(model.model, str(path))


QUANTIZERS: dict[str, Callable[[Path, Path, Feeds], None]] = {
    "qdq": partial(_static, quant_format=QuantFormat.QDQ, per_channel=True, **_NO_SATURATION),
    "qoperator": partial(
        _static,
        quant_format=QuantFormat.QOperator,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QUInt8,
    ),
    "dynamic_int8": _dynamic,
    "int4": partial(_four_bits, form=QuantFormat.QOperator),
    "int4_qdq": partial(_four_bits, form=QuantFormat.QDQ),
    "float16": _half,
}
# By design, ONNX Runtime fuses this form into a kernel that rounds the activations to 8 bits.
SETTINGS: dict[str, dict[str, Any]] = {"int4_qdq": {"atol": 0.1}}
