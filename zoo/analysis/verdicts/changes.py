"""A change in one job between two builds, and the ways in which a failure can show."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from zoowatch.zoo.analysis.verdicts.failures import Failure
from zoowatch.zoo.analysis.verdicts.signatures import Signature
from zoowatch.zoo.analysis.verdicts.telling_lines import line_on_wrong_pass, lines_on_the_cause
from zoowatch.zoo.records.results import OUTPUTS, Result
from zoowatch.zoo.records.timings import Timing

Direction = Literal["regression", "fix", "changed"]


class Presence(Enum):
    """Whether one build's failure shows in the same job's result on another build."""

    PRESENT = "present"
    ABSENT = "absent"  # The job got past the place, so it would have shown.
    ALIKE = "alike"  # It fails at the same place, in another way.
    SOMETIMES = "sometimes"  # Only some attempts show it.
    MASKED = "masked"  # The result cannot tell.


class Seen(Enum):
    """Which side of a change a revision is on. For a fix, BEFORE is the side that fails."""

    BEFORE = "before"
    AFTER = "after"
    MASKED = "masked"  # Something else went wrong, so it could be either.
    FLAKY = "flaky"


@dataclass(frozen=True)
class Change:
    """A failure that came, went or changed between a job's `old` and `new` results.

    `signature`, `pass_name` and `message` are those of the failure.
    """

    direction: Direction
    signature: Signature
    pass_name: str | None
    message: str
    old: Result
    new: Result
    timing: Timing | None = None  # for a change in time or memory
    checker: str | None = None  # for a failed type check
    outliers: int = 0  # for a broad slowdown: how many jobs are far worse than the typical one

    @classmethod
    def of(cls, direction: Direction, failure: Failure, other: Result) -> "Change":
        """Make the change between the result that has `failure` and `other`, which lacks it."""
        if direction == "fix":
            old, new = failure.result, other
        else:
            old, new = other, failure.result
        return cls(
            direction=direction,
            signature=failure.signature,
            pass_name=failure.pass_name,
            message=failure.message,
            old=old,
            new=new,
            checker=failure.checker,
        )

    @property
    def kind(self) -> str:
        return self.signature.outcome

    @property
    def better(self) -> Result:
        """The result that lacks the failure."""
        return self.new if self.direction == "fix" else self.old

    @property
    def failure(self) -> Failure:
        worse = self.old if self.direction == "fix" else self.new
        return Failure(self.signature, self.pass_name, self.message, worse, self.checker)

    @property
    def causes(self) -> list[str]:
        """Sentences that say whose fault the failure is, as far as its job has shown that."""
        result = self.failure.result
        if self.checker == OUTPUTS and self.pass_name:
            return [line_on_wrong_pass(self.pass_name)]
        if self.kind == result.outcome or self.kind in (result.failed_as or ()):
            return lines_on_the_cause(result)
        return []
