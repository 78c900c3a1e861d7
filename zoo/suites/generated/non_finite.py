"""NaN and infinities among an operator's data, where its result is defined.

The spec does not say where NaN lies in an order, so an operator that picks the larger of two values
gets only infinities. One whose formula multiplies or divides an infinity by itself or by zero, such
as Gelu, has a limit that differs from that formula, and gets only NaN.
"""

from __future__ import annotations

import numpy as np

from .sketch import FLOATS, Sketch, require

ALL = (np.inf, np.nan, -np.inf)
_MOVING = """
    Compress Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Identity Pad Reshape
    Slice SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze Where
"""
_ARITHMETIC = """
    Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh CumSum Div Equal Erf Exp Expm1 Floor
    GlobalAveragePool Greater GreaterOrEqual Less LessOrEqual Log Log1p Mean Mul Neg Reciprocal
    ReduceL1 ReduceL2 ReduceMean ReduceProd ReduceSum ReduceSumSquare Round Sigmoid Sin Sinh
    Softplus Sqrt Sub Sum Tan Tanh
"""
_ORDERING = """
    ArgMax ArgMin Celu Clip Elu GlobalMaxPool HardSigmoid Hardmax LeakyRelu Max MaxPool Min PRelu
    ReduceMax ReduceMin Relu Selu Shrink Sign ThresholdedRelu TopK
"""
_DEFINED = {
    **dict.fromkeys((_MOVING + _ARITHMETIC).split(), ALL),
    **dict.fromkeys(_ORDERING.split(), (np.inf, -np.inf)),
    **dict.fromkeys(["Gelu", "HardSwish", "Mish", "Softsign", "Swish"], (np.nan,)),
    **dict.fromkeys(["LogSoftmax", "ReduceLogSumExp", "Softmax"], (-np.inf,)),  # as in a mask
}
# No axis has such a size, so the values never fill one. Those of two operands meet at times.
_STRIDES = (7, 11)


def choose_non_finite(sketch: Sketch, values: tuple[float, ...] | None = None) -> None:
    """Offers to strew `values` over the sketch's data: by default, those of its operator."""
    values = values or _DEFINED.get(sketch.template)
    if not values or sketch.dtype not in FLOATS or not sketch.flag("non_finite"):
        return
    sketch.is_continuous = False
    sketch.takes_any_value = False
    data = []
    for operand in sketch.operands.values():
        if operand.role == "data" and operand.value.dtype.name in FLOATS:
            data.append(operand)
    require(data and data[0].value.size > _STRIDES[0])
    for operand, stride in zip(data, _STRIDES):
        strewn = operand.value.flatten()
        strewn[1::stride] = np.resize(values, strewn[1::stride].size)
        operand.value = strewn.reshape(operand.value.shape)
