"""Decides whether a smaller job, or its reproducer, fails as the whole job did."""

from dataclasses import dataclass

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.zoo.analysis.verdicts.changes import Change, Seen
from zoowatch.zoo.analysis.verdicts.failures import SHAPES
from zoowatch.zoo.analysis.verdicts.rules import changes_between, sighting
from zoowatch.zoo.analysis.verdicts.signatures import gist, short_name, signature_of
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import DEATHS, RANK, Outcome
from zoowatch.zoo.records.results import Attempt, Result, as_result
from zoowatch_probe.facts import GPU_TOOLS, Wrong


@dataclass(frozen=True)
class TargetFailure:
    """The failure that every step of a reduction must keep."""

    job: Job
    bad: UsableBuild
    result: Result
    change: Change  # against the good build; without one, against a plain pass
    good: UsableBuild | None = None

    @property
    def is_wrong_values(self) -> bool:
        """Whether it is a mismatch of values, which the model's metric judges if it has one."""
        return self.change.kind == Outcome.MISMATCH and self.result.wrong == Wrong.VALUES

    def shows_in(self, attempt: Attempt) -> bool:
        """Whether `attempt` has the same regression as the whole job."""
        result = as_result(attempt, self.result)
        for change in changes_between(self.change.old, result):
            if change.direction == "regression" and change.signature == self.change.signature:
                return True
        return False

    def is_absent_from(self, attempt: Attempt) -> bool:
        """Whether the good build did as well in `attempt` as it did on the whole model."""
        result = as_result(attempt, self.result)
        if self.change.kind == SHAPES:  # A part may be dynamic by design where the whole is not.
            return sighting(self.change, result) is Seen.BEFORE
        before = self.change.old
        alike = result.outcome == Outcome.PASS or signature_of(result) == signature_of(before)
        return alike and not self.shows_in(attempt)

    def is_as_before_in(self, script: Result) -> bool:
        """Whether the `script` repro.py did as well on the good build as the job did.

        A model that the good build refuses cannot pass there. It must only not have this failure.
        """
        before = self.change.old.outcome
        if script.outcome == Outcome.PASS or before == Outcome.PASS:
            return script.outcome == Outcome.PASS
        return script.outcome == before != self.result.outcome or not self.is_echoed_by(script)

    def is_echoed_by(self, script: Result) -> bool:
        """Whether the result of the `script` repro.py is this failure.

        A reproducer that fails in some other way, as by a fault of its own, shows nothing.
        """
        kind = self.change.kind
        message = script.message or ""
        if script.outcome == Outcome.PASS or script.outcome not in RANK:
            return False
        if script.outcome == Outcome.TIMEOUT and kind != Outcome.TIMEOUT and self.job.board:
            return False  # It may have been waiting for the board.
        if kind in DEATHS and script.outcome in DEATHS:
            return True
        if gist(message) == self.change.signature.gist:
            return True
        if self.change.pass_name in GPU_TOOLS:  # The exception's class comes first.
            return gist(message.partition(": ")[2]) == self.change.signature.gist
        if kind in (Outcome.ILL_TYPED, "type-check") and script.outcome == Outcome.ILL_TYPED:
            return short_name(script.pass_name) in (None, self.change.signature.pass_name)
        if kind == "type-check" and self.change.signature.gist in gist(message):
            return True  # The checker raised, and its exception's class comes first.
        # These raise nothing by themselves, so the script asserts.
        is_silent = kind not in (Outcome.ERROR, Outcome.UNSUPPORTED, Outcome.CRASH)
        return is_silent and (
            script.outcome == Outcome.MISMATCH or message.startswith("AssertionError")
        )
