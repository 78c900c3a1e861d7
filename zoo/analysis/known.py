"""Failures that the config excuses."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from zoo.analysis.verdicts import Change
from zoo.config import KnownFailure
from zoo.outcomes import RANK, Outcome
from zoo.results import Result
from zoo.timings import KINDS

Known = Mapping[str, KnownFailure]


def _covers(entry: KnownFailure, job: Result) -> bool:
    named = [
        (entry.pipelines, job.pipeline),
        (entry.targets, job.target),
        (entry.compilers, job.build.partition("@")[0]),
    ]
    spellings = [job.model, *([f"{job.suite}:{job.model}"] if job.suite else [])]
    is_named = any(
        name == each or fnmatchcase(name, each) for each in entry.models for name in spellings
    )
    return is_named and all(not names or name in names for names, name in named)


def excuse(known: Known, change: Change) -> str | None:
    """The name of the entry that covers it. A slowdown is covered only by its kind."""
    for name, entry in known.items():
        of_its_kind = change.kind in entry.kinds if entry.kinds else change.kind not in KINDS
        if of_its_kind and _covers(entry, change.new):
            return name
    return None


def now_passing(known: Known, old: Iterable[Result], new: Iterable[Result]) -> dict[str, list[str]]:
    """By entry, the models that no longer need it: those it names, and those that failed before."""
    before, after, found = list(old), list(new), {}
    for name, entry in known.items():
        if entry.kinds and not set(entry.kinds) & set(Outcome):
            continue
        covered = [job for job in after if _covers(entry, job)]
        failed = {job.model for job in before if RANK.get(job.outcome) and _covers(entry, job)}
        failing = {job.model for job in covered if job.outcome != Outcome.PASS}
        passing = {job.model for job in covered} - failing
        if flagged := passing if not failing else passing & {*failed, *entry.models}:
            found[name] = sorted(flagged)
    return found
