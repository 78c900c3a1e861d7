"""Failures that are excused: by a [known] entry of the config, or by `zoowatch ack`."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase

from zoowatch.zoo.analysis.history.incidents import Incident
from zoowatch.zoo.analysis.triage.acknowledgements import (
    AcknowledgedFailures,
    Acknowledgement,
    latest_form,
)
from zoowatch.zoo.analysis.verdicts.failures import failures_in
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.analysis.verdicts.signatures import signature_id
from zoowatch.zoo.config import KnownFailure
from zoowatch.zoo.records.outcomes import RANK, Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.timings import KINDS

# `History.known` has both sorts. The config's `known` lacks the acknowledgements.
Known = Mapping[str, KnownFailure | AcknowledgedFailures]


def today() -> date:
    """In UTC, so that all of a team's machines agree."""
    return datetime.now(UTC).date()


def terms_of(entry: KnownFailure | AcknowledgedFailures) -> KnownFailure | Acknowledgement:
    """What has its reason, owner, date and link."""
    return entry if isinstance(entry, KnownFailure) else entry.record


def has_lapsed(terms: KnownFailure | Acknowledgement) -> bool:
    return terms.until is not None and today() >= terms.until


def excuse(known: Known, change: Change) -> str | None:
    """The name of the narrowest entry that covers it, and has not lapsed."""
    return next((n for n in entries_for(known, change) if not has_lapsed(terms_of(known[n]))), None)


def excuse_incident(known: Known, incident: Incident) -> str | None:
    """As it last showed, which is what a diff with that build would judge."""
    return excuse(known, latest_form(incident)) if known else None


def entries_for(known: Known, change: Change) -> Iterator[str]:
    """The names of all that describe it, the lapsed ones too. The broad ones come last."""
    for name, entry in sorted(known.items(), key=lambda item: is_broad(item[1])):
        if _describes(entry, change) if isinstance(entry, KnownFailure) else entry.covers(change):
            yield name


def is_broad(entry: KnownFailure | AcknowledgedFailures) -> bool:
    return isinstance(entry, KnownFailure) and entry.signature is None


def is_new_to(entry: KnownFailure, change: Change, old: Iterable[Result]) -> bool:
    """Whether none of the entry's jobs had that failure in the `old` results."""
    if change.kind in (Outcome.MISMATCH, *KINDS):  # Unrelated faults share these signatures.
        return True
    own = (job for job in old if _names(entry, job))
    return all(each.signature != change.signature for job in own for each in failures_in(job))


def _describes(entry: KnownFailure, change: Change) -> bool:
    """A slowdown is covered only by its kind, or by its signature."""
    if entry.signature and entry.signature != signature_id(change.signature):
        return False
    by_default = bool(entry.signature) or change.kind not in KINDS
    return (change.kind in entry.kinds if entry.kinds else by_default) and _names(entry, change.new)


def _names(entry: KnownFailure, job: Result) -> bool:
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


def now_passing(known: Known, old: Iterable[Result], new: Iterable[Result]) -> dict[str, list[str]]:
    """By entry, the models that no longer need it: those it names, and those that failed before."""
    before, after, found = list(old), list(new), {}
    for name, entry in known.items():
        if not isinstance(entry, KnownFailure):
            continue  # An acknowledgement ends with its failure.
        if entry.kinds and not set(entry.kinds) & set(Outcome):
            continue
        covered = [job for job in after if _names(entry, job)]
        failed = {job.model for job in before if RANK.get(job.outcome) and _names(entry, job)}
        failing = {job.model for job in covered if job.outcome != Outcome.PASS}
        passing = {job.model for job in covered} - failing
        # A job can pass and still have a signature, as that of a slowdown.
        flagged = passing & {*failed, *entry.models} if failing else passing
        if flagged := flagged & failed if entry.signature and not entry.kinds else flagged:
            found[name] = sorted(flagged)
    return found
