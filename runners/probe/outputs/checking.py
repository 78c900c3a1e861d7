"""The compare stage: which outputs a job's are checked against, and what a pass leaves unsaid."""

from __future__ import annotations

import sys
from typing import Any, List, NamedTuple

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
    """Of one data set's outputs. It raises Mismatch, or leaves its figures and a `note`."""

    def __init__(self, request: RunJob, facts: CaseFacts, index: int) -> None:
        self._request, self._facts, self._index = request, facts, index
        self.max_error: float | None = None  # None where no number was compared
        self.drift: float | None = None  # its RMS error over that which rounding explains
        self.note: Note | None = None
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
            excuse = inexact if kernel and kernel.wrong == Wrong.VALUES else None
        if excuse and unoptimised is None:
            self.note = _only_shapes(excuse)
        elif excuse or reference is None:
            scope = f"Values were compared only with this build's unoptimised run: {excuse}."
            if changed := self.fault(actual, plain):
                changed.blame_optimizer("it changes the outputs")
                changed.compared = Compared.OWN_RUN
                changed.lines.append(scope)
                raise changed
            self.check(actual, plain)
            self.note = self.note or Note(Compared.OWN_RUN, scope)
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
            mismatch = wrong or changed
            assert mismatch
            mismatch.blame_optimizer("the unoptimised run is right")
            return mismatch
        if unoptimised is None:
            kernel.blame_kernel("this job ran unoptimised")
        elif wrong is None:
            kernel.blame_kernel("only the unoptimised run is wrong")
        else:
            kernel.blame_kernel("the unoptimised run is wrong too")
            if more := self.fault(actual, unoptimised):
                line = f"The optimised run also differs from the unoptimised one: {more}"
                kernel.lines.append(line)
        return kernel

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

    def _why_values_are_unread(self) -> Note | None:
        if self._facts["random"]:
            return _only_shapes("the model is random")
        # How far rounding may move a quantized model's outputs is measured on the reference.
        is_quantized = any(map(ROUNDING_OPERATORS.fullmatch, self._facts["operators"]))
        has_bound = self._request.atol is not None or self._request.metric
        if is_quantized and self._facts["uncompared"] and not has_bound:
            return _only_shapes("a quantized model that the reference cannot run needs an `atol`")
        return None


def note_on(comparisons: list[OutputCheck]) -> Note | None:
    """A data set with no number to compare needs no note, if another one has some."""
    real = [each for each in comparisons if each.max_error is not None]
    return next((each.note for each in real or comparisons if each.note), None)


def _why_nothing_to_compare(expected: list[Any]) -> Note | None:
    if not expected:
        return Note(Compared.NOTHING, "Nothing was compared: the model returns no tensor.")
    if not any(array.size for array in expected):
        return _only_shapes("the expected outputs are empty")
    # Only NaN differs from itself, in every dtype.
    if all(np.all(array != array) for array in expected):
        return Note(Compared.SHAPES, "No number was compared: the expected outputs are all NaN.")
    return None
