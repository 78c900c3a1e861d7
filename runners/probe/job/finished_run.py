"""Takes the outputs of all of a job's data sets through their checks, and reports the figures."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Callable, Dict, List

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.facts import Compared, Stage
from zoowatch_probe.formats.cases import Value, flatten
from zoowatch_probe.job.memory import poisoned_memory
from zoowatch_probe.job.our_faults import raise_unless_the_compilers
from zoowatch_probe.job.wrong_passes import check_alternatives, naming_the_pass
from zoowatch_probe.outputs.checking import OutputCheck, Outputs, note_on
from zoowatch_probe.outputs.compare import Mismatch
from zoowatch_probe.outputs.metrics import check_score, score_of
from zoowatch_probe.outputs.summaries import summarize
from zoowatch_probe.protocol import CaseFacts, Facts, RunJob

DataSet = Dict[str, List[Value]]  # its "inputs" and its expected "outputs"


@dataclass
class FinishedRun:
    """A job whose model has run on every data set."""

    adapter: Adapter
    request: RunJob
    facts: CaseFacts
    imported: Any
    input_names: list[str]
    data_sets: list[DataSet]
    outputs: list[Outputs]  # for each data set

    def send_summaries(self) -> None:
        """Send a summary of each output. It precedes the comparison, so wrong ones have it too."""
        if self.facts["random"]:
            return
        expected = []
        allowed = []
        if not self.facts["uncompared"]:
            for check, data in zip(self._checks(), self.data_sets):
                expected.append(flatten(data["outputs"]))
                allowed.append(check.allowed(data["outputs"]))
        actual = [flatten(outputs) for outputs in self.outputs]
        summaries = summarize(self.facts["output_names"], actual, expected, allowed)
        self.adapter.trace.send(Facts(outputs=summaries))

    def compare(self, has_reference: bool, why_not: str | None) -> str | None:
        """Check all the outputs, and raise Mismatch or return a note on what was left unchecked.

        `why_not` says why there is no reference, unless the job `has_reference`.
        """
        checks = self._checks()
        for index, check in enumerate(checks):
            try:
                if not self._compare_set(check, index, has_reference):
                    return f"Not compared: {why_not}."
            except Mismatch as mismatch:
                if len(checks) > 1:
                    mismatch.lines[0] += f"; in data set {index + 1} of {len(checks)}"
                raise
        self._send_figures(checks)
        if checks:
            first_check = self._check_for_alternatives(checks[0])
            first_inputs = self.data_sets[0]["inputs"]
            check_alternatives(self.adapter, first_check, first_inputs, self.input_names)

        note = note_on(checks)
        if note is None:
            self.adapter.trace.send(Facts(compared=Compared.VALUES))
            return None
        self.adapter.trace.send(Facts(compared=note.compared))
        return note.text

    def _send_figures(self, checks: list[OutputCheck]) -> None:
        """Send the errors that `checks` found and the metric's score. A low score is a Mismatch."""
        with_numbers = [check for check in checks if check.max_error is not None]
        if not with_numbers:
            return
        max_error = max(check.max_error or 0.0 for check in with_numbers)
        drift = max(check.drift or 0.0 for check in with_numbers)
        self.adapter.trace.send(Facts(max_error=max_error, drift=drift))
        if metric := self.request.metric:
            actual = [flatten(outputs) for outputs in self.outputs]
            expected = [flatten(check.expected) for check in checks]
            score = score_of(metric, actual, expected)
            self.adapter.trace.send(Facts(score=score))
            check_score(metric, score, len(checks))

    def _check_for_alternatives(self, first: OutputCheck) -> OutputCheck:
        """Return the check for passes that are tried on their own, on the `first` data set.

        A metric needs all the data sets. So with one, a pass must keep the job's own outputs.
        """
        if not self.request.metric:
            return first
        check = OutputCheck(replace(self.request, metric=None), self.facts, 0)
        check.expected = self.outputs[0]
        return check

    def _checks(self) -> list[OutputCheck]:
        indexes = range(len(self.data_sets))
        return [OutputCheck(self.request, self.facts, index) for index in indexes]

    def _compare_set(self, check: OutputCheck, index: int, has_reference: bool) -> bool:
        """Apply `check` to the data set at `index`. False means that it had nothing to go by."""
        adapter = self.adapter
        actual = self.outputs[index]
        data = self.data_sets[index]
        baseline = partial(adapter.baseline, self.imported, data["inputs"], self.input_names)
        if not adapter.baseline_is_unoptimised:
            expected = data["outputs"]
            if not self.facts["given"]:
                expected = baseline() or expected
            check.check(actual, expected)
            return True
        with naming_the_pass(adapter, self.imported, check, data["inputs"], self.input_names):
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
