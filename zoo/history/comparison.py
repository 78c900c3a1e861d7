"""All that the store says of two builds. `diff`, `gate`, reports and the dashboard read this.

The two builds alone decide whether a job got worse. The history only says which regression that
is, so that a diff shows the same id and the same culprit as a round or a page. A change that the
history does not have in that form lies on a line of just the two builds.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from zoowatch.zoo.analysis.diff import Diff, diff_results
from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.analysis.history.incidents import Incident, failure_key
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.latency.screening import Pairs, Screening, screen
from zoowatch.zoo.analysis.regressions.grouping import regressions_of, smallest_first
from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.analysis.triage.acknowledgements import is_no_worse
from zoowatch.zoo.analysis.triage.decisions import Triage, triage_of
from zoowatch.zoo.analysis.triage.known import excuse, newly_covered, now_passing
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.failures import MOVED
from zoowatch.zoo.analysis.verdicts.movement import Movement, movements
from zoowatch.zoo.analysis.verdicts.native_code import (
    MAY_NEED_LIBRARIES,
    untested_native_code,
    whose_libraries,
)
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.analysis.verdicts.rules import Verdict, is_tested
from zoowatch.zoo.analysis.verdicts.unreferenced import how_outputs_moved
from zoowatch.zoo.history.history import History
from zoowatch.zoo.history.suspects import Unconfirmed, slight_notes, timing_notes, unconfirmed
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.flavours import Flavours, changed_flavour
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.records.timings import Timing
from zoowatch.zoo.records.tokens import TokenCounts
from zoowatch.zoo.store import latency
from zoowatch.zoo.store.outputs import count_identical, differing_outputs, token_counts

Sides = tuple[list[Result], list[Result]]  # the results of the old build, and of the new one


@dataclass(frozen=True)
class Comparison:
    history: History
    old: Build
    new: Build
    diff: Diff
    results: list[Result]  # on the new build
    sides: Sides
    timings: list[Timing]

    @property
    def verdict(self) -> Verdict:
        return self.diff.verdict(excused=sum(name is not None for _, name in self._worse))

    @property
    def libraries(self) -> str | None:
        """Where a commit was not built: whose libraries it had, and what that left untested."""
        sentences = [whose_libraries(self.old, self.new), self.diff.native_gap]
        return " ".join(filter(None, sentences)) or None

    @property
    def flavours(self) -> Flavours | None:
        return changed_flavour(self.old, self.new)

    @property
    def unexcused_changes(self) -> list[Change]:
        """The changes of single jobs that `regressions` groups, without the work of grouping."""
        return [change for change, name in self._worse if name is None]

    @property
    def regressions(self) -> list[Regression]:
        return [regression for regression in self._all_regressions if not regression.excuse]

    @property
    def known(self) -> list[Regression]:
        """The regressions that an acknowledgement or a [known] entry excuses."""
        return [regression for regression in self._all_regressions if regression.excuse]

    @cached_property
    def fixes(self) -> list[Regression]:
        return self._grouped([(change, None) for change in self.diff.changes_towards("fix")])

    @cached_property
    def changed(self) -> list[Regression]:
        """The failures that took another form, and are no worse for it."""
        return self._grouped([(change, None) for change in self.diff.changes_towards("changed")])

    @cached_property
    def moved(self) -> list[Movement]:
        """Every output that is not the same to the bit, the furthest for its tolerance first."""
        moved = []
        for summaries in differing_outputs(self.history.store, self.diff.tested):
            moved += movements(*summaries)
        return sorted(moved, key=lambda movement: -movement.share)

    @cached_property
    def identical(self) -> int:
        """How many jobs have outputs on both builds that are the same to the bit."""
        return count_identical(self.history.store, self.diff.tested)

    @cached_property
    def tokens(self) -> list[TokenCounts]:
        """What the language models chose, on the old build and then on the new one."""
        results = [old for old, _ in self.diff.pairs] + [new for _, new in self.diff.pairs]
        return token_counts(self.history.store, results)

    @cached_property
    def now_passing(self) -> dict[str, list[str]]:
        before, after = self.sides
        return now_passing(self.history.config.known, latest(before), latest(after))

    @cached_property
    def suspects(self) -> list[Unconfirmed]:
        threshold = self.history.config.latency.threshold
        return unconfirmed(
            self._screening, self._samples, self.timings, self._by_pairing, threshold
        )

    @cached_property
    def timing_notes(self) -> list[str]:
        notes = slight_notes(self.timings, self._by_pairing)
        if self._samples:
            notes += timing_notes(self._screening, self.timings)
        return notes

    def triage_of(self, regression: Regression) -> Triage | None:
        return triage_of(self.history.known, regression, self._newly_covered)

    @cached_property
    def _by_pairing(self) -> dict[str, Result]:
        return {result.pairing: result for result in self.sides[1]}

    @cached_property
    def _samples(self) -> Pairs:
        if self.old.id == self.new.id:
            return {}
        history = self.history
        samples = latency.first_samples(history.store, self.old, self.new, history.scope)
        return {pairing: samples[pairing] for pairing in samples if pairing in self._by_pairing}

    @cached_property
    def _screening(self) -> Screening:
        return screen(self._samples, self.history.config.latency.threshold)

    @cached_property
    def _worse(self) -> list[tuple[Change, str | None]]:
        """Each change for the worse, with the name of what excuses it."""
        changes = self.diff.changes_towards("regression")
        return [(change, excuse(self.history.known, change)) for change in changes]

    @cached_property
    def _all_regressions(self) -> list[Regression]:
        return self._grouped(self._worse)

    @cached_property
    def _newly_covered(self) -> set[tuple[Case, FailureKey]]:
        excuses = [(change, name) for change, name in self._worse if name]
        old_results = [before for before, _ in self.diff.pairs]
        return newly_covered(self.history.known, excuses, old_results) if excuses else set()

    @cached_property
    def _in_between(self) -> "_InBetween":
        return _InBetween(self.history, self.old, self.new)

    def _grouped(self, changes: Sequence[tuple[Change, str | None]]) -> list[Regression]:
        """Sort `changes`, each with its excuse, into regressions. What had worked comes first."""
        pair = Line(self._in_between.name, [self.old, self.new], is_pair=True)
        incidents = [Incident.of(change) for change, _ in changes]
        members = self.history.findings.members_on(pair, incidents) if incidents else []

        of_the_history: dict[Regression, list[Member]] = defaultdict(list)
        of_the_pair = []
        for member, (change, name) in zip(members, changes, strict=True):
            member = replace(member, excuse=name)
            match = self._in_between.find(change)
            if match is None:
                of_the_pair.append(member)
                continue
            regression, original = match
            if _is_shown_alike(member, original):
                of_the_history[regression].append(_as_the_ends_show(member, original))
            elif member.onset and failure_key(original.change) == failure_key(change):
                of_the_pair.append(replace(member, onset=original.onset))
            else:
                of_the_pair.append(member)

        regressions = []
        for regression, shown in of_the_history.items():
            regressions.append(replace(regression, members=smallest_first(shown)))
        regressions += regressions_of(of_the_pair)
        return sorted(regressions, key=_rank)


def _rank(regression: Regression) -> tuple[bool, int, int]:
    return regression.had_failed, -gravity(regression.kind), -len(regression.members)


def compare(
    history: History,
    old: Build,
    new: Build,
    *,
    sides: Sides | None = None,
    doubts: Mapping[Case, str] | None = None,
) -> Comparison:
    """Compare the stored results of two builds that are in the history's scope, or else `sides`.

    `doubts` has the jobs that the caller knows to have no verdict, each with the reason.
    """
    store, scope = history.store, history.scope
    if sides is None:
        sides = history.results_on(old, scope), history.results_on(new, scope)
    before, after = sides

    pairings = {result.pairing for result in after}
    timings: list[Timing] = []
    if old.id != new.id:
        for timing in latency.timings_among(store, [old, new]):
            if not pairings.isdisjoint([timing.subject, *timing.affected]):
                timings.append(timing)

    diff = diff_results(before, after, timings, doubts)
    diff.changes = list(map(_InBetween(history, old, new).as_fix_if_back, diff.changes))
    diff.native_gap = untested_native_code(old, new)
    if new.libraries:
        _withhold_what_may_need_libraries(diff, history, old, new)
    # A build with no job at all has not named itself.
    diff.untested = [replace(result, build=result.build or new.label) for result in diff.untested]
    return Comparison(
        history=history,
        old=old,
        new=new,
        diff=diff,
        results=[result for result in latest(after) if not result.removed or is_tested(result)],
        sides=sides,
        timings=timings,
    )


def _withhold_what_may_need_libraries(diff: Diff, history: History, old: Build, new: Build) -> None:
    """Leave without a verdict each job that got worse at a commit which lacked its native code.

    It stays so for as long as it fails in that way, unless the config lists it as known.
    """
    worse = diff.changes_towards("regression")
    pair = Line(new.label, [old, new], is_pair=True)
    doubtful = history.awaiting_libraries(new.label)
    for member in history.findings.members_on(pair, [Incident.of(change) for change in worse]):
        if member.onset and member.onset.may_need_libraries:
            doubtful.append(member)
    on_new = {after.identity: after for _, after in diff.pairs}
    withheld: set[tuple[str, FailureKey]] = set()
    for member in doubtful:
        assert member.onset
        result = on_new.get(member.failing.identity)
        if result is None:
            continue
        keys = {(result.identity, key) for key in member.incident.keys}
        if not keys <= withheld and not excuse(history.known, member.change):
            commit = abbreviate(member.onset.span[1])
            message = f"{commit}: {MAY_NEED_LIBRARIES}\n{member.change.message}"
            diff.untested.append(replace(result, message=message))
        withheld |= keys
    diff.changes = [
        change
        for change in diff.changes
        if change.direction != "regression"
        or (change.new.identity, failure_key(change)) not in withheld
    ]


class _InBetween:
    """The failures that began or ended on the way from an old build to a new one."""

    def __init__(self, history: History, old: Build, new: Build) -> None:
        self._history = history
        self._old = old
        self._new = new

    @property
    def name(self) -> str:
        """The name of the new build's line."""
        if self._new.label not in self._history.builds:
            return self._new.label
        return self._history.line_of(self._new.label).name

    def find(self, change: Change) -> tuple[Regression, Member] | None:
        """Return the one member of the history that has made `change`, with its regression."""
        if change.direction == "changed":
            return None
        key = failure_key(change)
        of_that_job = self._turns.get((change.direction, change.new.identity), [])
        matches = [match for match in of_that_job if key in match[1].incident.keys]
        if len(matches) > 1:  # Two names for one file are two members with one identity.
            matches = [match for match in matches if match[1].case == change.new.case]
        return matches[0] if len(matches) == 1 else None

    def as_fix_if_back(self, change: Change) -> Change:
        """Return `change` as a fix, if it undoes a move of outputs that nobody has accepted."""
        history = self._history
        if change.kind != MOVED or self._old.label not in history.builds:
            return change
        for _, member, end in history.members_up_to(self._old.label):
            if _undoes(change, member) and member.stands_on(end):
                return replace(change, direction="fix")
        return change

    @cached_property
    def _turns(self) -> dict[tuple[str, str], list[tuple[Regression, Member]]]:
        """By direction and job, the failures that only one of the two builds has."""
        history = self._history
        turns: dict[tuple[str, str], list[tuple[Regression, Member]]] = defaultdict(list)
        for build in (self._old, self._new):
            stored = history.builds.get(build.label)
            if stored is None or stored.id != build.id:  # Its label has moved on.
                return turns
        places = history.line_to(self._new.label).places
        if self._old.label not in places:
            return turns

        def is_on_the_way(build: Build) -> bool:
            return places.get(build.label, -1) > places[self._old.label]

        for regression, member, end in history.members_up_to(self._new.label):
            has_begun = member.onset is not None and is_on_the_way(member.onset.after)
            if has_begun and member.stands_on(end):
                turns["regression", member.failing.identity].append((regression, member))
            elif not has_begun and member.fix and is_on_the_way(member.fix.after):
                turns["fix", member.failing.identity].append((regression, member))
        return turns


def _undoes(change: Change, member: Member) -> bool:
    """Say whether `change` moves a job's outputs back to where they were before `member`."""
    if member.change.kind != MOVED or member.excuse:
        return False
    is_same_job = member.failing.identity == change.new.identity
    return is_same_job and how_outputs_moved(member.change.old, change.new) is None


def _is_shown_alike(member: Member, original: Member) -> bool:
    """Say whether the two builds' `member` shows the failure as the history's `original` does.

    If the failure has taken another form, or grown, to acknowledge the one would excuse more than
    the reader saw, or less. It is then a regression of its own, with an id of its own.
    """
    change = member.change
    if change.signature != original.change.signature:
        return False
    if change.direction == "fix":
        return True
    if member.excuse != original.excuse:
        return False
    forms = (original.change, original.incident.latest_form)
    return all(is_no_worse(change, form) and is_no_worse(form, change) for form in forms)


def _as_the_ends_show(member: Member, original: Member) -> Member:
    """Give the history's `original` the change that the two builds show, and nothing later."""
    return replace(
        original,
        change=member.change,
        case=member.change.new.case,
        fix=None if member.is_open else original.fix,
        is_open=member.is_open,
        excuse=member.excuse,
    )
