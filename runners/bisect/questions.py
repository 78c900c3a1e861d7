"""What a search asks of each revision."""

from dataclasses import dataclass, replace

from zoowatch.runners.bisect.slowdown_timer import SlowdownTimer
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.analysis.verdicts.changes import Change, Seen
from zoowatch.zoo.analysis.verdicts.rules import is_tested, sighting
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result


@dataclass(eq=False)
class Question:
    """Where did this job change?"""

    change: Change
    job: Job  # on any build
    stands_for: tuple[Change, ...] = ()  # for a slowdown, the changes of all its jobs
    timer: SlowdownTimer | None = None
    # Whether the older end is masked, so that the search is for where the failure first shows.
    is_uncovered: bool = False

    def on(self, resolved: ResolvedBuild) -> Job:
        return replace(self.job, build=resolved.build)

    def side(self, resolved: ResolvedBuild, result: Result) -> Seen:
        """Decides on which side of the change `resolved` is, given the job's `result` on it."""
        if self.timer:
            if result.outcome != Outcome.PASS:
                return Seen.MASKED
            return self.timer.side(resolved)
        seen = sighting(self.change, result)
        if seen is Seen.MASKED and self.is_uncovered and is_tested(result):
            return Seen.BEFORE
        return seen
