"""Reads the types of a Relax module's tensors. Reproducers include this file, as it is."""

from typing import Any, Dict, List, Optional, Tuple

import tvm
from tvm import relax

# A dtype, a shape, and the operator that computes the tensor. None is what the IR leaves open.
TensorFacts = Tuple[Optional[str], Optional[List[Optional[int]]], str]
_VM_CALLS = ("relax.builtin.alloc", "relax.call_builtin", "relax.memory.", "relax.vm.")


def tensors_of(
    module: Any, entry: str = "main"
) -> Optional[Tuple[List[TensorFacts], List[TensorFacts]]]:
    """Return the values and the outputs of `module`, which is run by its function `entry`.

    That is None once it is being lowered for the VM, which erases types by design.
    """
    functions = {name.name_hint: function for name, function in module.functions.items()}
    main = functions.pop(entry, None)
    if not isinstance(main, relax.Function):
        return None
    values = []
    for function in [main, *functions.values()]:
        if not isinstance(function, relax.Function):
            continue
        tensors = _values_of(function)
        if any(operator.startswith(_VM_CALLS) for _, _, operator in tensors):
            return None
        if any(not dtype or shape is None or None in shape for dtype, shape, _ in tensors):
            # Nothing is lost with a value that nothing uses.
            tensors = _values_of(relax.analysis.remove_all_unused(function))
        values += tensors
    # The function's own type would hide all the sizes of an output that has one unknown size.
    return values, _outputs_of(_type_of(main.body.body))


def _values_of(function: Any) -> List[TensorFacts]:
    tensors = {parameter: _facts_of(_type_of(parameter), "") for parameter in function.params}
    _add_bindings(function.body, tensors)
    return list(tensors.values())


def _add_bindings(body: Any, tensors: Dict[Any, TensorFacts]) -> None:
    for block in body.blocks:
        for binding in block.bindings:
            value = binding.value
            operator = ""
            if isinstance(value, relax.Call):
                operator = _name_of(value.op)
            elif isinstance(value, relax.If):
                _add_bindings(value.true_branch, tensors)
                _add_bindings(value.false_branch, tensors)
            elif isinstance(value, relax.Function):
                _add_bindings(value.body, tensors)
            elif isinstance(binding, relax.MatchCast) and value in tensors:
                operator = tensors.pop(value)[2]  # The cast says what is known of that value.
            variable = binding.var
            tensors[variable] = _facts_of(_type_of(variable), operator)


def _name_of(callee: Any) -> str:
    if isinstance(callee, tvm.ir.Op):
        return str(callee.name)
    if isinstance(callee, relax.ExternFunc):
        return str(callee.global_symbol)
    return ""


def _type_of(expr: Any) -> Any:
    return expr.struct_info if hasattr(expr, "struct_info") else expr.ty


def _outputs_of(kind: Any) -> List[TensorFacts]:
    name = type(kind).__name__
    if name.startswith("Tuple"):
        return [output for field in kind.fields for output in _outputs_of(field)]
    if name.startswith(("Any", "Object")):
        return [(None, None, "")]
    return [_facts_of(kind, "")]


def _facts_of(kind: Any, operator: str) -> TensorFacts:
    """Describe a value of the type `kind`. One that is no tensor has nothing left open."""
    if not type(kind).__name__.startswith("Tensor"):
        return "other", [], operator
    dtype = getattr(kind.dtype, "dtype", kind.dtype)
    shape = kind.shape
    if isinstance(shape, relax.Var):
        shape = _type_of(shape)
    sizes: Optional[List[Optional[int]]] = None
    if shape is not None and shape.values is not None:
        sizes = [size.value if type(size).__name__ == "IntImm" else None for size in shape.values]
    elif kind.ndim >= 0:
        sizes = [None] * kind.ndim
    return str(dtype or "") or None, sizes, operator
