"""Tells on which side of a slowdown a revision is, by timing one job against the older end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zoowatch.runners.bisect.bisection import Conclusion
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.latency.confirm import PairedTimer
from zoowatch.runners.sweep.executor import Executor
from zoowatch.zoo.analysis.latency.trial import LOOKS, Estimate
from zoowatch.zoo.analysis.verdicts.changes import Seen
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
        """Returns a timer for the first of `jobs` that shows the change clearly between the `ends`.

        Only a change across the whole zoo needs that choice, as it varies among jobs.
        """
        whole = math.log(timing.ratio)
        if not timing.subject.startswith(WHOLE_ZOO):
            return cls(executor, timing, jobs[0], start=ends[0], effect=whole)
        for job in jobs[:_MOST_JOBS_TRIED]:
            candidate = cls(executor, timing, job, start=ends[0], effect=whole)
            estimate = candidate._measure(ends[0], ends[1], mark=whole / 2)
            if estimate and estimate.mean / whole > 0.5:
                return replace(candidate, effect=estimate.mean)
        return candidate

    def side(self, resolved: ResolvedBuild) -> Seen:
        """Decides whether `resolved` has half of the change. If it is too close, it is masked."""
        if resolved.build.id == self.start.build.id:
            return Seen.BEFORE
        half = self.effect / 2
        estimate = self._measure(self.start, resolved, mark=half)
        if estimate is None or abs(estimate.mean - half) < estimate.reach(_SURE):
            return Seen.MASKED
        is_past_half = (estimate.mean - half) * half > 0  # for a speedup too
        return Seen.AFTER if is_past_half else Seen.BEFORE

    def weigh(
        self, conclusion: Conclusion, before: ResolvedBuild, after: ResolvedBuild
    ) -> Conclusion:
        """Keeps `conclusion` only if the step from `before` to `after` is a third of the change.

        Where many commits each add a little, the one that crosses the middle is no culprit.
        """
        least = self.effect / 3
        step = self._measure(before, after, mark=least)
        if step is None:
            note = "The step here could not be timed, so its share of the change is unknown."
            return replace(conclusion, status=Status.INCONCLUSIVE, note=note)
        if step.mean / least < 1:
            note = "The change came gradually: the step here is less than a third of the whole."
            return replace(conclusion, status=Status.INCONCLUSIVE, note=note)
        low = math.exp(step.mean - step.reach(0.975))
        high = math.exp(step.mean + step.reach(0.975))
        note = (
            f"On {self.job.model.name} this step is {math.exp(step.mean):.2f}× (95% interval "
            f"{low:.2f}–{high:.2f}), of {math.exp(self.effect):.2f}× in all."
        )
        return replace(conclusion, note=note)

    def _measure(self, old: ResolvedBuild, new: ResolvedBuild, mark: float) -> Estimate | None:
        """Estimates the log ratio of `new` to `old`, in enough rounds to tell it from `mark`."""
        timer = PairedTimer(self.executor, old, new, [self.job])
        pairing = self.job.pairing
        log_ratios: list[float] = []
        for rounds in LOOKS[1:]:
            more = timer.measure({pairing: (rounds - len(log_ratios), self.timing.kind == RUN)})
            for old_sample, new_sample in more.get(pairing, []):
                before, after = compared(
                    old_sample, new_sample, self.timing.kind, self.timing.pass_name
                )
                if before and after:
                    log_ratios.append(math.log(after / before))
            if len(log_ratios) < rounds:
                return None
            estimate = Estimate.of(log_ratios)
            if abs(estimate.mean - mark) > estimate.reach(_SURE):
                break
        return estimate
