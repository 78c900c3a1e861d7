"""Has suspects measured on one node, and stores the decisions."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, pairwise

from zoowatch.runners.builds.resolved import BrokenBuild, ResolvedBuild, UsableBuild
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.jobs import JobRequest, job_call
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
    """Two builds, and the jobs that they share."""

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
        old, new = self._executor.prepare(self._builds)
        if not isinstance(old, UsableBuild) or not isinstance(new, UsableBuild):
            return {}
        found: dict[str, list[SamplePair]] = {}

        def timed(job: Job, done: Done) -> None:
            self._node = done.node or self._node
            if done.items:
                found[job.pairing], self.host = done.items, done.items[0][0].hardware
            if done.error:
                self._fail(job, done.error)

        tasks = []
        for pairing in sorted(wanted.keys() - self._failed):
            job = self._jobs[pairing]
            first, second = (self._executor.request_for(Variant(job), each) for each in (old, new))
            if isinstance(first, JobRequest) and isinstance(second, JobRequest):
                timing = TimedJob((first, second), *wanted[pairing], next(self._first_sides))
                files = [*job_call(old, first).needs, *job_call(new, second).needs]
                call = partial(Call, time_in_pairs, ((old, new), timing), files)
                alone = replace(first.demand, whole_node=True, prefers=self._node, exclusive=TIMING)
                tasks.append(Task(call, partial(timed, job), alone, is_batched=True))
            else:
                lacking = next(each for each in (first, second) if isinstance(each, Attempt))
                self._fail(job, Untestable(lacking.message or lacking.outcome))
        for task in tasks:
            self._executor.tasks.submit(task)
        self._executor.tasks.finish()
        return found

    def _fail(self, job: Job, error: Untestable) -> None:
        self._failed.add(job.pairing)
        names = " against ".join(each.build.label for each in self._builds)
        text = abbreviate(f"Could not time {job.model.name}, {names}. {error}")
        self._executor.timing_failures.append(Untestable(text, error.log))


def confirm_among(
    sweeper: Sweeper,
    builds: Sequence[ResolvedBuild],
    jobs: Sequence[Job],
    settings: LatencySettings,
    rerun: bool = False,
) -> None:
    """Decide the suspects between neighbours. What the budget leaves stays a suspect."""
    usable = [b for b in map(sweeper.executor.latest, builds) if not isinstance(b, BrokenBuild)]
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
        _confirm(sweeper, old, new, jobs, settings.threshold, thorough, deadline, rerun)


def _confirm(
    sweeper: Sweeper,
    old: ResolvedBuild,
    new: ResolvedBuild,
    jobs: Sequence[Job],
    threshold: float,
    thorough: bool,
    deadline: float,
    rerun: bool,
) -> None:
    store, planned = sweeper.store, {job.pairing for job in jobs}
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
