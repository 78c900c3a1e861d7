"""Operators that onnx's evaluator has, but for one corner."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import helper

from zoowatch_probe.references.onnx_spec.operator import Operator


class CastLike(Operator):
    """onnx's takes no `round_mode`."""

    def compute(self, *inputs: Any) -> list[Any]:
        x, like = inputs
        return self.as_onnx_has_it(x, name="Cast", to=helper.np_dtype_to_tensor_dtype(like.dtype))


class DequantizeLinear(Operator):
    """onnx's starts at opset 19, which only added dtypes."""

    def compute(self, *inputs: Any) -> list[Any]:
        return self.as_onnx_has_it(*inputs, opset=max(self.opset, 19))


class Flatten(Operator):
    """onnx's fails on an empty tensor."""

    def compute(self, *inputs: Any) -> list[Any]:
        (x,) = inputs
        axis = self.given["axis"]
        return [x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))]


class ReduceLogSumExp(Operator):
    """onnx's fails on a scalar."""

    def compute(self, *inputs: Any) -> list[Any]:
        if inputs[0].ndim == 0:
            return [inputs[0]]
        return self.as_onnx_has_it(*inputs)


class Softsign(Operator):
    """onnx's fails on a scalar."""

    def compute(self, *inputs: Any) -> list[Any]:
        (x,) = inputs
        return [np.asarray(x / (1 + np.abs(x)), x.dtype)]


class StringNormalizer(Operator):
    """onnx's minds the case of stop words, and looks for them inside each string."""

    def compute(self, *inputs: Any) -> list[Any]:
        (x,) = inputs
        key = str if self.given["is_case_sensitive"] else str.lower
        stopwords = set(map(key, self.given["stopwords"] or []))
        change = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}
        action: Any = change[self.given["case_change_action"]]
        kept = [action(text) for text in x.flat if key(text) not in stopwords]
        return [np.array(kept or [""], object).reshape(*x.shape[:-1], -1)]
