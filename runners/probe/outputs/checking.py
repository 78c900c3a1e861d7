"""Checks a job's outputs against the expected ones, and notes what it could not compare."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any, List, NamedTuple

import numpy as np

from zoowatch_probe.facts import Compared, Wrong
from zoowatch_probe.formats.cases import DataSet, Value, are_identical, flatten
from zoowatch_probe.formats.reader import is_quantized
from zoowatch_probe.formats.stand_ins import name_of
from zoowatch_probe.outputs.compare import (
    Mismatch,
    Tolerance,
    allowed_for,
    compare_layouts,
    compare_outputs,
    compare_with_rounding,
    largest_drift,
    largest_error,
)
from zoowatch_probe.outputs.rounding import (
    Precision,
    Roundings,
    around,
    measure_outside,
    stored_roundings,
)
from zoowatch_probe.protocol import CaseFacts

Outputs = List[Value]


def usual_rtol(dtypes: list[str]) -> float:
    """Return the `rtol` that goes with an `atol` alone, in a model that has those `dtypes`."""
    if "bfloat16" in dtypes:
        return 5e-2
    return 1e-2 if "float16" in dtypes else 1e-3


@dataclass(frozen=True)
class Bounds:
    """What a model's settings ask of its values. With none set, rounding must explain them.

    Any that is set decides in rounding's place. For an `rtol` alone, rounding gives the `atol`.
    """

    rtol: float | None = None
    atol: float | None = None
    has_metric: bool = False

    @property
    def has_tolerance(self) -> bool:
        return self.rtol is not None or self.atol is not None


class Note(NamedTuple):
    """Says that outputs were compared with less than the reference's values, and why."""

    compared: Compared
    text: str


def _only_shapes(reason: str) -> Note:
    return Note(Compared.SHAPES, f"Only shapes and dtypes were compared: {reason}.")


class OutputCheck:
    """Checks one data set's outputs. It raises Mismatch, or keeps its figures and a `note`."""

    def __init__(self, bounds: Bounds, facts: CaseFacts, data_set: DataSet) -> None:
        self._bounds = bounds
        self._facts = facts
        self._data_set = data_set
        self.max_error: float | None = None  # None where no number was compared
        self.drift: float | None = None  # its error, over the most that rounding explains
        self.note: Note | None = None
        self.expected: Outputs = []  # what a right run gives, once that has been settled

    def check(self, actual: Outputs, expected: Outputs) -> None:
        """Check `actual` against `expected` alone."""
        self.expected = expected
        drift = self._compare(actual, expected)
        want = flatten(expected)
        self.note = self._why_values_are_unread() or _why_nothing_to_compare(want)
        if not self.note:
            self.max_error = largest_error(flatten(actual), want) or 0.0
            self.drift = drift

    def allowed(self, expected: Outputs) -> list[float]:
        """Return, for each of the `expected` outputs, the most that any value may be off."""
        allowed = []
        for array, tolerance in zip(flatten(expected), self.tolerances(expected)):
            if array.dtype.kind == "O":
                allowed.append(0.0)
            else:
                allowed.append(float(allowed_for(array, tolerance).max(initial=0.0)))
        return allowed

    def check_against_own_run(
        self, actual: Outputs, unoptimised: Outputs, why_not_reference: str | None
    ) -> None:
        """Check `actual` against the build's own `unoptimised` outputs, and not the reference's."""
        self.expected = unoptimised
        scope = f"Values were compared only with this build's unoptimised run: {why_not_reference}."
        if mismatch := self.fault(actual, unoptimised):
            mismatch.blame_optimizer("it changes the outputs")
            mismatch.compared = Compared.OWN_RUN
            mismatch.lines.append(scope)
            raise mismatch
        self.check(actual, unoptimised)
        self.note = self.note or Note(Compared.OWN_RUN, scope)

    def check_against_both(
        self,
        actual: Outputs,
        unoptimised: Outputs | None,
        reference: Outputs,
        why_inexact: str | None,
    ) -> None:
        """Check `actual` against `reference` and `unoptimised`, which is None if it ran so itself.

        `why_inexact` is why this machine's kernels may miss the reference's values with no fault.
        A kernel's fault is told by the unoptimised outputs, to which no optimizer has added.
        """
        plain = actual if unoptimised is None else unoptimised
        self.expected = plain
        kernel_fault = self.fault(plain, reference)
        if why_inexact and kernel_fault and kernel_fault.wrong == Wrong.VALUES:
            if unoptimised is None:
                self.note = _only_shapes(why_inexact)
            else:
                self.check_against_own_run(actual, unoptimised, why_inexact)
            return

        mismatch = self.fault(actual, reference)
        misses_reference = mismatch is not None
        if misses_reference:
            self.expected = reference
        elif kernel_fault and not self._facts["given"]:
            mismatch = kernel_fault
        if mismatch is None:
            self.check(actual, reference)
            return

        if kernel_fault is None:
            mismatch.blame_optimizer("the unoptimised run is right")
            raise mismatch
        if unoptimised is None:
            kernel_fault.blame_kernel("this job ran unoptimised")
        elif not misses_reference:
            kernel_fault.blame_kernel("only the unoptimised run is wrong")
        else:
            kernel_fault.blame_kernel("the unoptimised run is wrong too")
            if further := self.fault(actual, unoptimised):
                line = f"The optimised run also differs from the unoptimised one: {further}"
                kernel_fault.lines.append(line)
        raise kernel_fault

    def fault(self, actual: Outputs, expected: Outputs) -> Mismatch | None:
        """Return what is wrong with `actual` against `expected`, without raising or keeping it."""
        try:
            self._compare(actual, expected)
        except Mismatch as mismatch:
            return mismatch
        return None

    def roundings(self, expected: Outputs) -> Roundings:
        """Return what rounding explains in `expected`, which need not be the reference's."""
        roundings = stored_roundings(self._data_set)
        if roundings and expected is not self._data_set.get("outputs"):
            roundings = around(expected, roundings)
        if roundings is None:
            roundings = measure_outside(None, [], expected, Precision(self._facts["dtypes"]))
        return roundings

    def tolerances(self, expected: Outputs) -> list[Tolerance]:
        """Return the bounds for each value of `expected`: the user's, or else those of rounding."""
        arrays = flatten(expected)
        rtol = self._bounds.rtol
        if rtol is None:
            rtol = 0.0
            if self._bounds.atol is not None:
                rtol = usual_rtol([*self._facts["dtypes"], *(name_of(a.dtype) for a in arrays)])
        if self._bounds.atol is not None:
            return [Tolerance(rtol, self._bounds.atol)] * len(arrays)
        tolerances = []
        for rounding in self.roundings(expected):
            tolerances.append(Tolerance(rtol, rounding.allowed if rounding else 0.0))
        return tolerances

    def _compare(self, actual: Outputs, expected: Outputs) -> float:
        """Raise Mismatch if `actual` is wrong against `expected`, or else return its drift."""
        try:
            return self._drift_if_right(flatten(actual), expected)
        except Mismatch as mismatch:
            if not self._why_values_are_unread():
                mismatch.measure(flatten(actual), flatten(expected))
            raise

    def _drift_if_right(self, got: list[Any], expected: Outputs) -> float:
        want = flatten(expected)
        compare_layouts(got, want)
        if self._why_values_are_unread() or are_identical(got, want):
            return 0.0
        if self._bounds.has_tolerance:
            compare_outputs(got, want, self.tolerances(expected))
        elif self._bounds.has_metric:  # NaN is still wrong.
            compare_outputs(got, want, [Tolerance(0.0, sys.float_info.max)] * len(want))
        else:
            return compare_with_rounding(got, want, self.roundings(expected))
        return largest_drift(got, want, self.roundings(expected))

    def _why_values_are_unread(self) -> Note | None:
        if self._facts["random"]:
            return _only_shapes("the model is random")
        # How far rounding may move a quantized model's outputs is measured on the reference.
        has_bound = self._bounds.atol is not None or self._bounds.has_metric
        if is_quantized(self._facts["operators"]) and self._facts["uncompared"] and not has_bound:
            return _only_shapes("a quantized model that the reference cannot run needs an `atol`")
        return None


def note_on(checks: list[OutputCheck]) -> Note | None:
    """Choose the note for a whole job, from those of its `checks`.

    A data set with no number to compare needs no note, if another one has some.
    """
    with_numbers = [check for check in checks if check.max_error is not None]
    for check in with_numbers or checks:
        if check.note:
            return check.note
    return None


def _why_nothing_to_compare(expected: list[Any]) -> Note | None:
    if not expected:
        return Note(Compared.NOTHING, "Nothing was compared: the model returns no tensor.")
    if not any(array.size for array in expected):
        return _only_shapes("the expected outputs are empty")
    # Only NaN differs from itself, in every dtype.
    if all(np.all(array != array) for array in expected):
        return Note(Compared.SHAPES, "No number was compared: the expected outputs are all NaN.")
    return None
