"""Gives a job an earlier commit's result, where the edits since then cannot have changed it.

That is so if the commits differ only in paths that no job reads. It is also so if they differ only
in frontends, and the model imports to the same IR: the same code then compiles the same IR.
"""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.analysis.verdicts.signatures import signature_of
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import inheriting
from zoowatch.zoo.store.inheriting import Offer
from zoowatch.zoo.store.packing import Recordable, unpack
from zoowatch.zoo.store.recorder import Recorder
from zoowatch.zoo.support.words import count

AUDITED = 0.01  # of the passing jobs that could inherit, and at least one

Offers = Mapping[str, Mapping[str, Offer]]  # by job, and then by the hash of the imported IR


class Execute(Protocol):
    def __call__(
        self, jobs: Sequence[Job], *, offers: Offers | None = None
    ) -> Iterator[Sequence[Recordable]]: ...


@dataclass
class Inheritance:
    recorder: Recorder
    say: Callable[[str], None]
    by_imported_ir: bool = False  # Commits that differ only in unread paths always share results.
    audited: int = 0
    refuted: bool = False  # From then on, everything is compiled.

    def may_inherit(self, later: ResolvedBuild, earlier: ResolvedBuild) -> bool:
        if self.by_imported_ir and later.build.backend:
            return later.build.backend == earlier.build.backend
        return bool(later.build.shares) and later.build.shares == earlier.build.shares

    def attempt(
        self, jobs: Sequence[Job], execute: Execute, on_held: Callable[[str], None]
    ) -> Iterator[Sequence[Recordable]]:
        """Yields an attempt for each of `jobs`, and has `execute` run those that inherit none.

        `on_held` gets the key of each job whose result is yielded only after the audit.
        """
        store = self.recorder.store
        if any(job.shares for job in jobs):
            self.recorder.flush()
            shared = inheriting.shared_results(store, jobs)
            yield list(shared.values())
            jobs = [job for job in jobs if job.key not in shared]
        offers: Offers = {}
        if self.by_imported_ir and not self.refuted and any(job.backend for job in jobs):
            self.recorder.flush()
            offers = inheriting.offers_for(store, jobs)
        if offers:
            yield from self._with_audit(jobs, offers, execute, on_held)
        elif jobs:
            yield from execute(jobs)

    def report_audit(self) -> None:
        if self.audited and not self.refuted:
            self.say(
                f"Audit: zoowatch ran {count(self.audited, 'job')} that could have inherited a "
                "result, and each gave that result."
            )

    def _with_audit(
        self, jobs: Sequence[Job], offers: Offers, execute: Execute, on_held: Callable[[str], None]
    ) -> Iterator[Sequence[Recordable]]:
        """Runs a sample of `jobs` whatever their `offers`. Only if it agrees do the rest inherit.

        Only passing jobs are sampled, as some failures take another form in each run.
        """
        passing = []
        for key, by_ir in offers.items():
            if all(offer.attempt.outcome == Outcome.PASS for offer in by_ir.values()):
                passing.append(key)
        sample = set(random.sample(passing, math.ceil(AUDITED * len(passing))))
        by_key = {job.key: job for job in jobs}
        inherited: list[Recordable] = []
        for attempts in execute(jobs, offers={key: offers[key] for key in offers.keys() - sample}):
            ran = []
            for attempt in attempts:
                if attempt.inherited_from:
                    inherited.append(attempt)
                    on_held(attempt.job)
                    continue
                ran.append(attempt)
                if attempt.job in sample:
                    self._audit(by_key[attempt.job], attempt, offers[attempt.job])
            yield ran
        if self.refuted:
            yield from execute([by_key[attempt.job] for attempt in inherited])
        else:
            yield inherited

    def _audit(self, job: Job, recordable: Recordable, offers: Mapping[str, Offer]) -> None:
        """Checks that running `job` gave the result that it would have inherited, if any."""
        ran = recordable if isinstance(recordable, Attempt) else unpack(recordable)
        offer = offers.get(ran.imported or "")
        if offer is None or ran.outcome == Outcome.UNTESTED or self.refuted:
            return
        self.audited += 1
        if _essence(ran) == _essence(offer.attempt):
            return
        self.refuted = True
        self.say(
            abbreviate(
                f"An audit failed: {job.model.name} imports as on {offer.attempt.inherited_from}, "
                f"but its result on {job.build.label} is another ({ran.outcome}). The job is "
                "flaky, the machine has changed, or a frontend does more than to make IR. This "
                "command compiles everything from now on. To replace the results that were "
                "already inherited, use `run --rerun`."
            )
        )


def _essence(attempt: Attempt) -> object:
    faults = [(fault["pass_name"], fault["checker"]) for fault in attempt.faults]
    counts = attempt.composites, attempt.fallbacks
    return signature_of(attempt), faults, counts, attempt.unknown_types
