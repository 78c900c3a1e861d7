"""Has suspects measured on one node, and stores the rulings."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from runners.builds.ready import Ready
from runners.cluster.worker import Order
from runners.latency.duels import duel
from runners.reporter import Reporter
from runners.sweep import Sweeper
from zoo.analysis.latency.screening import screen, worth_asking
from zoo.analysis.latency.trial import Round, Ruling, Trial
from zoo.config import LatencySettings
from zoo.history import History
from zoo.jobs import Job
from zoo.specs import abbreviate
from zoo.store import latency
from zoo.timings import Timing
from zoo.words import count

# Between more builds than this, neighbours are measured only where something plainly shows.
_FEW_BUILDS = 3


class Duellists:
    """Two builds, and the jobs that they share."""

    def __init__(self, sweeper: Sweeper, old: Ready, new: Ready, jobs: Sequence[Job]) -> None:
        self._sweeper = sweeper
        self._builds = old, new
        self._jobs = {job.pairing: job for job in jobs}
        self._node: str | None = None
        self.host: str | None = None

    def measure(self, wanted: Mapping[str, tuple[int, bool]]) -> dict[str, list[Round]]:
        old, new = builds = self._sweeper.prepare(self._builds)
        bouts: dict[object, list[tuple[str, tuple[Order, Order], int, bool]]] = defaultdict(list)
        for pairing, (rounds, runs) in sorted(wanted.items()) if old.site and new.site else ():
            first, second = (self._sweeper.order_for(self._jobs[pairing], each) for each in builds)
            if isinstance(first, Order) and isinstance(second, Order):
                bouts[first.requires, *first.demand.items()].append(
                    (pairing, (first, second), rounds, runs)
                )
        found: dict[str, list[Round]] = defaultdict(list)
        for group in bouts.values():
            parcels = [p for each in builds if each.site for p in each.site.parcels]
            parcels += [p for _, orders, *_ in group for order in orders for p in order.parcels]
            work = duel, ((old, new), group), list(dict.fromkeys(parcels)), group[0][1][0].demand
            self._node, items = self._sweeper.cluster.run_alone(*work, preferring=self._node)
            for pairing, before, after in items:
                found[pairing].append((before, after))
                self.host = before.hardware
        return found


def confirm_among(
    sweeper: Sweeper,
    builds: Sequence[Ready],
    jobs: Sequence[Job],
    settings: LatencySettings,
    reporter: Reporter,
    rerun: bool = False,
) -> None:
    """Rule on the suspects between neighbours. What the budget leaves stays a suspect."""
    usable = [sweeper.prepared.get(each.build.label, each) for each in builds]
    usable = [each for each in usable if each.site]
    pairs = [(old, new, len(usable) <= _FEW_BUILDS) for old, new in pairwise(usable)]
    pairs += [(usable[0], usable[-1], True)] if len(usable) > _FEW_BUILDS else []
    pairs = [
        (a, b, t)
        for a, b, t in pairs
        if a.build.id != b.build.id and a.compiler.runner.id == b.compiler.runner.id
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
    old: Ready,
    new: Ready,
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
    duellists = Duellists(sweeper, old, new, jobs)
    trial = Trial(screening, threshold, duellists.measure, lambda: time.monotonic() < deadline)
    for ruling in trial.decide(suspects, broad):
        sweeper.recorder.add_timing(as_timing(ruling, old, new, duellists.host))
    sweeper.recorder.flush()


def as_timing(ruling: Ruling, old: Ready, new: Ready, host: str | None) -> Timing:
    suspect, mean, reach = ruling.suspect, ruling.estimate.mean, ruling.estimate.reach(0.975)
    return Timing(
        old=old.build.label,
        new=new.build.label,
        old_id=old.build.id,
        new_id=new.build.id,
        kind=suspect.kind,
        subject=suspect.subject,
        pass_name=suspect.pass_name,
        status=ruling.status,
        ratio=math.exp(mean),
        low=math.exp(mean - reach),
        high=math.exp(mean + reach),
        detectable=ruling.detectable,
        rounds=ruling.estimate.rounds,
        old_value=ruling.values[0],
        new_value=ruling.values[1],
        passes=ruling.passes,
        affected=list(suspect.affected),
        host=host,
    )
