"""Reads the types of a Relay module's tensors. Reproducers include this file, as it is."""

from typing import Any, List, Optional, Tuple

from tvm import relay

# A dtype, a shape, and the operator that computes the tensor. None is what the IR leaves open.
TensorFacts = Tuple[Optional[str], Optional[List[Optional[int]]], str]
_LOWERED_CALLS = ("call_lowered", "memory.", "vm.")


def tensors_of(module: Any) -> Optional[Tuple[List[TensorFacts], List[TensorFacts]]]:
    """Return the values and the outputs of `module`, whose types must have been inferred.

    That is None once it is being lowered, which adds tensors for memory of any size.
    """
    main = module["main"]
    exprs: List[Any] = []
    relay.analysis.post_order_visit(main, exprs.append)
    values = []
    for expr in exprs:
        if not isinstance(expr, relay.Call):
            continue
        operator = str(expr.op.name) if type(expr.op).__name__ == "Op" else ""
        if operator.startswith(_LOWERED_CALLS):
            return None
        values += _tensors_in(expr._checked_type_, operator)
    return values, _tensors_in(main.checked_type.ret_type, "")


def _tensors_in(kind: Any, operator: str) -> List[TensorFacts]:
    if isinstance(kind, relay.TupleType):
        return [tensor for field in kind.fields for tensor in _tensors_in(field, operator)]
    if not isinstance(kind, relay.TensorType):
        return [("other", [], operator)]
    sizes = [size.value if type(size).__name__ == "IntImm" else None for size in kind.shape]
    return [(str(kind.dtype), sizes, operator)]
