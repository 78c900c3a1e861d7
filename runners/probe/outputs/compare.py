"""Whether a compiler's outputs are the expected ones."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from zoowatch_probe.facts import AtFault, Compared, Wrong
from zoowatch_probe.formats.stand_ins import name_of

Array = Any


class Tolerance(NamedTuple):
    rtol: float
    atol: float


class Mismatch(Exception):
    """Outputs that are not the expected ones. Whoever learns more about them adds it."""

    def __init__(self, wrong: Wrong, detail: str, error: float | None = None) -> None:
        super().__init__(wrong, detail, error)
        self.wrong = wrong
        self.error = error  # the largest one
        self.at_fault: AtFault | None = None
        self.right_without: str | None = None  # the pass without which the outputs are right
        self.compared: Compared | None = None
        self.lines = [f"wrong {wrong}: {detail}"]

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def blame_kernel(self, evidence: str) -> None:
        self.at_fault = AtFault.KERNEL
        self.lines.append(f"A kernel is at fault: {evidence}.")

    def blame_optimizer(self, evidence: str) -> None:
        self.at_fault = AtFault.OPTIMIZER
        self.lines.append(f"An optimizer is at fault: {evidence}.")

    def blame_pass(self, name: str) -> None:
        self.right_without = name
        self.lines.append(f"The outputs are right without {name}.")


def compare_outputs(
    actual: list[Array], expected: list[Array], tolerances: list[Tolerance] | None
) -> float | None:
    """Return the largest error of `actual` against `expected`, or raise Mismatch.

    Without `tolerances`, only shapes and dtypes are compared, and there is no error to return.
    """
    if len(actual) != len(expected):
        raise Mismatch(Wrong.SHAPE, f"{len(actual)} output tensors, expected {len(expected)}")
    for index, (got, want) in enumerate(zip(actual, expected)):
        if got.shape != want.shape:
            raise Mismatch(Wrong.SHAPE, f"output {index} is {got.shape}, expected {want.shape}")
        if got.dtype is not want.dtype and name_of(got.dtype) != name_of(want.dtype):
            detail = f"output {index} is {name_of(got.dtype)}, expected {name_of(want.dtype)}"
            raise Mismatch(Wrong.DTYPE, detail)
    if tolerances is None:
        return None
    errors = []
    for index, (got, want, tolerance) in enumerate(zip(actual, expected, tolerances)):
        errors.append(_compare_values(index, got, want, tolerance))
    return max(errors, default=0.0)


def is_exact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu" or dtype.type.__name__.startswith(("int", "uint"))


def _wide(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64).ravel()


def _is_identical(got: Array, want: Array) -> bool:
    """Tell whether `got` has the very bits of `want`.

    Most outputs do, and in a small job NumPy's arithmetic costs as much as the run.
    """
    is_alike = got.dtype is want.dtype and got.shape == want.shape and want.dtype.kind != "O"
    return bool(is_alike and got.tobytes() == want.tobytes())


def gaps_between(got: Array, want: Array) -> Array:
    """Return how far each value of `got` is from that of `want`, flattened.

    NaN equals NaN, and is infinitely far from any number.
    """
    if _is_identical(got, want):
        return np.zeros(want.size)
    if want.dtype.kind in "iu":
        # Large integers are not exact as floats; their difference, taken unsigned, is.
        high = np.maximum(got, want).ravel()
        low = np.minimum(got, want).ravel()
        return (high.astype(np.uint64) - low.astype(np.uint64)).astype(np.float64)
    got, want = _wide(got), _wide(want)
    with np.errstate(all="ignore"):
        is_equal = (got == want) | (np.isnan(got) & np.isnan(want))
        gap = np.where(is_equal, 0.0, np.abs(got - want))
    return np.where(np.isnan(gap), np.inf, gap)


def allowed_for(want: Array, tolerance: Tolerance) -> Array:
    """Return how far from each value of `want` the `tolerance` reaches, flattened."""
    rtol = 0.0 if is_exact(want.dtype) else tolerance.rtol
    values = _wide(want)
    return tolerance.atol + rtol * np.where(np.isfinite(values), np.abs(values), 0.0)


def rms(values: Array) -> float:
    largest = float(np.max(values, initial=0.0))  # Squares of large values would overflow.
    if not largest:
        return 0.0
    return largest * float(np.sqrt(np.mean(np.square(values / largest))))


def _compare_values(index: int, got: Array, want: Array, tolerance: Tolerance) -> float:
    if want.dtype.kind == "O":
        if not np.array_equal(got, want):
            raise Mismatch(Wrong.VALUES, f"output {index} has other strings than expected")
        return 0.0
    if _is_identical(got, want) and min(tolerance) >= 0:
        return 0.0
    gap = gaps_between(got, want)
    allowed = allowed_for(want, tolerance)
    is_wrong = gap > allowed
    if not is_wrong.any():
        return float(gap.max(initial=0.0))

    got_values = _wide(got)
    want_values = _wide(want)
    worst = int(np.argmax(np.where(is_wrong, gap, -1.0)))
    position = []
    if want.shape:
        position = [int(coordinate) for coordinate in np.unravel_index(worst, want.shape)]
    detail = (
        f"{int(is_wrong.sum())} of {is_wrong.size} in output {index}; the worst, at {position}, "
        f"is {got_values[worst]:.7g} and should be {want_values[worst]:.7g} ± {allowed[worst]:.2g}"
    )
    finite = want_values[np.isfinite(want_values)].real
    if finite.size > 1:
        detail += f"; expected values span {finite.min():.4g} to {finite.max():.4g}"
    error = float(gap[worst]) if np.isfinite(gap[worst]) else None
    raise Mismatch(Wrong.VALUES, detail, error)
