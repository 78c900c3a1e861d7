"""Has suspects measured on one node, and stores the rulings."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from runners.builds.resolved import ResolvedBuild
from runners.cluster.worker import JobRequest
from runners.latency.paired_timing import time_in_pairs
from runners.sweep.reporter import Reporter
from runners.sweep.sweeper import Sweeper
from zoo.analysis.latency.screening import screen, worth_asking
from zoo.analysis.latency.trial import Decision, SamplePair, Trial
from zoo.config import LatencySettings
from zoo.history import History
from zoo.jobs import Job
from zoo.specs import abbreviate
from zoo.store import latency
from zoo.timings import Timing
from zoo.words import count

# Between more builds than this, neighbours are measured only where something plainly shows.
_FEW_BUILDS = 3


class PairedTimer:
    """Two builds, and the jobs that they share."""

    def __init__(
        self, sweeper: Sweeper, old: ResolvedBuild, new: ResolvedBuild, jobs: Sequence[Job]
    ) -> None:
        self._sweeper = sweeper
        self._builds = old, new
        self._jobs = {job.pairing: job for job in jobs}
        self._node: str | None = None
        self.host: str | None = None

    def measure(self, wanted: Mapping[str, tuple[int, bool]]) -> dict[str, list[SamplePair]]:
        old, new = builds = self._sweeper.prepare(self._builds)
        timed_jobs: dict[object, list[tuple[str, tuple[JobRequest, JobRequest], int, bool]]] = (
            defaultdict(list)
        )
        for pairing, (rounds, runs) in sorted(wanted.items()) if old.source and new.source else ():
            first, second = (
                self._sweeper.job_request(self._jobs[pairing], each) for each in builds
            )
            if isinstance(first, JobRequest) and isinstance(second, JobRequest):
                timed_jobs[first.requires, *first.demand.items()].append(
                    (pairing, (first, second), rounds, runs)
                )
        found: dict[str, list[SamplePair]] = defaultdict(list)
        for group in timed_jobs.values():
            file_sets = [p for each in builds if each.source for p in each.source.file_sets]
            file_sets += [p for _, orders, *_ in group for order in orders for p in order.file_sets]
            work = (
                time_in_pairs,
                ((old, new), group),
                list(dict.fromkeys(file_sets)),
                group[0][1][0].demand,
            )
            self._node, items = self._sweeper.cluster.run_alone(*work, preferring=self._node)
            for pairing, before, after in items:
                found[pairing].append((before, after))
                self.host = before.hardware
        return found


def confirm_among(
    sweeper: Sweeper,
    builds: Sequence[ResolvedBuild],
    jobs: Sequence[Job],
    settings: LatencySettings,
    reporter: Reporter,
    rerun: bool = False,
) -> None:
    """Rule on the suspects between neighbours. What the budget leaves stays a suspect."""
    usable = [sweeper.prepared.get(each.build.label, each) for each in builds]
    usable = [each for each in usable if each.source]
    pairs = [(old, new, len(usable) <= _FEW_BUILDS) for old, new in pairwise(usable)]
    pairs += [(usable[0], usable[-1], True)] if len(usable) > _FEW_BUILDS else []
    pairs = [
        (a, b, t)
        for a, b, t in pairs
        if a.build.id != b.build.id and a.compiler.adapter.id == b.compiler.adapter.id
    ]
    end = time.monotonic() + settings.budget
    for index, (old, new, thorough) in enumerate(pairs):
        now = time.monotonic()
        if now > end:
            break
        deadline = now + (end - now) / min(len(pairs) - index, 2)
        _confirm(sweeper, old, new, jobs, settings.threshold, thorough, deadline, reporter, rerun)


def _confirm(
    sweeper: Sweeper,
    old: ResolvedBuild,
    new: ResolvedBuild,
    jobs: Sequence[Job],
    threshold: float,
    thorough: bool,
    deadline: float,
    reporter: Reporter,
    rerun: bool,
) -> None:
    store, planned = sweeper.recorder.store, {job.pairing for job in jobs}
    samples = latency.first_samples(store, old.build, new.build)
    samples = {pairing: pair for pairing, pair in samples.items() if pairing in planned}
    if not samples:
        return
    known = [] if rerun else latency.timings_among(store, [old.build, new.build])
    screening = screen(samples, threshold, thorough, History(store).open_slowdowns(old.build))
    broad = {each.kind for each in known if each.is_broad and each.status == "slower"}
    decided = {each.key for each in known}
    suspects = [each for each in worth_asking(screening.suspects, broad) if each.key not in decided]
    if not suspects:
        return
    names = abbreviate(f"{old.build.label} against {new.build.label}")
    reporter.say(f"Timing {names}, on {count(len(suspects), 'question')}. --no-confirm skips this.")
    timer = PairedTimer(sweeper, old, new, jobs)
    trial = Trial(screening, threshold, timer.measure, lambda: time.monotonic() < deadline)
    for decision in trial.decide(suspects, broad):
        sweeper.recorder.add_timing(as_timing(decision, old, new, timer.host))
    sweeper.recorder.flush()


def as_timing(
    decision: Decision, old: ResolvedBuild, new: ResolvedBuild, host: str | None
) -> Timing:
    suspect, mean, reach = decision.suspect, decision.estimate.mean, decision.estimate.reach(0.975)
    return Timing(
        old=old.build.label,
        new=new.build.label,
        old_id=old.build.id,
        new_id=new.build.id,
        kind=suspect.kind,
        subject=suspect.subject,
        pass_name=suspect.pass_name,
        status=decision.status,
        ratio=math.exp(mean),
        low=math.exp(mean - reach),
        high=math.exp(mean + reach),
        detectable=decision.detectable,
        rounds=decision.estimate.rounds,
        old_value=decision.values[0],
        new_value=decision.values[1],
        passes=decision.passes,
        affected=list(suspect.affected),
        host=host,
    )
