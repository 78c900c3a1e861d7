"""Failures that are excused: by a [known] entry of the config, or by `zoowatch ack`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase

from zoowatch.zoo.analysis.history.incidents import failure_key
from zoowatch.zoo.analysis.triage.acknowledgements import AcknowledgedFailures, Acknowledgement
from zoowatch.zoo.analysis.verdicts.failures import failures_in
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.analysis.verdicts.signatures import Signature, signature_id
from zoowatch.zoo.config import KnownFailure
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.outcomes import RANK, Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.timings import KINDS

# `History.known` has both sorts. The config's `known` lacks the acknowledgements.
Known = Mapping[str, KnownFailure | AcknowledgedFailures]


def today() -> date:
    """Return the day in UTC, so that all of a team's machines agree."""
    return datetime.now(UTC).date()


def terms_of(entry: KnownFailure | AcknowledgedFailures) -> KnownFailure | Acknowledgement:
    """Return the object that has the reason, owner, date and link of `entry`."""
    return entry if isinstance(entry, KnownFailure) else entry.record


def has_lapsed(terms: KnownFailure | Acknowledgement) -> bool:
    return terms.until is not None and today() >= terms.until


def excuse(known: Known, change: Change) -> str | None:
    """Name the narrowest entry that covers `change`, and has not lapsed."""
    for name in entries_for(known, change):
        if not has_lapsed(terms_of(known[name])):
            return name
    return None


def entries_for(known: Known, change: Change) -> Iterator[str]:
    """Name all entries that describe `change`, the lapsed ones too. The broad ones come last."""
    for name in sorted(known, key=lambda name: _is_broad(known[name])):
        entry = known[name]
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
        entry = known[name]
        if not isinstance(entry, KnownFailure) or not _is_broad(entry):
            continue
        if name not in covered_before:
            covered_before[name] = _signatures_under(entry, old)
        is_vague = change.kind in (Outcome.MISMATCH, *KINDS)  # Unrelated faults share these.
        if is_vague or change.signature not in covered_before[name]:
            failures.add((change.new.case, failure_key(change)))
    return failures


def now_passing(known: Known, old: Sequence[Result], new: Sequence[Result]) -> dict[str, list[str]]:
    """Return, for each entry of the config, the models that pass in `new` and no longer need it."""
    unneeded = {}
    for name, entry in known.items():
        if not isinstance(entry, KnownFailure):
            continue  # An acknowledgement ends with its failure.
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


def _is_broad(entry: KnownFailure | AcknowledgedFailures) -> bool:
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
    if entry.compilers and job.build.partition("@")[0] not in entry.compilers:
        return False
    spellings = [job.model]
    if job.suite:
        spellings.append(f"{job.suite}:{job.model}")
    for pattern in entry.models:
        if any(name == pattern or fnmatchcase(name, pattern) for name in spellings):
            return True
    return False
