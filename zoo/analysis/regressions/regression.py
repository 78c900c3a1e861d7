"""A regression: the jobs that began to fail in one way, between the same two builds.

Every command and page uses this one record. A fix is a regression that has ended. A failure that
was not seen to begin has the same form, with no onset.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from zoowatch.zoo.analysis.history.incidents import Incident, Span
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.subjects import Subject, subject_of
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.rules import works
from zoowatch.zoo.analysis.verdicts.signatures import signature_id
from zoowatch.zoo.records.builds import Build, native_edits
from zoowatch.zoo.records.reported import Reported
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.searches import SETTLED, UNDECIDED, Finding, Search, Status


@dataclass(frozen=True, eq=False)
class Transition:
    """Where a failure began or ended: between two tested builds, and what a search made of it."""

    before: Build
    after: Build
    search: Search | None = None
    finding: Finding | None = None

    @property
    def span(self) -> Span:
        """The narrowest pair of builds that is known."""
        if self.finding and self.finding.status not in UNDECIDED:
            return self.finding.last_before, self.finding.first_after
        return self.before.label, self.after.label

    @property
    def is_settled(self) -> bool:
        """Whether no search could say more."""
        return self.finding is not None and self.finding.status in SETTLED

    @property
    def is_the_machines(self) -> bool:
        """Whether the machine changed, and no commit."""
        return self.finding is not None and self.finding.status == Status.MACHINE

    @property
    def is_one_commit(self) -> bool:
        return self.after.parents == [self.before.commit]

    @property
    def may_need_libraries(self) -> bool:
        """Whether it lies at a commit that ran without the native code that it edits."""
        if self.finding and self.finding.status == Status.LIBRARIES:
            return True
        return self.is_one_commit and bool(native_edits(self.before, self.after))


@dataclass(frozen=True, eq=False)
class Member:
    """One job of a regression.

    A comparison of two builds sets `change`, `case`, `fix` and `is_open` to what those two show.
    `incident` always tells the job's whole story on `line`.
    """

    incident: Incident
    line: Line
    change: Change
    case: Case
    onset: Transition | None
    fix: Transition | None
    is_open: bool
    excuse: str | None = None  # the name of the acknowledgement or [known] entry that covers it
    records: tuple[Reported, ...] = ()  # what rounds have stored of it

    @property
    def failing(self) -> Result:
        return self.change.failure.result

    @property
    def had_failed(self) -> bool:
        """Whether its job was failing, in another way, before this failure stopped it."""
        return not works(self.change.old) and not works(self.change.new)

    @property
    def successor(self) -> Result | None:
        """The result with which the failure ended, if another failure stops the job there."""
        ending = self.change if self.change.direction == "fix" else self.incident.ending
        if self.fix and ending and not works(ending.old) and not works(ending.new):
            return ending.new
        return None

    @property
    def standing_records(self) -> list[Reported]:
        """Its records whose end no round has reported."""
        return [record for record in self.records if not record.closed_in]

    def stands_on(self, label: str) -> bool:
        """Say whether the failure had begun, and had not ended, on that build of its line."""
        places, incident = self.line.places, self.incident
        if label not in places:
            return False
        if incident.began and places[label] < places[incident.began[1]]:
            return False
        return not incident.ended or places[label] < places[incident.ended[1]]


def members_by_job(members: Iterable[Member]) -> dict[Case | str, list[Member]]:
    """Index `members` by their jobs' names, and by their identities too."""
    by_job: dict[Case | str, list[Member]] = defaultdict(list)
    for member in members:
        by_job[member.case].append(member)
        by_job[member.failing.identity].append(member)
    return by_job


@dataclass(frozen=True, eq=False)
class Regression:
    id: str
    members: list[Member]  # the smallest model first
    operators: tuple[str, ...] = ()  # that set these wrong answers apart from others

    @cached_property
    def lead(self) -> Member:
        """The member that stands for all. Of wrong answers, only some have had their pass found."""
        return min(
            self.members,
            key=lambda member: (not member.change.pass_name, not member.is_open, member.had_failed),
        )

    @cached_property
    def subject(self) -> Subject:
        """What it is about, by the jobs that still have it if any do.

        Its model is the smallest, of those that used to work if any did.
        """
        members = [member for member in self.members if member.is_open] or self.members
        example = min(members, key=lambda member: member.had_failed)
        subject = subject_of([member.failing for member in members], example.case[0])
        if self.operators and not subject.topics:
            return subject._replace(topics=[" + ".join(self.operators)])
        return subject

    @property
    def had_failed(self) -> bool:
        """Whether none of its jobs worked on the build before."""
        return all(member.had_failed for member in self.members)

    @property
    def change(self) -> Change:
        return self.lead.change

    @property
    def kind(self) -> str:
        return self.change.kind

    @property
    def line(self) -> Line:
        return self.lead.line

    @property
    def onset(self) -> Transition | None:
        return self.lead.onset

    @property
    def excuse(self) -> str | None:
        return self.lead.excuse

    @cached_property
    def signature_id(self) -> str:
        return signature_id(self.change.signature)

    @cached_property
    def pass_name(self) -> str | None:
        """The failing pass. A wrong answer names none by itself, but a search may have found it."""
        if self.change.pass_name:
            return self.change.pass_name
        for member in self.members:
            if member.onset and member.onset.finding and member.onset.finding.pass_name:
                return member.onset.finding.pass_name
        return None

    @cached_property
    def models_by_size(self) -> list[str]:
        return list(dict.fromkeys(member.case[0] for member in self.members))

    @cached_property
    def open_models(self) -> list[str]:
        """The models that still have it, the smallest first."""
        return list(dict.fromkeys(member.case[0] for member in self.members if member.is_open))

    @cached_property
    def models(self) -> list[str]:
        return sorted(self.models_by_size)

    @property
    def pipelines(self) -> list[str]:
        return sorted({member.case[1] for member in self.members})

    @property
    def targets(self) -> list[str]:
        return sorted({member.case[2] for member in self.members})

    @cached_property
    def is_open(self) -> bool:
        return any(member.is_open for member in self.members)

    @property
    def is_new(self) -> bool:
        """Whether it came with the newest sweep of its line, wherever a search then placed it."""
        if self.onset is None:
            return False
        sweep_before_last = self.line.sweeps[-2:][0]
        place = self.line.places[self.onset.after.label]
        # The machine changed after the sweep of the build that shows it.
        return place > sweep_before_last or (
            self.onset.is_the_machines and place == sweep_before_last
        )

    @cached_property
    def fixes(self) -> list[Transition]:
        by_span = {member.fix.span: member.fix for member in self.members if member.fix}
        return list(by_span.values())

    @property
    def transitions(self) -> list[Transition]:
        """Its onset, if it has one, and then its fixes."""
        if self.onset is None:
            return self.fixes
        return [self.onset, *self.fixes]

    @property
    def is_split_off(self) -> bool:
        """Whether it was reported as a part of another regression, which has kept that id."""
        return bool(self.records) and self.records[0].regression != self.id

    @cached_property
    def records(self) -> list[Reported]:
        """The stored records that give it its id, the oldest first.

        While it is open, a record that has been closed does not count: the end of that id has
        been announced, and what still fails needs a new one.
        """
        standing: list[Reported] = []
        closed: list[Reported] = []
        for member in self.members:
            if member.is_open or not self.is_open:
                standing += member.standing_records
            closed += [record for record in member.records if record.closed_in]
        if self.is_open and not standing:
            return []
        newest = max(standing or closed, key=lambda record: record.number, default=None)
        if newest is None:
            return []
        alike = [record for record in closed if record.regression == newest.regression]
        return sorted(standing + alike, key=lambda record: (record.number, record.id))
