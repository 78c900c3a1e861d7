"""Tells on which side of a slowdown a revision is, by timing one job against the older end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zoowatch.runners.bisect.bisection import Conclusion
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.latency.confirm import PairedTimer
from zoowatch.runners.sweep.executor import Executor
from zoowatch.zoo.analysis.latency.trial import LOOKS, Estimate
from zoowatch.zoo.analysis.verdicts.rules import Seen
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.timings import RUN, WHOLE_ZOO, Timing, compared

_SURE = 0.99
_MOST_JOBS_TRIED = 3


@dataclass(frozen=True)
class SlowdownTimer:
    executor: Executor
    timing: Timing
    job: Job
    start: ResolvedBuild
    effect: float = 0.0  # the job's own log ratio between the two ends

    @classmethod
    def among(
        cls, executor: Executor, timing: Timing, jobs: Sequence[Job], ends: Sequence[ResolvedBuild]
    ) -> "SlowdownTimer":
        """For the first job that shows the change clearly, as a broad one varies among jobs."""
        whole = math.log(timing.ratio)
        if not timing.subject.startswith(WHOLE_ZOO):
            return cls(executor, timing, jobs[0], ends[0], whole)
        for job in jobs[:_MOST_JOBS_TRIED]:
            candidate = cls(executor, timing, job, ends[0], whole)
            own = candidate._measure(ends[0], ends[1], whole / 2)
            if own and own.mean / whole > 0.5:
                return replace(candidate, effect=own.mean)
        return candidate

    def side(self, resolved: ResolvedBuild) -> Seen:
        """By whether it has half of the change. One that stays too close to that is masked."""
        if resolved.build.id == self.start.build.id:
            return Seen.BEFORE
        half = self.effect / 2
        found = self._measure(self.start, resolved, half)
        if found is None or abs(found.mean - half) < found.reach(_SURE):
            return Seen.MASKED
        return Seen.AFTER if (found.mean - half) * half > 0 else Seen.BEFORE

    def weigh(
        self, conclusion: Conclusion, before: ResolvedBuild, after: ResolvedBuild
    ) -> Conclusion:
        """Where many commits each add a little, the one that crosses the middle is no culprit."""
        least = self.effect / 3
        own = self._measure(before, after, least)
        if own is None or own.mean / least < 1:
            note = (
                "The change came gradually: the step here is less than a third of the whole."
                if own
                else "The step here could not be timed, so its share of the change is unknown."
            )
            return replace(conclusion, status=Status.INCONCLUSIVE, note=note)
        low, high = (math.exp(own.mean + sign * own.reach(0.975)) for sign in (-1, 1))
        note = (
            f"On {self.job.model.name} this step is {math.exp(own.mean):.2f}× (95% interval "
            f"{low:.2f}–{high:.2f}), of {math.exp(self.effect):.2f}× in all."
        )
        return replace(conclusion, note=note)

    def _measure(self, old: ResolvedBuild, new: ResolvedBuild, mark: float) -> Estimate | None:
        """The log ratio, from as many rounds as it takes to tell it from `mark`."""
        timer, pairing = PairedTimer(self.executor, old, new, [self.job]), self.job.pairing
        logs: list[float] = []
        for rounds in LOOKS[1:]:
            more = timer.measure({pairing: (rounds - len(logs), self.timing.kind == RUN)})
            for pair in more.get(pairing, []):
                before, after = compared(*pair, self.timing.kind, self.timing.pass_name)
                logs += [math.log(after / before)] if before and after else []
            if len(logs) < rounds:
                return None
            found = Estimate.of(logs)
            if abs(found.mean - mark) > found.reach(_SURE):
                break
        return found
