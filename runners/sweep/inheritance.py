"""Gives a job an earlier commit's result, where the edits since then cannot have changed it.

That is so if the commits differ only in paths that no job reads. It is also so if they differ only
in frontends, and the job either uses none of those, or imports its model to the same IR: the same
code then compiles the same IR.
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
    by_frontends: bool = False  # Commits that differ only in unread paths always share results.
    audited: int = 0
    refuted: bool = False  # From then on, everything is compiled.

    def may_inherit(self, later: ResolvedBuild, earlier: ResolvedBuild) -> bool:
        if self.by_frontends and later.build.backend:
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
            shared = inheriting.shared_results(store, jobs, by="shares")
            yield list(shared.values())
            jobs = [job for job in jobs if job.key not in shared]
        if self.by_frontends and not self.refuted and any(job.backend for job in jobs):
            self.recorder.flush()
            yield from self._with_audit(jobs, execute, on_held)
        elif jobs:
            yield from execute(jobs)

    def report_audit(self) -> None:
        if self.audited and not self.refuted:
            self.say(
                f"Audit: zoowatch ran {count(self.audited, 'job')} that could have inherited a "
                "result, and each gave that result."
            )

    def _with_audit(
        self, jobs: Sequence[Job], execute: Execute, on_held: Callable[[str], None]
    ) -> Iterator[Sequence[Recordable]]:
        """Runs `jobs` as far as their frontends' edits need. What they inherit awaits the audit."""
        store = self.recorder.store
        inherited = inheriting.shared_results(store, jobs, by="code_path")
        for key in inherited:
            on_held(key)
        rest = [job for job in jobs if job.key not in inherited]
        for attempts in execute(rest, offers=inheriting.offers_for(store, rest)):
            ran = []
            for attempt in attempts:
                if isinstance(attempt, Attempt) and attempt.inherited_from:
                    inherited[attempt.job] = attempt
                    on_held(attempt.job)
                else:
                    ran.append(attempt)
            yield ran
        heirs = [job for job in jobs if job.key in inherited]
        if self._passes_audit(heirs, inherited, execute):
            yield list(inherited.values())
        else:
            self.refuted = True
            yield from execute(heirs)

    def _passes_audit(
        self, heirs: list[Job], inherited: Mapping[str, Attempt], execute: Execute
    ) -> bool:
        """Runs a sample of the `heirs`, and says whether each ends as its `inherited` attempt.

        Only passing jobs are sampled, as some failures take another form in each run. Nothing is
        stored, as a few times among many inherited results would only raise suspects.
        """
        passing = [job for job in heirs if inherited[job.key].outcome == Outcome.PASS]
        sample = {job.key: job for job in random.sample(passing, math.ceil(AUDITED * len(passing)))}
        attempts: list[Recordable] = []
        for batch in execute(list(sample.values())):
            attempts += batch
        for attempt in attempts:
            ran = attempt if isinstance(attempt, Attempt) else unpack(attempt)
            job, expected = sample[ran.job], inherited[ran.job]
            if _essence(ran) != _essence(expected):
                self.say(abbreviate(_failed_audit(job, ran, expected)))
                return False
        self.audited += len(sample)
        return True


def _failed_audit(job: Job, ran: Attempt, expected: Attempt) -> str:
    return (
        f"An audit failed: {job.model.name} was to inherit a pass from "
        f"{expected.inherited_from}, but ends otherwise ({ran.outcome}). It is flaky, the machine "
        "has changed, or a frontend does more than to make IR. This command compiles everything "
        "from now on. To replace results that were inherited earlier, use `run --rerun`."
    )


def _essence(attempt: Attempt) -> object:
    faults = [(fault["pass_name"], fault["checker"]) for fault in attempt.faults]
    counts = attempt.composites, attempt.fallbacks
    return signature_of(attempt), faults, counts, attempt.unknown_types
