"""The compare stage: which outputs a job's are checked against, and what a pass leaves unsaid."""

from __future__ import annotations

import sys
from typing import Any, List

import numpy as np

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

# The second line of a mismatch's message starts with one of these, where an adapter can tell.
KERNEL_FAULT = "A kernel is at fault"
OPTIMIZER_FAULT = "An optimizer is at fault"
# Its last line starts with this, where the job has found the pass.
RIGHT_WITHOUT = "The outputs are right without"
# In a message, this says that the reference's values were not used.
OWN_RUN_ONLY = "Values were compared only with this build's unoptimised run"

Outputs = List[Value]
_MOST_DRIFT = 1e15


class OutputCheck:
    """Of one data set's outputs. It raises Mismatch, or leaves its figures and a `note`."""

    def __init__(self, request: RunJob, facts: CaseFacts, index: int) -> None:
        self._request, self._facts, self._index = request, facts, index
        self.max_error: float | None = None  # None where no number was compared
        self.drift: float | None = None  # its RMS error over that which rounding explains
        self.note: str | None = None
        self.expected: Outputs = []  # what a right run gives, once that has been settled

    def check(self, actual: Outputs, expected: Outputs) -> None:
        self.expected, arrays = expected, flatten(expected)
        error = compare_outputs(flatten(actual), arrays, self._tolerances(arrays))
        self.note = self._why_values_are_unread() or _why_nothing_to_compare(arrays)
        self.max_error = None if self.note else error
        self.drift = None if self.note else self._drift(flatten(actual), arrays)

    def allowed(self, expected: Outputs) -> list[float]:
        """For each output, how far off its largest value may be."""
        arrays = flatten(expected)
        return [
            0.0 if array.dtype.kind == "O" else float(allowed_for(array, each).max(initial=0.0))
            for array, each in zip(arrays, self._stated_tolerances(arrays))
        ]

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

    def check_optimised(
        self,
        actual: Outputs,
        unoptimised: Outputs | None,
        reference: Outputs | None,
        inexact: str | None,
    ) -> None:
        """Against both the reference and the build's own unoptimised run, where there is one.

        `inexact` is why this machine's kernels may miss the reference's values with no fault.
        """
        plain = actual if unoptimised is None else unoptimised
        self.expected = plain
        kernel = None if reference is None else self.fault(plain, reference)
        if reference is None:
            excuse = self._facts["uncompared"]
        else:
            excuse = inexact if kernel and str(kernel).startswith("wrong values") else None
        if excuse and unoptimised is None:
            self.note = f"Only shapes and dtypes were compared: {excuse}."
        elif excuse or reference is None:
            scope = f"{OWN_RUN_ONLY}: {excuse}."
            if changed := self.fault(actual, plain):
                raise _with_lines(changed, f"{OPTIMIZER_FAULT}: it changes the outputs.", scope)
            self.check(actual, plain)
            self.note = self.note or scope
        else:
            wrong = self.fault(actual, reference)
            self.expected = reference if wrong else plain
            changed = None if self._facts["given"] else self.fault(actual, plain)
            if wrong or changed:
                raise self._attributed(actual, unoptimised, kernel, wrong, changed)
            self.check(actual, reference)

    def fault(self, actual: Outputs, expected: Outputs) -> Mismatch | None:
        arrays = flatten(expected)
        try:
            compare_outputs(flatten(actual), arrays, self._tolerances(arrays))
        except Mismatch as mismatch:
            return mismatch
        return None

    def _attributed(
        self,
        actual: Outputs,
        unoptimised: Outputs | None,
        kernel: Mismatch | None,
        wrong: Mismatch | None,
        changed: Mismatch | None,
    ) -> Mismatch:
        """A kernel's fault is told by the unoptimised outputs, to which no optimizer has added."""
        if kernel is None:
            first = wrong or changed
            assert first
            return _with_lines(first, f"{OPTIMIZER_FAULT}: the unoptimised run is right.")
        if unoptimised is None:
            return _with_lines(kernel, f"{KERNEL_FAULT}: this job ran unoptimised.")
        if wrong is None:
            return _with_lines(kernel, f"{KERNEL_FAULT}: only the unoptimised run is wrong.")
        lines = [f"{KERNEL_FAULT}: the unoptimised run is wrong too."]
        if more := self.fault(actual, unoptimised):
            lines.append(f"The optimised run also differs from the unoptimised one: {more}")
        return _with_lines(kernel, *lines)

    def _tolerances(self, expected: list[Any]) -> list[Tolerance] | None:
        if self._why_values_are_unread():
            return None
        request = self._request
        if request.metric and request.rtol is None and request.atol is None:
            return [Tolerance(0.0, sys.float_info.max)] * len(expected)  # NaN is still wrong.
        return self._stated_tolerances(expected)

    def _stated_tolerances(self, expected: list[Any]) -> list[Tolerance]:
        facts, rtol, atol = self._facts, self._request.rtol, self._request.atol
        usual = (
            float_tolerances(facts["dtypes"], expected)
            if facts["uncompared"]
            else facts["tolerances"][self._index]
        )
        return [
            Tolerance(r if rtol is None else rtol, a if atol is None else atol) for r, a in usual
        ]

    def _why_values_are_unread(self) -> str | None:
        if self._facts["random"]:
            return "Only shapes and dtypes were compared: the model is random."
        # How far rounding may move a quantized model's outputs is measured on the reference.
        is_quantized = any(map(ROUNDING_OPERATORS.fullmatch, self._facts["operators"]))
        has_bound = self._request.atol is not None or self._request.metric
        if is_quantized and self._facts["uncompared"] and not has_bound:
            return (
                "Only shapes and dtypes were compared: a quantized model that the reference "
                "cannot run needs an `atol`."
            )
        return None


def note_on(comparisons: list[OutputCheck]) -> str | None:
    """A data set with no number to compare needs no note, if another one has some."""
    real = [each for each in comparisons if each.max_error is not None]
    return next((each.note for each in real or comparisons if each.note), None)


def _why_nothing_to_compare(expected: list[Any]) -> str | None:
    if not expected:
        return "Nothing was compared: the model returns no tensor."
    if not any(array.size for array in expected):
        return "Only shapes and dtypes were compared: the expected outputs are empty."
    # Only NaN differs from itself, in every dtype.
    if all(np.all(array != array) for array in expected):
        return "No number was compared: the expected outputs are all NaN."
    return None


def _with_lines(mismatch: Mismatch, *lines: str) -> Mismatch:
    return Mismatch("\n".join([str(mismatch), *lines]), mismatch.error)
