"""Decides whether a job's failures on two builds are one regression.

That a job fails alike proves nothing, as two faults can look the same. They are one regression if
they began at the same commit, or if the later one began with a change that brings the earlier
one's patch: a merge, a squash or a rebase. A patch that is brought a second time is a relapse.
"""

from collections.abc import Callable
from functools import cached_property

from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.regression import Member, members_by_job
from zoowatch.zoo.analysis.triage.acknowledgements import AcknowledgedResults, JobName
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.movement import movements
from zoowatch.zoo.history.lineage import Lineage
from zoowatch.zoo.records.patches import Patch
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.outputs import wrong_outputs
from zoowatch.zoo.store.patches import patch_ends, stored_patch
from zoowatch.zoo.store.rows import Row


class Onsets:
    def __init__(self, lineage: Lineage, members_on: Callable[[Line], list[Member]]) -> None:
        self._lineage = lineage
        self._members_on = members_on
        self._members_by_job: dict[Line, dict[JobName, list[Member]]] = {}
        self._patches: dict[tuple[str, str], Patch] = {}
        self._outputs: dict[str, dict[str, list[Row]]] = {}

    def is_same_regression(self, change: Change, acknowledged: AcknowledgedResults) -> bool:
        """Say whether `change` has the same cause as the `acknowledged` failure of its job."""
        then, now = acknowledged.job.build, change.new.build
        if now == then:
            return True
        begun_then = self._begun(acknowledged, then)
        begun_now = self._begun(acknowledged, now)
        own = self._standing(begun_then, then)
        current = self._standing(begun_now, now)
        if current and self._had_begun(current, change.old):
            current = None  # The old build has that one, so `change` is another.

        before_own = {member.incident.began for member in begun_then if member is not own}
        for member in begun_now:
            is_earlier = member is not current and member.incident.began not in before_own
            if is_earlier and self._has_cause_of(own, then, member, now):
                return False  # It came and went, so `change` is a relapse or another fault.
        return self._has_cause_of(own, then, current, now)

    def _has_cause_of(self, own: Member | None, then: str, member: Member | None, now: str) -> bool:
        """Say whether `member`, of the build `now`, began as `own` of the build `then` did."""
        if own and own.onset and member and member.onset:
            if own.onset.span == member.onset.span:
                return True
            if own.onset.is_the_machines and member.onset.is_the_machines:
                # One change of the machine shows on another build after a force-push.
                return own.failing.changes_since == member.failing.changes_since
        if member and member.onset and not own:
            # The job was edited since, and its new self has no result on `then` to place it by.
            is_ancestor = self._lineage.is_ancestor
            before, after = member.onset.before.label, member.onset.after.label
            if is_ancestor(then, of=after) and not is_ancestor(then, of=before):
                return True
        originals = self._patches_behind(own, then)
        for patch in self._patches_behind(member, now):
            if any(patch.brings(original) for original in originals):
                return True
        return False

    def have_outputs_moved(self, old: Result, new: Result) -> bool:
        """Say whether one job's wrong outputs on two builds differ by more than its tolerance."""
        summaries = []
        for result in (old, new):
            if result.build not in self._outputs:
                self._outputs[result.build] = wrong_outputs(self._lineage.store, result.build)
            summaries.append(self._outputs[result.build].get(result.job, []))
        return any(movement.share > 1 for movement in movements(new, *summaries))

    def _begun(self, acknowledged: AcknowledgedResults, build: str) -> list[Member]:
        """List each time that the job has begun to fail so, up to `build`, the earliest first."""
        if build not in self._lineage.builds:
            return []
        key = acknowledged.job.failure
        places = self._lineage.line_to(build).places
        place_of = {}
        for line, _ in self._lineage.stretches_to(build):
            for name in acknowledged.names:
                for member in self._by_job(line).get(name, ()):
                    # Two measurements of one slowdown can put different passes first.
                    is_as_slow = member.change.timing and member.change.kind == key.kind
                    is_alike = is_as_slow or key in member.incident.keys
                    if is_alike and member.onset and member.onset.after.label in places:
                        place_of[member] = places[member.onset.after.label]
        # Two names for one file are two members with one onset.
        by_onset = {}
        for member in sorted(place_of, key=place_of.__getitem__):
            by_onset[member.incident.began] = member
        return list(by_onset.values())

    def _by_job(self, line: Line) -> dict[JobName, list[Member]]:
        if line not in self._members_by_job:
            self._members_by_job[line] = members_by_job(self._members_on(line))
        return self._members_by_job[line]

    def _standing(self, begun: list[Member], build: str) -> Member | None:
        """Return the last of `begun`, unless it was fixed by `build`."""
        if not begun:
            return None
        fix = begun[-1].fix
        if fix and self._lineage.is_ancestor(fix.after.label, of=build):
            return None
        return begun[-1]

    def _had_begun(self, member: Member, result: Result) -> bool:
        assert member.onset
        if member.failing.replaces(result):  # It is from before the machine changed.
            return False
        return self._lineage.is_ancestor(member.onset.after.label, of=result.build)

    def _patches_behind(self, member: Member | None, build: str) -> list[Patch]:
        """List the patches that lead from a build without the failure of `member` to one with it.

        The history has no `member` if a change edits the job itself. Then they end at `build`.
        """
        if member and member.onset and member.onset.is_the_machines:
            return []
        ends = []
        if member and member.onset:
            before = self._lineage.line_to(member.onset.before.label).places
            for old, new in self._patch_ends:
                if old in before and member.stands_on(new):
                    ends.append((old, new))
        else:
            ends = [(old, new) for old, new in self._patch_ends if new == build]
        for pair in ends:
            if pair not in self._patches:
                self._patches[pair] = stored_patch(self._lineage.store, *pair)
        return [self._patches[pair] for pair in ends]

    @cached_property
    def _patch_ends(self) -> set[tuple[str, str]]:
        return patch_ends(self._lineage.store)
