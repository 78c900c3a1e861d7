"""Takes the outputs of all of a job's data sets through their checks, and reports the figures."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Callable

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.facts import Compared, Phase, Stage, Wrong
from zoowatch_probe.formats.cases import DataSet, Value, are_identical, flatten
from zoowatch_probe.formats.reader import Rejected, is_quantized
from zoowatch_probe.formats.stand_ins import name_of
from zoowatch_probe.job.calls import Call, Caller
from zoowatch_probe.job.memory import poisoned_memory
from zoowatch_probe.job.our_faults import raise_unless_the_compilers
from zoowatch_probe.job.wrong_passes import check_alternatives, naming_the_pass
from zoowatch_probe.outputs.checking import Bounds, OutputCheck, Outputs, note_on
from zoowatch_probe.outputs.checksums import checksums_of
from zoowatch_probe.outputs.compare import Mismatch, allowed_for, has_numbers, is_within
from zoowatch_probe.outputs.metrics import check_score, score_of
from zoowatch_probe.outputs.rounding import Precision, measure_outside, store_roundings
from zoowatch_probe.outputs.summaries import summarize
from zoowatch_probe.outputs.tokens import count_tokens
from zoowatch_probe.protocol import CaseFacts, Facts, RunJob
from zoowatch_probe.references.other_inputs import with_data_moved

_STEADY = 0.1  # of a wrong answer's error: how far apart its calls may be, as threads round anew


@dataclass
class FinishedRun:
    """A job whose model has run on every data set."""

    caller: Caller
    request: RunJob
    facts: CaseFacts
    data_sets: list[DataSet]
    calls: list[Call]  # for each data set

    @property
    def adapter(self) -> Adapter:
        return self.caller.adapter

    @property
    def _own_sets(self) -> int:
        """How many of the data sets are the model's own. Summaries and scores are of those."""
        return len(self.data_sets) - self.facts["has_other_set"]

    def send_summaries(self) -> None:
        """Send a summary of each output. It precedes the comparison, so wrong ones have it too."""
        if self.facts["random"]:
            return
        expected = []
        allowed = []
        if not self.facts["uncompared"]:
            for data in self.data_sets[: self._own_sets]:
                expected.append(flatten(data["outputs"]))
                allowed.append(self._check_for(data).allowed(data["outputs"]))
        summaries = summarize(self.facts["output_names"], self._own_outputs(), expected, allowed)
        self.adapter.trace.send(Facts(outputs=summaries))

    def send_tokens(self) -> None:
        """Send how many of a language model's next tokens are the reference's."""
        phase = self.facts["phase"]
        if not phase or self.facts["uncompared"] or self.facts["random"]:
            return
        actual, expected, spreads = [], [], []
        for data, outputs in zip(self.data_sets, self._own_outputs()):
            rounding = self._check_for(data).roundings(data["outputs"])[0]
            if rounding and outputs:
                actual.append(outputs[0])
                expected.append(data["outputs"][0])
                spreads.append(rounding.spread)
        self.adapter.trace.send(Facts(tokens=count_tokens(phase, actual, expected, spreads)))

    def send_checksums(self) -> None:
        """Send what the next build needs to be compared with this one, if no reference can be."""
        facts = self.facts
        if not facts["uncompared"] or facts["invalid"] or facts["random"]:
            return
        inputs = self.data_sets[0]["inputs"]
        call = self.calls[0]
        # If it works in place, its last call depends on how many there was time for.
        last = call.later[-1][1] if call.later and call.changed_input is None else call.outputs
        first_bounds = self._measured_bounds(inputs, call.outputs)
        calls = [(flatten(call.outputs), first_bounds), (flatten(last), first_bounds)]
        other = with_data_moved(inputs)
        if not are_identical(other, inputs):
            with suppress(Rejected):
                outputs = self._run_again(other)
                calls.append((flatten(outputs), self._measured_bounds(other, outputs)))
        checksums = checksums_of(calls)
        if checksums and call.changed_input is not None:
            checksums[0]["type"] += f" from a call that writes to its input {call.changed_input}"
        self.adapter.trace.send(Facts(checksums=checksums))

    def _measured_bounds(self, inputs: list[Value], outputs: Outputs) -> list[Any]:
        """Return how far each value of `outputs` may move, by more calls near their `inputs`."""
        dtypes = [*self.facts["dtypes"], *(name_of(array.dtype) for array in flatten(inputs))]
        precision = Precision(dtypes, is_quantized(self.facts["operators"]))
        measured: DataSet = {"outputs": outputs}
        store_roundings(measured, measure_outside(self._run_again, inputs, outputs, precision))
        tolerances = self._check_for(measured).tolerances(outputs)
        bounds = []
        for array, tolerance in zip(flatten(outputs), tolerances):
            bounds.append(allowed_for(array, tolerance) if has_numbers(array) else None)
        return bounds

    def _run_again(self, inputs: list[Value]) -> Outputs:
        try:
            return self.caller.run(inputs)
        except Exception as error:
            raise_unless_the_compilers(error)
            raise Rejected(str(error)) from error

    def compare(self, has_reference: bool, why_not: str | None) -> str | None:
        """Check all the outputs, and raise Mismatch or return a note on what was left unchecked.

        `why_not` says why there is no reference, unless the job `has_reference`.
        """
        checks = list(map(self._check_for, self.data_sets))
        for index, check in enumerate(checks):
            try:
                if not self._compare_set(check, index, has_reference):
                    return f"Not compared: {why_not}."
                if self.facts["repeatable"]:
                    self._check_what_a_call_leaves(check, index)
            except Mismatch as mismatch:
                self._drop_a_chance_size(mismatch, index)
                if index == self._own_sets:
                    mismatch.lines[0] += "; on other inputs, after it was right on the first ones"
                elif self._own_sets > 1:
                    unit = "step" if self.facts["phase"] == Phase.DECODE else "data set"
                    mismatch.lines[0] += f"; in {unit} {index + 1} of {self._own_sets}"
                raise
        self._send_figures(checks[: self._own_sets])
        if checks:
            first_inputs = self.data_sets[0]["inputs"]
            first_check = self._check_of_variants(checks[0], 0)
            check_alternatives(self.adapter, first_check, first_inputs, self.caller.names)

        note = note_on(checks)
        if note is None:
            self.adapter.trace.send(Facts(compared=Compared.VALUES))
            return None
        self.adapter.trace.send(Facts(compared=note.compared))
        return note.text

    def _drop_a_chance_size(self, mismatch: Mismatch, index: int) -> None:
        """Leave `mismatch` without a size if its values differ from call to call.

        A kernel that reads beyond a tensor returns whatever lies there. That error would else
        grow tenfold on one night, and shrink on the next.
        """
        if mismatch.relative_error is None or not self.facts["repeatable"]:
            return
        first = flatten(self.calls[index].outputs)
        bound = _STEADY * (mismatch.error or 0.0)
        try:
            others = self.caller.run_elsewhere(self.data_sets[index]["inputs"])
        except Exception as error:
            raise_unless_the_compilers(error)
            return
        if not all(is_within(flatten(outputs), first, bound) for outputs in others):
            mismatch.error = mismatch.relative_error = None
            mismatch.lines.append("The wrong values differ from call to call.")

    def _check_what_a_call_leaves(self, first: OutputCheck, index: int) -> None:
        """Check the inputs and the later calls of the data set at `index`, which passed `first`."""
        call = self.calls[index]
        if call.changed_input is not None:
            wrote = Mismatch(Wrong.INPUTS, f"the call wrote to its input {call.changed_input}")
            wrote.measure(flatten(call.outputs), flatten(first.expected))
            raise wrote
        check = self._check_of_variants(first, index)
        for number, outputs in call.later:
            if mismatch := check.fault(outputs, check.expected):
                mismatch.lines[0] += f"; on call {number}, after it was right on the first"
                raise mismatch

    def _send_figures(self, checks: list[OutputCheck]) -> None:
        """Send the errors that `checks` found and the metric's score. A low score is a Mismatch."""
        with_numbers = [check for check in checks if check.max_error is not None]
        if not with_numbers:
            return
        max_error = max(check.max_error or 0.0 for check in with_numbers)
        drift = max(check.drift or 0.0 for check in with_numbers)
        self.adapter.trace.send(Facts(max_error=max_error, drift=drift))
        if metric := self.request.metric:
            expected = [flatten(check.expected) for check in checks]
            score = score_of(metric, self._own_outputs(), expected)
            self.adapter.trace.send(Facts(score=score))
            check_score(metric, score, len(checks))

    def _own_outputs(self) -> list[Outputs]:
        return [flatten(call.outputs) for call in self.calls[: self._own_sets]]

    def _check_of_variants(self, first: OutputCheck, index: int) -> OutputCheck:
        """Return the check for more runs on the data set at `index`, which has passed `first`.

        A metric needs all the data sets. So with one, those runs must keep the job's own outputs.
        """
        if not self.request.metric:
            return first
        bounds = replace(self._bounds, has_metric=False)
        check = OutputCheck(bounds, self.facts, self.data_sets[index])
        check.expected = self.calls[index].outputs
        return check

    @property
    def _bounds(self) -> Bounds:
        return Bounds(self.request.rtol, self.request.atol, bool(self.request.metric))

    def _check_for(self, data_set: DataSet) -> OutputCheck:
        return OutputCheck(self._bounds, self.facts, data_set)

    def _compare_set(self, check: OutputCheck, index: int, has_reference: bool) -> bool:
        """Apply `check` to the data set at `index`. False means that it had nothing to go by."""
        adapter = self.adapter
        imported = self.caller.imported
        names = self.caller.names
        actual = self.calls[index].outputs
        data = self.data_sets[index]
        baseline = partial(adapter.baseline, imported, data["inputs"], names)
        if not adapter.baseline_is_unoptimised:
            expected = data["outputs"]
            if not self.facts["given"]:
                expected = baseline() or expected
            check.check(actual, expected)
            return True
        # What goes wrong only after an earlier call would else be mended by any change.
        calls = [self.data_sets[0]["inputs"], data["inputs"]] if index else [data["inputs"]]
        with naming_the_pass(adapter, imported, check, calls, names):
            if has_reference:
                self._compare_both(check, actual, data["outputs"], baseline)
                return True
            unoptimised = _own_run(baseline)
            if unoptimised is None:
                return False
            adapter.trace.send(Facts(goal=Stage.COMPARE))
            check.check_against_own_run(actual, unoptimised, self.facts["uncompared"])
            return True

    def _compare_both(
        self,
        check: OutputCheck,
        actual: Outputs,
        reference: Outputs,
        baseline: Callable[[], Outputs | None],
    ) -> None:
        """Check `actual` against `reference` and `baseline`, which tells whose fault it is."""
        mismatch = check.fault(actual, reference)
        if self.facts["given"] and not mismatch:
            check.check(actual, reference)
            return
        try:
            # Else a kernel that reads unwritten memory would be wrong in the optimised run alone.
            with poisoned_memory():
                unoptimised = baseline()
        except Exception as error:
            raise_unless_the_compilers(error)
            if not mismatch:
                raise
            mismatch.blame_kernel("the unoptimised run fails")
            raise mismatch from error
        why_inexact = None if self.facts["given"] else self.adapter.why_inexact()
        check.check_against_both(actual, unoptimised, reference, why_inexact)


def _own_run(baseline: Callable[[], Outputs | None]) -> Outputs | None:
    """Return `baseline`'s outputs, or None if it fails, as it may where the reference did."""
    try:
        with poisoned_memory():
            return baseline()
    except Exception as error:
        raise_unless_the_compilers(error)
        return None
