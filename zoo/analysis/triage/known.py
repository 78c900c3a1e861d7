"""Failures that are excused: by a [known] entry of the config, or by `zoowatch ack`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase

from zoowatch.zoo.analysis.history.incidents import failure_key
from zoowatch.zoo.analysis.triage.acknowledgements import AcknowledgedFailures, Acknowledgement
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.failures import failures_in
from zoowatch.zoo.analysis.verdicts.signatures import Signature, signature_id
from zoowatch.zoo.config import KnownFailure
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.outcomes import RANK, Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.specs import plain_name
from zoowatch.zoo.records.timings import KINDS

Excuse = KnownFailure | AcknowledgedFailures


@dataclass(frozen=True)
class Known:
    """The config's entries and the standing acknowledgements, and which of them have lapsed."""

    entries: Mapping[str, Excuse]
    lapsed: Collection[str]  # names

    @classmethod
    def of(cls, entries: Mapping[str, Excuse], seen_to_lapse: Collection[str]) -> "Known":
        """Judge `entries` by today's date.

        One whose id is in `seen_to_lapse` stays lapsed, so that a slow clock cannot revive it.
        """
        lapsed = set()
        for name, entry in entries.items():
            until = terms_of(entry).until
            if until and (today() >= until or excuse_id(name, entry) in seen_to_lapse):
                lapsed.add(name)
        return cls(entries, lapsed)


def today() -> date:
    """Return the day in UTC, so that all of a team's machines agree."""
    return datetime.now(UTC).date()


def terms_of(entry: Excuse) -> KnownFailure | Acknowledgement:
    """Return the object that has the reason, owner, date and link of `entry`."""
    return entry if isinstance(entry, KnownFailure) else entry.record


def excuse_id(name: str, entry: Excuse) -> str:
    """Name an excuse for the store. An entry of the config that gets a new date is a new excuse."""
    return f"{name} {entry.until}" if isinstance(entry, KnownFailure) else name


def excuse(known: Known, change: Change) -> str | None:
    """Name the narrowest entry that covers `change`, and has not lapsed."""
    for name in entries_for(known.entries, change):
        if name not in known.lapsed:
            return name
    return None


def entries_for(entries: Mapping[str, Excuse], change: Change) -> Iterator[str]:
    """Name all `entries` that describe `change`, the lapsed ones too. The broad ones come last."""
    for name in sorted(entries, key=lambda name: _is_broad(entries[name])):
        entry = entries[name]
        if isinstance(entry, KnownFailure):
            if _describes(entry, change):
                yield name
        elif entry.covers(change):
            yield name


def newly_covered(
    known: Known, excuses: Iterable[tuple[Change, str]], old: Sequence[Result]
) -> set[tuple[Case, FailureKey]]:
    """Find the failures that a broad entry excuses, though none of its jobs had them in `old`.

    `excuses` has each excused change with the name of its entry.
    """
    covered_before: dict[str, set[Signature]] = {}
    failures = set()
    for change, name in excuses:
        entry = known.entries[name]
        if not isinstance(entry, KnownFailure) or not _is_broad(entry):
            continue
        if name not in covered_before:
            covered_before[name] = _signatures_under(entry, old)
        is_vague = change.kind in (Outcome.MISMATCH, *KINDS)  # Unrelated faults share these.
        if is_vague or change.signature not in covered_before[name]:
            failures.add((change.new.case, failure_key(change)))
    return failures


def now_passing(
    known: Mapping[str, KnownFailure], old: Sequence[Result], new: Sequence[Result]
) -> dict[str, list[str]]:
    """Return, for each entry of the config, the models that pass in `new` and no longer need it."""
    unneeded = {}
    for name, entry in known.items():
        if entry.kinds and set(entry.kinds).isdisjoint(Outcome):
            continue
        covered = [job for job in new if _names(entry, job)]
        failing = {job.model for job in covered if job.outcome != Outcome.PASS}
        flagged = {job.model for job in covered} - failing
        failed = {job.model for job in old if RANK.get(job.outcome) and _names(entry, job)}
        if failing:  # A pattern that is still needed also matches models that never failed.
            flagged &= failed | set(entry.models)
        if entry.signature and not entry.kinds:  # A job can pass and still have that signature.
            flagged &= failed
        if flagged:
            unneeded[name] = sorted(flagged)
    return unneeded


def _is_broad(entry: Excuse) -> bool:
    return isinstance(entry, KnownFailure) and entry.signature is None


def _signatures_under(entry: KnownFailure, results: Iterable[Result]) -> set[Signature]:
    signatures: set[Signature] = set()
    for result in results:
        if _names(entry, result):
            signatures.update(failure.signature for failure in failures_in(result))
    return signatures


def _describes(entry: KnownFailure, change: Change) -> bool:
    if entry.signature and entry.signature != signature_id(change.signature):
        return False
    if entry.kinds and change.kind not in entry.kinds:
        return False
    if change.kind in KINDS and not entry.kinds and not entry.signature:
        return False  # A slowdown is covered only by its kind, or by its signature.
    return _names(entry, change.new)


def _names(entry: KnownFailure, job: Result) -> bool:
    """Say whether `job` is among the models, pipelines, targets and compilers of `entry`."""
    if entry.pipelines and job.pipeline not in entry.pipelines:
        return False
    if entry.targets and job.target not in entry.targets:
        return False
    if entry.compilers and plain_name(job.build) not in entry.compilers:
        return False
    spellings = [job.model]
    if job.suite:
        spellings.append(f"{job.suite}:{job.model}")
    for pattern in entry.models:
        if any(name == pattern or fnmatchcase(name, pattern) for name in spellings):
            return True
    return False
