"""Checks a job's outputs against the expected ones, and notes what it could not compare."""

from __future__ import annotations

import sys
from typing import Any, List, NamedTuple, Sequence

import numpy as np

from zoowatch_probe.facts import Compared, Wrong
from zoowatch_probe.formats.cases import Value, flatten
from zoowatch_probe.formats.reader import ROUNDING_OPERATORS
from zoowatch_probe.outputs.compare import (
    Mismatch,
    Tolerance,
    allowed_for,
    compare_outputs,
    gaps_between,
    rms,
)
from zoowatch_probe.outputs.tolerances import float_tolerances, rounding_within
from zoowatch_probe.protocol import CaseFacts, RunJob

Outputs = List[Value]
_MOST_DRIFT = 1e15


class Note(NamedTuple):
    """Says that outputs were compared with less than the reference's values, and why."""

    compared: Compared
    text: str


def _only_shapes(reason: str) -> Note:
    return Note(Compared.SHAPES, f"Only shapes and dtypes were compared: {reason}.")


class OutputCheck:
    """Checks one data set's outputs. It raises Mismatch, or keeps its figures and a `note`."""

    def __init__(self, request: RunJob, facts: CaseFacts, index: int) -> None:
        self._request = request
        self._facts = facts
        self._index = index
        self.max_error: float | None = None  # None where no number was compared
        self.drift: float | None = None  # its RMS error over that which rounding explains
        self.note: Note | None = None
        self.expected: Outputs = []  # what a right run gives, once that has been settled

    def check(self, actual: Outputs, expected: Outputs) -> None:
        """Check `actual` against `expected` alone."""
        self.expected = expected
        got = flatten(actual)
        want = flatten(expected)
        error = compare_outputs(got, want, self._tolerances(want))
        self.note = self._why_values_are_unread() or _why_nothing_to_compare(want)
        if not self.note:
            self.max_error = error
            self.drift = self._drift(got, want)

    def allowed(self, expected: Outputs) -> list[float]:
        """Return, for each of the `expected` outputs, how far off its largest value may be."""
        arrays = flatten(expected)
        allowed = []
        for array, tolerance in zip(arrays, self._stated_tolerances(arrays)):
            if array.dtype.kind == "O":
                allowed.append(0.0)
            else:
                allowed.append(float(allowed_for(array, tolerance).max(initial=0.0)))
        return allowed

    def _drift(self, actual: list[Any], expected: list[Any]) -> float:
        if self._facts.get("rounding"):
            rounding = self._facts["rounding"][self._index]
        else:  # No reference has read the model, so only its tolerances say how it rounds.
            rounding = list(map(rounding_within, self._stated_tolerances(expected), expected))
        shares = [
            rms(gaps_between(got, want)) / explained
            for got, want, explained in zip(actual, expected, rounding)
            if explained
        ]
        return min(max(shares, default=0.0), _MOST_DRIFT)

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
        elif not self._facts["given"]:
            mismatch = self.fault(actual, plain)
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
        arrays = flatten(expected)
        try:
            compare_outputs(flatten(actual), arrays, self._tolerances(arrays))
        except Mismatch as mismatch:
            return mismatch
        return None

    def _tolerances(self, expected: list[Any]) -> list[Tolerance] | None:
        if self._why_values_are_unread():
            return None
        request = self._request
        if request.metric and request.rtol is None and request.atol is None:
            return [Tolerance(0.0, sys.float_info.max)] * len(expected)  # NaN is still wrong.
        return self._stated_tolerances(expected)

    def _stated_tolerances(self, expected: list[Any]) -> list[Tolerance]:
        """Return the case's tolerances for `expected`, with the config's where it sets them."""
        usual: Sequence[tuple[float, float]]
        if self._facts["uncompared"]:
            usual = float_tolerances(self._facts["dtypes"], expected)
        else:
            usual = self._facts["tolerances"][self._index]
        tolerances = []
        for rtol, atol in usual:
            if self._request.rtol is not None:
                rtol = self._request.rtol
            if self._request.atol is not None:
                atol = self._request.atol
            tolerances.append(Tolerance(rtol, atol))
        return tolerances

    def _why_values_are_unread(self) -> Note | None:
        if self._facts["random"]:
            return _only_shapes("the model is random")
        # How far rounding may move a quantized model's outputs is measured on the reference.
        is_quantized = any(map(ROUNDING_OPERATORS.fullmatch, self._facts["operators"]))
        has_bound = self._request.atol is not None or self._request.metric
        if is_quantized and self._facts["uncompared"] and not has_bound:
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
