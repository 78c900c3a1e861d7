"""The `composite` pipeline on Relax: partition as an accelerator's backend would, then compile.

Reproducers include this file as it is, so it imports nothing of ours, and nothing from __future__.
"""

import importlib
from typing import Any, List, Optional

from tvm import relax
from tvm.relax.dpl import is_const, is_op, wildcard


def composite_passes(patterns: Optional[str]) -> List[Any]:
    """Return the passes that partition a module, by our own patterns or by `patterns`.

    That is the prefix of registered ones, or "MODULE:PREFIX" for those that MODULE registers.
    """
    table = _registered(patterns) if patterns else _patterns()
    return [
        relax.transform.FuseOpsByPattern(table, bind_constants=True),
        relax.transform.MergeCompositeFunctions(),
        # Lifting the composites out of their regions lets TVM compile them itself.
        relax.transform.LambdaLift(),
    ]


def _registered(patterns: str) -> List[Any]:
    module, _, prefix = patterns.rpartition(":")
    if module:
        importlib.import_module(module)
    table = importlib.import_module("tvm.relax.backend").get_patterns_with_prefix(prefix)
    if not table:
        raise LookupError(
            f'no pattern starts with {prefix} in this build. Write "MODULE:{prefix}".'
        )
    return list(table)


def _op(name: str, *arguments: Any) -> Any:
    return is_op(f"relax.{name}")(*arguments)


def _dequantize(data: Any) -> Any:
    return _op("dequantize", data, wildcard(), wildcard())


def _quantize(data: Any) -> Any:
    return _op("quantize", data, wildcard(), wildcard())


def _rearranged(data: Any) -> Any:
    """Match `data`, also as frontends reshape a bias or transpose a dense layer's weights."""
    return _op("reshape", data, wildcard()) | _op("permute_dims", data) | data


def _activated(data: Any) -> Any:
    return _op("nn.relu", data) | _op("clip", data, wildcard(), wildcard()) | data


def _layer(operator: str, data: Any, weights: Any, bias: Any) -> Any:
    product = _op(operator, data, _rearranged(weights))
    return _activated(_op("add", product, _rearranged(bias)) | product)


def _stays_inside(context: Any) -> bool:
    """Refuse a match whose inner values are also used outside it: it would have many outputs."""
    inner = context.matched_bindings
    root = context.value_to_bound_var[context.matched_expr]
    inside = [*inner.keys(), root]
    for variable in inner:
        if variable.same_as(root):
            continue
        for user in context.var_usages.get(variable, []):
            if not any(user.same_as(member) for member in inside):
                return False
    return True


def _patterns() -> List[Any]:
    def quantized_layer(operator: str, data: Any) -> Any:
        return _quantize(_layer(operator, data, _dequantize(wildcard()), _dequantize(wildcard())))

    def quantized_add(left: Any, right: Any) -> Any:
        return _quantize(_activated(_op("add", left, right)))

    def dequantized() -> Any:
        return _dequantize(wildcard())

    layers = {"conv2d": "nn.conv2d", "dense": "matmul"}
    # Earlier ones win. A dequantize that also feeds a residual branch has to stay outside.
    named = []
    for name, operator in layers.items():
        named.append((f"qdq.{name}", quantized_layer(operator, dequantized())))
        named.append((f"qdq.{name}", quantized_layer(operator, wildcard())))
    named.append(("qdq.add", quantized_add(dequantized(), dequantized())))
    named.append(("qdq.add", quantized_add(dequantized(), wildcard())))
    named.append(("qdq.add", quantized_add(wildcard(), dequantized())))
    for name, operator in layers.items():
        named.append((f"float.{name}", _layer(operator, wildcard(), wildcard(), is_const())))
    named.append(("float.add", _activated(_op("add", wildcard(), wildcard()))))
    return [
        relax.transform.FusionPattern(name, pattern, check=_stays_inside) for name, pattern in named
    ]
