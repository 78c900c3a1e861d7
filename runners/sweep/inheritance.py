"""Results that a commit takes from an earlier one, as its edits cannot have reached the job."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.resolved import PlannedBuild, ResolvedBuild
from zoowatch.runners.sweep.python_edits import edits_to
from zoowatch.zoo.analysis.verdicts.signatures import signature_of
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import inheriting
from zoowatch.zoo.store.packing import Recordable, unpack
from zoowatch.zoo.store.recorder import Recorder
from zoowatch.zoo.support.words import count

AUDITED = 0.05  # of a commit's jobs that could inherit, and at least one
_FARTHEST = 1_000  # commits back to a tested one


Work = Sequence[tuple[ResolvedBuild, list[Job]]]
Execute = Callable[[Sequence[Job]], Iterator[Sequence[Recordable]]]


@dataclass
class Inheritance:
    """Commits that differ only in ignored paths always share results."""

    catalog: Catalog
    recorder: Recorder
    say: Callable[[str], None]
    by_files_read: bool = False  # whether a job also keeps a result if it used nothing edited
    audited: int = 0
    refuted: bool = False  # From then on, everything is run.

    def may_inherit(self, later: ResolvedBuild, earlier: ResolvedBuild) -> bool:
        if self.by_files_read and later.commit_source and earlier.commit_source:
            return _native_build(later) == _native_build(earlier)
        return bool(later.build.shares) and later.build.shares == earlier.build.shares

    def attempt(self, work: Work, execute: Execute) -> Iterator[Sequence[Recordable]]:
        jobs = [job for _, own in work for job in own]
        if any(job.shares for job in jobs):
            self.recorder.flush()
            shared = inheriting.shared_results(self.recorder.store, jobs)
            yield list(shared.values())
            work = [(on, [job for job in own if job.key not in shared]) for on, own in work]
        if self.by_files_read:
            self.recorder.flush()
            yield from self._with_audit([(on, own) for on, own in work if own], execute)
        else:
            yield from execute([job for _, own in work for job in own])

    def report_audit(self) -> None:
        if self.audited and not self.refuted:
            self.say(
                f"Audit: zoowatch ran {count(self.audited, 'job')} that could have inherited a "
                "result, and each gave that result."
            )

    def _with_audit(self, work: Work, execute: Execute) -> Iterator[Sequence[Recordable]]:
        """Runs what has to be run, and a sample of the rest. Only then is the rest inherited."""
        offers: dict[str, Attempt] = {}
        sample: set[str] = set()
        for resolved, own in work:
            found = self._offers(own, resolved)
            offers |= found
            sample.update(random.sample(sorted(found), math.ceil(AUDITED * len(found))))
        jobs = {job.key: job for _, own in work for job in own}
        inherited, trusted = offers.keys() - sample, True
        for attempts in execute([job for key, job in jobs.items() if key not in inherited]):
            yield attempts
            for key in {attempt.job for attempt in attempts} & sample:
                its = (each for each in attempts if each.job == key)
                ran = [each if isinstance(each, Attempt) else unpack(each) for each in its]
                trusted &= self._audit(jobs[key], offers[key], ran)
        if trusted:
            yield [offers[key] for key in inherited]
        else:
            yield from execute([job for key, job in jobs.items() if key in inherited])

    def _offers(self, jobs: Sequence[Job], resolved: ResolvedBuild) -> dict[str, Attempt]:
        """By job, for those on this build that could keep an earlier commit's result."""
        source = resolved.commit_source
        if self.refuted or not source or not resolved.build.commit:
            return {}
        commits = self.catalog.commits(resolved.compiler.name)
        ancestors = commits.repository.ancestors(resolved.build.commit, _FARTHEST)
        tested = inheriting.tested_among(self.recorder.store, list(map(commits.label, ancestors)))
        nearest = next((each for each in ancestors if commits.label(each) in tested), None)
        if nearest is None:
            return {}
        earlier = commits.resolve(nearest)
        theirs = earlier.commit_source
        if not theirs or theirs.beneath != source.beneath:
            return {}
        ignore = commits.recipe.ignore
        if any(job.uses_checkout for job in jobs):  # Their code may lie in an ignored path.
            ignore = []
        edited = commits.repository.edited_files(nearest, resolved.build.commit, ignore)
        if edited is None or not all(name.endswith(".py") for name in edited):
            return {}
        keys = {replace(job, build=earlier.build).key: job.key for job in jobs}
        old, new = (partial(commits.repository.read, c) for c in (nearest, resolved.build.commit))
        edits = edits_to(edited, old, new, resolved.build.python)
        found = inheriting.untouched_by(self.recorder.store, keys, edits, earlier.build.label)
        return {keys[key]: replace(attempt, job=keys[key]) for key, attempt in found.items()}

    def _audit(self, job: Job, offered: Attempt, attempts: Sequence[Attempt]) -> bool:
        """Whether running it gave what it would have inherited."""
        if attempts[-1].outcome == Outcome.UNTESTED:
            return False
        self.audited += 1
        if all(_essence(each) == _essence(offered) for each in attempts):
            return True
        self.refuted = True
        self.say(
            abbreviate(
                f"An audit failed: {job.model.name} on {job.build.label} ({attempts[-1].outcome}) "
                f"differs from its result on {offered.inherited_from} ({offered.outcome}). The job "
                "is flaky, or reads the edited files in a way that zoowatch cannot see. This "
                "command inherits nothing more. To replace the results that were already "
                "inherited, add --rerun."
            )
        )
        return False


def _native_build(commit: ResolvedBuild) -> object:
    """Until it is made, commits that will share it each name outputs of their own."""
    unbuilt = commit.unbuilt if isinstance(commit, PlannedBuild) else None
    return unbuilt or (commit.commit_source and commit.commit_source.outputs)


def _essence(attempt: Attempt) -> object:
    faults = [(fault["pass_name"], fault["checker"]) for fault in attempt.faults]
    counts = attempt.composites, attempt.fallbacks
    return signature_of(attempt), faults, counts, attempt.unknown_types
