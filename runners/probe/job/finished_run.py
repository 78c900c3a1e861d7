"""Takes the outputs of all of a job's data sets through their checks, and reports the figures."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Callable

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.facts import Compared, Stage
from zoowatch_probe.formats.cases import Value, flatten
from zoowatch_probe.job.memory import poisoned_memory
from zoowatch_probe.job.our_faults import ours
from zoowatch_probe.job.wrong_passes import check_alternatives, naming_the_pass
from zoowatch_probe.outputs.checking import OutputCheck, Outputs, note_on
from zoowatch_probe.outputs.compare import Mismatch
from zoowatch_probe.outputs.metrics import check_score, score_of
from zoowatch_probe.outputs.summaries import summarize
from zoowatch_probe.protocol import CaseFacts, Facts, RunJob


@dataclass
class FinishedRun:
    adapter: Adapter
    request: RunJob
    facts: CaseFacts
    imported: Any
    names: list[str]  # of the inputs
    sets: list[dict[str, list[Value]]]
    outputs: list[Outputs]  # for each of those

    def send_summaries(self) -> None:
        """Before the comparison, so that wrong outputs have them too."""
        if self.facts["random"]:
            return
        expected = [] if self.facts["uncompared"] else [each["outputs"] for each in self.sets]
        allowed = [check.allowed(each) for check, each in zip(self._checks(), expected)]
        arrays = [list(map(flatten, each)) for each in (self.outputs, expected)]
        summaries = summarize(self.facts["output_names"], arrays[0], arrays[1], allowed)
        self.adapter.trace.send(Facts(outputs=summaries))

    def compare(self, has_reference: bool, why_not: str | None) -> str | None:
        """Returns a note on what was left unchecked."""
        adapter, checks = self.adapter, self._checks()
        for index, check in enumerate(checks):
            try:
                if not self._compare_set(check, index, has_reference):
                    return f"Not compared: {why_not}."
            except Mismatch as mismatch:
                if len(checks) > 1:
                    mismatch.lines[0] += f"; in data set {index + 1} of {len(checks)}"
                raise
        if compared := [each for each in checks if each.max_error is not None]:
            largest = max(each.max_error or 0.0 for each in compared)
            drift = max(each.drift or 0.0 for each in compared)
            adapter.trace.send(Facts(max_error=largest, drift=drift))
        if compared and (metric := self.request.metric):
            expected = [flatten(each.expected) for each in checks]
            score = score_of(metric, list(map(flatten, self.outputs)), expected)
            adapter.trace.send(Facts(score=score))
            check_score(metric, score, len(checks))
        if checks:
            check_alternatives(adapter, self._exact(checks[0]), self.sets[0]["inputs"], self.names)
        note = note_on(checks)
        adapter.trace.send(Facts(compared=note.compared if note else Compared.VALUES))
        return note.text if note else None

    def _exact(self, first: OutputCheck) -> OutputCheck:
        """A metric needs all the data sets. On one, a pass must keep the job's own outputs."""
        if not self.request.metric:
            return first
        check = OutputCheck(replace(self.request, metric=None), self.facts, 0)
        check.expected = self.outputs[0]
        return check

    def _checks(self) -> list[OutputCheck]:
        return [OutputCheck(self.request, self.facts, index) for index in range(len(self.sets))]

    def _compare_set(self, check: OutputCheck, index: int, has_reference: bool) -> bool:
        """False if there is nothing to compare it with."""
        adapter, actual, data = self.adapter, self.outputs[index], self.sets[index]
        baseline = partial(adapter.baseline, self.imported, data["inputs"], self.names)
        if not adapter.baseline_is_unoptimised:
            expected = (None if self.facts["given"] else baseline()) or data["outputs"]
            ours(check.check, actual, expected)
            return True
        with naming_the_pass(adapter, self.imported, check, data["inputs"], self.names):
            if has_reference:
                self._compare_both(check, actual, data["outputs"], baseline)
            elif (unoptimised := _own_run(baseline)) is None:
                return False
            else:
                adapter.trace.send(Facts(goal=Stage.COMPARE))
                ours(check.check_optimised, actual, unoptimised, None, None)
        return True

    def _compare_both(
        self,
        check: OutputCheck,
        actual: Outputs,
        reference: Outputs,
        baseline: Callable[[], Outputs | None],
    ) -> None:
        """With the reference, and with the unoptimised run, which tells what is at fault."""
        wrong = ours(check.fault, actual, reference)
        if self.facts["given"] and not wrong:
            ours(check.check, actual, reference)
            return
        try:
            # Else a kernel that reads unwritten memory would be wrong in the optimised run alone.
            with poisoned_memory():
                unoptimised = baseline()
        except Exception as error:
            if not wrong:
                raise
            wrong.blame_kernel("the unoptimised run fails")
            raise wrong from error
        inexact = None if self.facts["given"] else self.adapter.why_inexact()
        ours(check.check_optimised, actual, unoptimised, reference, inexact)


def _own_run(baseline: Callable[[], Outputs | None]) -> Outputs | None:
    """None if it fails, as it may for the reason that the reference did."""
    try:
        with poisoned_memory():
            return baseline()
    except Exception:
        return None
