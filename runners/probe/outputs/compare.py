"""Whether a compiler's outputs are the expected ones."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from zoowatch_probe.facts import AtFault, Compared, Wrong
from zoowatch_probe.formats.cases import have_same_shapes, is_identical
from zoowatch_probe.formats.stand_ins import name_of
from zoowatch_probe.outputs.drift import Drift, Rounding, drift_of, error_of, wide

Array = Any


class Tolerance(NamedTuple):
    """A user's bounds for each value. `atol` may also be an array, with one for each value."""

    rtol: float
    atol: Any


class Mismatch(Exception):
    """Outputs that are not the expected ones. Whoever learns more about them adds it."""

    def __init__(self, wrong: Wrong, detail: str, error: float | None = None) -> None:
        super().__init__(wrong, detail, error)
        self.wrong = wrong
        self.error = error  # the largest one
        self.relative_error: float | None = None  # where there are numbers to compare
        self.at_fault: AtFault | None = None
        self.right_without: str | None = None  # the pass without which the outputs are right
        self.compared: Compared | None = None
        self.lines = [f"wrong {wrong}: {detail}"]

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def measure(self, actual: list[Array], expected: list[Array]) -> None:
        """Note how wrong the numbers in `actual` are, if they have the `expected` shapes."""
        if not have_same_shapes(actual, expected):
            return
        pairs = [pair for pair in zip(actual, expected) if all(map(has_numbers, pair))]
        if pairs:
            self.error = largest_error(*map(list, zip(*pairs)))
            self.relative_error = max(_relative_error(got, want) for got, want in pairs)

    def blame_kernel(self, evidence: str) -> None:
        self.at_fault = AtFault.KERNEL
        self.lines.append(f"A kernel is at fault: {evidence}.")

    def blame_optimizer(self, evidence: str) -> None:
        self.at_fault = AtFault.OPTIMIZER
        self.lines.append(f"An optimizer is at fault: {evidence}.")

    def blame_pass(self, name: str) -> None:
        self.right_without = name
        self.lines.append(f"The outputs are right without {name}.")


def compare_layouts(actual: list[Array], expected: list[Array]) -> None:
    """Raise Mismatch unless `actual` has the shapes and dtypes of `expected`."""
    if len(actual) != len(expected):
        raise Mismatch(Wrong.SHAPE, f"{len(actual)} output tensors, expected {len(expected)}")
    for index, (got, want) in enumerate(zip(actual, expected)):
        if got.shape != want.shape:
            raise Mismatch(Wrong.SHAPE, f"output {index} is {got.shape}, expected {want.shape}")
        if got.dtype is not want.dtype and name_of(got.dtype) != name_of(want.dtype):
            detail = f"output {index} is {name_of(got.dtype)}, expected {name_of(want.dtype)}"
            raise Mismatch(Wrong.DTYPE, detail)


def compare_outputs(
    actual: list[Array], expected: list[Array], tolerances: list[Tolerance]
) -> None:
    """Raise Mismatch unless each of `actual` is within its one of `tolerances` of `expected`."""
    compare_layouts(actual, expected)
    for index, (got, want, tolerance) in enumerate(zip(actual, expected, tolerances)):
        if is_identical(got, want):
            continue
        if want.dtype.kind == "O":
            raise Mismatch(Wrong.VALUES, f"output {index} has other strings than expected")
        allowed = allowed_for(want, tolerance)
        if (gaps_between(got, want) > allowed).any():
            raise Mismatch(Wrong.VALUES, _wrong_values(index, got, want, allowed))


def compare_with_rounding(
    actual: list[Array], expected: list[Array], roundings: list[Rounding | None]
) -> float:
    """Return the largest drift of `actual`, or raise Mismatch if rounding does not explain it."""
    compare_layouts(actual, expected)
    largest = 0.0
    for index, (got, want, rounding) in enumerate(zip(actual, expected, roundings)):
        if is_identical(got, want):
            continue
        if rounding is None:
            raise Mismatch(Wrong.VALUES, f"output {index} has other strings than expected")
        drift = drift_of(got, rounding)
        if drift.size > 1:
            raise Mismatch(Wrong.VALUES, _unexplained(index, got, rounding, drift))
        largest = max(largest, drift.size)
    return largest


def largest_drift(
    actual: list[Array], expected: list[Array], roundings: list[Rounding | None]
) -> float:
    """Return the largest drift of `actual`, however large it is."""
    drifts = [0.0]
    for got, want, rounding in zip(actual, expected, roundings):
        if rounding and not is_identical(got, want):
            drifts.append(drift_of(got, rounding).size)
    return max(drifts)


def largest_error(actual: list[Array], expected: list[Array]) -> float | None:
    """Return how far the worst number of `actual` is from `expected`, unless that is endless."""
    errors = [0.0]
    for got, want in zip(actual, expected):
        if want.dtype.kind != "O":
            errors.append(float(gaps_between(got, want).max(initial=0.0)))
    return max(errors) if np.isfinite(max(errors)) else None


def is_within(actual: list[Array], expected: list[Array], bound: float) -> bool:
    """Tell whether `actual` has the shapes of `expected`, and no number off by over `bound`."""
    if not have_same_shapes(actual, expected):
        return False
    error = largest_error(actual, expected)
    return error is not None and error <= bound


def _relative_error(got: Array, want: Array) -> float:
    """Return the mean error of `got`, as a share of the mean size of the values in `want`.

    A wrong NaN or infinity counts as ten times that size, so that more of them are worse.
    """
    with np.errstate(all="ignore"):
        size = np.nan_to_num(np.abs(wide(want)), nan=0.0, posinf=0.0).mean() or 1.0
        gaps = gaps_between(got, want)
        shares = np.where(np.isfinite(gaps), gaps / size, 10.0)
    return float(np.nan_to_num(np.minimum(shares, 1e15)).mean())


def has_numbers(array: Array) -> bool:
    is_opaque = array.dtype.type is np.void
    return bool(array.size) and array.dtype.kind not in "OSU" and not is_opaque


def is_exact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu" or dtype.type.__name__.startswith(("int", "uint"))


def gaps_between(got: Array, want: Array) -> Array:
    """Return how far each value of `got` is from that of `want`, flattened."""
    if is_identical(got, want):
        return np.zeros(want.size)
    return np.abs(error_of(got, want)).ravel()


def allowed_for(want: Array, tolerance: Tolerance) -> Array:
    """Return how far from each value of `want` the `tolerance` reaches, flattened."""
    rtol = 0.0 if is_exact(want.dtype) else tolerance.rtol
    values = wide(want).ravel()
    return np.ravel(tolerance.atol) + rtol * np.where(np.isfinite(values), np.abs(values), 0.0)


def _unexplained(index: int, got: Array, rounding: Rounding, drift: Drift) -> str:
    """Say what `drift` found in `got`, which is the output number `index`."""
    if drift.kind == "value":
        return _wrong_values(index, got, rounding.exact, rounding.allowed.ravel())
    error = error_of(got, rounding.exact)
    exact = wide(rounding.exact)
    where = f"output {index}"
    if drift.axis is not None:
        error = error.take(drift.place, drift.axis)
        exact = exact.take(drift.place, drift.axis)
        where += f", at {drift.place} along axis {drift.axis},"
    is_finite = np.isfinite(error) & np.isfinite(exact)
    error = error[is_finite]
    exact = exact[is_finite]
    if drift.kind == "rms":
        found = f"has an RMS error of {np.sqrt(np.mean(np.square(np.abs(error)))):.3g}"
    elif drift.kind == "offset":
        found = f"is off by {error.mean().real:+.3g} on average"
    else:
        share = np.median(np.real(error[exact != 0] / exact[exact != 0]))
        share = share or np.real(np.vdot(exact, error) / np.vdot(exact, exact))
        found = f"is off by {share:+.2%} in scale"
    return f"{where} {found}, which is {drift.size:.1f}× the most that rounding explains"


def _wrong_values(index: int, got: Array, want: Array, allowed: Array) -> str:
    """Describe the values of `got`, the output number `index`, that are not `allowed`."""
    gap = gaps_between(got, want)
    is_wrong = gap > allowed
    got_values = wide(got).ravel()
    want_values = wide(want).ravel()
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
    return detail
