"""Has suspects measured on one node, and stores the decisions."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, pairwise
from typing import NamedTuple

from zoowatch.runners.builds.resolved import BrokenBuild, ResolvedBuild, UsableBuild
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.jobs import job_call
from zoowatch.runners.cluster.stream import Done, Task
from zoowatch.runners.latency.paired_timing import TimedJob, time_in_pairs
from zoowatch.runners.sweep.executor import Executor, Variant
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.latency.screening import screen, worth_asking
from zoowatch.zoo.analysis.latency.trial import Decision, SamplePair, Trial
from zoowatch.zoo.config import LatencySettings
from zoowatch.zoo.history import History
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.records.timings import Timing
from zoowatch.zoo.store import latency
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import count

# Between more builds than this, neighbours are measured only where something plainly shows.
_FEW_BUILDS = 3
TIMING = "timing"  # One task times at a time, and so each can stay on the node of the last.


class PairedTimer:
    """Measures the jobs that two builds share, and stays on one node for that."""

    def __init__(
        self, executor: Executor, old: ResolvedBuild, new: ResolvedBuild, jobs: Sequence[Job]
    ) -> None:
        self._executor = executor
        self._builds = old, new
        self._jobs = {job.pairing: job for job in jobs}
        self._node: str | None = None
        self._first_sides = cycle([1, 0])
        self._failed: set[str] = set()
        self.host: str | None = None

    def measure(self, wanted: Mapping[str, tuple[int, bool]]) -> dict[str, list[SamplePair]]:
        """Take more rounds of the `wanted` pairings, as a `Trial` asks for them."""
        old, new = self._executor.prepare(self._builds)
        if not isinstance(old, UsableBuild) or not isinstance(new, UsableBuild):
            return {}
        samples: dict[str, list[SamplePair]] = {}

        def timed(job: Job, done: Done) -> None:
            self._node = done.node or self._node
            if done.items:
                samples[job.pairing] = done.items
                self.host = done.items[0][0].hardware
            if done.error:
                self._fail(job, done.error)

        tasks = []
        jobs = [self._jobs[pairing] for pairing in sorted(wanted.keys() - self._failed)]
        for job in sorted(jobs, key=lambda job: job.model.needs):  # Those share their probes.
            for_old = self._executor.request_for(Variant(job), old)
            for_new = self._executor.request_for(Variant(job), new)
            if isinstance(for_old, Attempt):
                self._fail(job, Untestable(for_old.message or for_old.outcome))
                continue
            if isinstance(for_new, Attempt):
                self._fail(job, Untestable(for_new.message or for_new.outcome))
                continue
            rounds, runs = wanted[job.pairing]
            timing = TimedJob((for_old, for_new), rounds, runs, first=next(self._first_sides))
            files = [*job_call(old, for_old).needs, *job_call(new, for_new).needs]
            call = partial(Call, time_in_pairs, ((old, new), timing), needs=files)
            alone = replace(for_old.demand, whole_node=True, prefers=self._node, exclusive=TIMING)
            tasks.append(Task(call, partial(timed, job), alone, is_batched=True))
        for task in tasks:
            self._executor.tasks.submit(task)
        self._executor.tasks.finish()
        return samples

    def _fail(self, job: Job, error: Untestable) -> None:
        self._failed.add(job.pairing)
        names = " against ".join(side.build.label for side in self._builds)
        text = abbreviate(f"Could not time {job.model.name}, {names}. {error}")
        self._executor.timing_failures.append(Untestable(text, error.log))


def confirm_among(
    sweeper: Sweeper,
    builds: Sequence[ResolvedBuild],
    jobs: Sequence[Job],
    settings: LatencySettings,
    rerun: bool = False,
) -> None:
    """Decide the suspects between neighbouring `builds`, as far as the budget lasts."""
    latest = [sweeper.executor.latest(build) for build in builds]
    pairs = _pairs_to_time([build for build in latest if not isinstance(build, BrokenBuild)])
    for pair in pairs:
        if pair.thorough:
            _renew_samples(sweeper, pair, jobs)
    end = time.monotonic() + settings.budget
    for index, pair in enumerate(pairs):
        now = time.monotonic()
        if now > end:
            break
        # Each pair may take half of the time that is left, and the last one all of it.
        deadline = now + (end - now) / min(len(pairs) - index, 2)
        _confirm(sweeper, pair, jobs, settings.threshold, deadline=deadline, rerun=rerun)


class _BuildPair(NamedTuple):
    old: ResolvedBuild
    new: ResolvedBuild
    thorough: bool  # See `screen`.

    @property
    def is_comparable(self) -> bool:
        has_one_adapter = self.old.compiler.adapter.id == self.new.compiler.adapter.id
        return has_one_adapter and self.old.build.id != self.new.build.id


def _pairs_to_time(builds: Sequence[ResolvedBuild]) -> list[_BuildPair]:
    """Pair the neighbours. Of many `builds`, only the two ends are compared thoroughly."""
    are_few = len(builds) <= _FEW_BUILDS
    pairs = [_BuildPair(old, new, thorough=are_few) for old, new in pairwise(builds)]
    if not are_few:
        pairs.append(_BuildPair(builds[0], builds[-1], thorough=True))
    return [pair for pair in pairs if pair.is_comparable]


def _renew_samples(sweeper: Sweeper, pair: _BuildPair, jobs: Sequence[Job]) -> None:
    """Run those of `jobs` again whose stored samples on `pair` could not raise a suspect."""
    ends = [pair.old, pair.new]
    pairings = latency.incomparable_samples(sweeper.store, pair.old.build, pair.new.build)
    by_pairing = {job.pairing: job for job in jobs if job.pairing in pairings}
    due = []
    for end in ends:
        for job in by_pairing.values():
            on_this_end = replace(job, build=end.build)
            if not sweeper.has_run(on_this_end):
                due.append(on_this_end)
    if due:
        sweeper.reporter.say(
            f"Running {count(len(due), 'job')} again, because the stored times are from other "
            "hardware, or were pruned. --no-confirm skips this."
        )
        sweeper.run(due, ends, rerun=True)


def _confirm(
    sweeper: Sweeper,
    pair: _BuildPair,
    jobs: Sequence[Job],
    threshold: float,
    deadline: float,
    rerun: bool,
) -> None:
    """Screen the stored samples of `pair`, and measure its undecided suspects until `deadline`."""
    old, new, thorough = pair
    store = sweeper.store
    planned = {job.pairing for job in jobs}
    stored = latency.first_samples(store, old.build, new.build)
    samples = {pairing: stored[pairing] for pairing in stored if pairing in planned}
    if not samples:
        return
    broad = set()
    decided = set()
    if not rerun:
        for timing in latency.timings_among(store, [old.build, new.build]):
            decided.add(timing.key)
            if timing.is_broad and timing.status == "slower":
                broad.add(timing.kind)
    screening = screen(samples, threshold, thorough, History(store).open_slowdowns(old.build))
    wanted = worth_asking(screening.suspects, broad)
    suspects = [suspect for suspect in wanted if suspect.key not in decided]
    if not suspects:
        return
    names = abbreviate(f"{old.build.label} against {new.build.label}")
    sweeper.reporter.say(
        f"Timing {names}, to check {count(len(suspects), 'possible change')} in time or memory. "
        "--no-confirm skips this."
    )
    timer = PairedTimer(sweeper.executor, old, new, jobs)
    trial = Trial(screening, threshold, timer.measure, lambda: time.monotonic() < deadline)
    for decision in trial.decide(suspects, broad):
        sweeper.recorder.add_timing(as_timing(decision, old, new, timer.host))
    sweeper.recorder.flush()


def as_timing(
    decision: Decision, old: ResolvedBuild, new: ResolvedBuild, host: str | None
) -> Timing:
    suspect = decision.suspect
    mean = decision.estimate.mean
    reach = decision.estimate.reach(0.975)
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
