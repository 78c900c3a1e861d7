"""The runtime's side of IREE's `check` operations. repro.py has a copy of this file's code.

A compiled module imports them as optional, and IREE's Python runtime has none. So without this
module, a test would skip every check and end well. They judge as iree-check-module does, by
their own tolerances and not by the config's.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import iree.runtime
import numpy as np
from iree.compiler import ir

_Type = iree.runtime.HalElementType
_NARROW_FLOATS = {
    "BFLOAT_16": "bfloat16",
    "FLOAT_8_E4M3_FN": "float8_e4m3fn",
    "FLOAT_8_E4M3_FNUZ": "float8_e4m3fnuz",
    "FLOAT_8_E5M2": "float8_e5m2",
    "FLOAT_8_E5M2_FNUZ": "float8_e5m2fnuz",
    "FLOAT_8_E8M0_FNU": "float8_e8m0fnu",
}
_WITH_TOLERANCES = """
func.func @f(%x: tensor<f32>) {
  check.expect_almost_eq(%x, %x, atol 1.0, rtol 1.0) : tensor<f32>
  return
}
"""


class Operand(NamedTuple):
    element_type: int
    shape: list[int]
    content: bytes


class Check(NamedTuple):
    """One execution of a `check` operation."""

    operation: str
    operands: list[Any]  # an integer, or an Operand for each tensor
    atol: float = 1e-4
    rtol: float = 0.0


class Fault(NamedTuple):
    wrong: str  # "values", "shape" or "dtype"
    detail: str
    error: float | None = None


class Checks:
    """Keeps what a compiled module hands to its checks, until `is_recording` is turned off."""

    def __init__(self) -> None:
        self.reached: list[Check] = []
        self.is_recording = True

    def module_for(self, device: Any) -> Any:
        interface = iree.runtime.PyModuleInterface("check", lambda _: device)
        conventions = {
            "expect_true": "0i_v",
            "expect_false": "0i_v",
            "expect_all_true": "0rr_v",
            "expect_eq": "0rrr_v",
            "expect_almost_eq": "0rrrff_v" if _has_tolerances() else "0rrr_v",
        }
        for operation, convention in conventions.items():
            interface.export(operation, convention, partial(self._record, operation))
        return interface.create()

    def _record(self, operation: str, device: Any, *arguments: Any) -> None:
        if not self.is_recording:
            return
        if len(arguments) == 1:
            self.reached.append(Check(operation, list(arguments)))
            return
        tensors = [_copied(device, reference) for reference in arguments[1:3]]
        self.reached.append(Check(operation, tensors, *arguments[3:]))


def _has_tolerances() -> bool:
    """Tell whether this build's `expect_almost_eq` takes them. Before, they were fixed."""
    context = ir.Context()
    context.enable_multithreading(False)
    try:
        ir.Module.parse(_WITH_TOLERANCES, context)
    except ir.MLIRError:
        return False
    return True


def _copied(device: Any, reference: Any) -> Operand:
    view = reference.deref(iree.runtime.HalBufferView)
    content = b""
    if view.byte_length:
        as_bytes = iree.runtime.HalBufferView(view.get_buffer(), [view.byte_length], _Type.UINT_8)
        content = iree.runtime.DeviceArray(device, as_bytes).to_host().tobytes()
    return Operand(int(view.element_type), list(view.shape), content)


def fault_of(check: Check) -> Fault | None:
    """Return what is wrong with the operands of `check`, or None if it holds."""
    got = check.operands[0]
    if check.operation in ("expect_true", "expect_false"):
        if bool(got) == (check.operation == "expect_true"):
            return None
        return Fault("values", f"the operand is {got}")
    if check.operation == "expect_all_true":
        is_false = _values(got) == 0
        if not is_false.any():
            return None
        return Fault("values", f"{is_false.sum()} of {is_false.size} are zero")

    want = check.operands[1]
    if got.element_type != want.element_type:
        return Fault("dtype", "the operands have different element types")
    if got.shape != want.shape:
        return Fault("shape", f"the operand is {got.shape}, expected {want.shape}")
    if got.content == want.content:
        return None
    return _fault_in_values(check, _values(got), _values(want))


def _fault_in_values(check: Check, got: Any, want: Any) -> Fault | None:
    wide = np.complex128 if got.dtype.kind == "c" else np.float64
    with np.errstate(all="ignore"):
        gaps = np.abs(got.astype(wide) - want.astype(wide))
        if check.operation == "expect_eq":  # Bit for bit, so -0.0 is not 0.0.
            is_other_byte = got.view(np.uint8) != want.view(np.uint8)
            is_wrong = is_other_byte.reshape(got.size, -1).any(axis=1)
        else:
            # IREE computes the bound in this type, which decides a value that lies just on it.
            arithmetic = np.float64 if got.dtype == np.float64 else np.float32
            got, want = got.astype(arithmetic), want.astype(arithmetic)
            is_wrong = ~np.isclose(got, want, check.rtol, check.atol, equal_nan=True)
    if not is_wrong.any():
        return None
    worst = int(np.argmax(np.where(is_wrong, gaps, -1.0)))
    detail = (
        f"{is_wrong.sum()} of {is_wrong.size}; the worst, number {worst}, "
        f"is {got[worst]!s} and should be {want[worst]!s}"
    )
    if check.operation == "expect_almost_eq":
        detail += f" (atol {check.atol:.2g}, rtol {check.rtol:.2g})"
    return Fault("values", detail, float(gaps[worst]) if np.isfinite(gaps[worst]) else None)


def _values(operand: Operand) -> Any:
    """Return `operand` as a flat array. Elements that no dtype has are left as packed bytes."""
    return np.frombuffer(operand.content, _dtype_of(operand.element_type))


def _dtype_of(element_type: int) -> Any:
    for name, dtype in _NARROW_FLOATS.items():
        if element_type == int(getattr(_Type, name, -1)):
            import ml_dtypes

            return getattr(ml_dtypes, dtype)
    try:
        return _Type.map_to_dtype(element_type)
    except (TypeError, ValueError):
        return np.uint8
