"""Incidents, grouped by signature and by where they began, with what the searches found."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.analysis.history.incidents import Incident, Span
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.triage.known import Known, excuse_incident
from zoowatch.zoo.analysis.verdicts.operators import split_by_operator
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.analysis.verdicts.signatures import Signature, short_name, signature_id
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.searches import Finding, Search, Status


@dataclass(frozen=True, eq=False)
class Transition:
    """Where a failure began or ended: between two tested builds, and what a search made of it."""

    before: Build
    after: Build
    search: Search | None = None
    finding: Finding | None = None

    @property
    def span(self) -> Span:
        if self.finding and self.finding.status not in (Status.FLAKY, Status.INCONCLUSIVE):
            return self.finding.last_before, self.finding.first_after
        return self.before.label, self.after.label

    @property
    def is_settled(self) -> bool:
        """Whether no search could say more."""
        return bool(self.finding and self.finding.status in (Status.FOUND, Status.DEPENDENCY))


@dataclass(frozen=True)
class Member:
    incident: Incident
    line: Line
    onset: Transition | None
    fix: Transition | None

    def spans(self, build: str) -> bool:
        """Whether its failure stood on that build. It stays true as a bisect narrows it."""
        incident, places = self.incident, self.line.places
        first = places[incident.began[1]] if incident.began else 0
        return first <= places.get(build, -1) <= places[incident.last.build]


@dataclass(frozen=True, eq=False)
class Regression:
    """Jobs with one signature and one onset. With no onset, a fix of what always failed."""

    members: list[Member]
    excuse: str | None = None  # the known failure that covers it
    operators: tuple[str, ...] = ()  # that set these wrong answers apart from others

    @property
    def change(self) -> Change:
        return self.members[0].incident.change

    @property
    def pass_name(self) -> str | None:
        """A wrong answer names none by itself; a search may have found it."""
        findings = (m.onset.finding for m in self.members if m.onset and m.onset.finding)
        return next(filter(None, [self.change.pass_name, *(f.pass_name for f in findings)]), None)

    @property
    def line(self) -> Line:
        return self.members[0].line

    @property
    def onset(self) -> Transition | None:
        return self.members[0].onset

    @cached_property
    def signature_id(self) -> str:
        return signature_id(self.change.signature)

    @property
    def query(self) -> str:
        """For its page. By one failing job, as its range and its models change in a bisect."""
        job = self.members[0].incident.failing
        names = {"id": self.signature_id, "model": job.model, "build": job.build}
        names |= {"in": job.pipeline, "on": job.target} | ({} if self.onset else {"fix": "1"})
        return urlencode(names, safe="@:")

    @cached_property
    def models(self) -> list[str]:
        return sorted({member.incident.case[0] for member in self.members})

    @property
    def is_open(self) -> bool:
        return any(member.incident.is_open for member in self.members)

    @property
    def is_new(self) -> bool:
        """Whether it came with the newest sweep of its line, wherever a search then placed it."""
        line = self.line
        return bool(self.onset and line.places[self.onset.after.label] > line.sweeps[-2:][0])

    @property
    def fixes(self) -> list[Transition]:
        return list({m.fix.span: m.fix for m in self.members if m.fix}.values())

    def holds(
        self, model: str, build: str, pipeline: str | None = None, target: str | None = None
    ) -> bool:
        """Whether that job, by its names then or now, has this failure there."""
        return any(
            names == (model, pipeline or names[1], target or names[2]) and each.spans(build)
            for each in self.members
            for names in (each.incident.failing.case, each.incident.case)
        )


def group_incidents(
    by_line: Iterable[tuple[Line, list[Incident]]], searches: Sequence[Search], known: Known
) -> list[Regression]:
    """Open ones first; then the gravest, and the latest. `searches` come latest first."""
    findings = _Findings(searches)
    groups: dict[tuple[Signature, object, str | None], dict[object, Member]] = defaultdict(dict)
    for line, incidents in by_line:
        for incident in incidents:
            onset = findings.transition(line, incident, fix=False)
            fix = findings.transition(line, incident, fix=True)
            member = Member(incident, line, onset, fix)
            when = onset.span if onset else (None, fix and fix.span)
            key = (
                incident.change.signature,
                when,
                excuse_incident(known, incident) if onset else None,
            )
            # A search from releases into commits puts one failure on two lines. The later knows.
            rival = groups[key].get(incident.case)
            if rival is None or _news(rival) < _news(member):
                groups[key][incident.case] = member
    regressions = [
        Regression(sorted(part, key=_lacks_pass), excused, operators)
        for (signature, _, excused), members in groups.items()
        for operators, part in split_by_operator(
            signature, list(members.values()), lambda each: each.incident.failing
        ).items()
    ]
    return sorted(regressions, key=_weight, reverse=True)


def _lacks_pass(member: Member) -> bool:
    """Of the jobs with a wrong answer, only some have had their pass found."""
    return not member.incident.change.pass_name


def _news(member: Member) -> str:
    last = member.line.builds[member.line.places[member.incident.last.build]]
    return (member.fix.after if member.fix else last).date or ""


def _weight(regression: Regression) -> tuple[bool, bool, int, bool, str, int]:
    transitions = [*filter(None, [regression.onset]), *regression.fixes]
    transitions = transitions[:1] if regression.is_open else transitions
    return (
        regression.is_open,
        not regression.excuse,
        gravity(regression.change.kind),
        bool(regression.onset),
        max(t.after.date or "" for t in transitions),
        len(regression.members),
    )


class _Findings:
    def __init__(self, searches: Sequence[Search]) -> None:
        self._by_model: dict[object, list[tuple[Search, Finding]]] = defaultdict(list)
        for search in searches:
            for finding in search.findings:
                for model in finding.models:
                    key = (
                        search.fix,
                        model,
                        finding.kind,
                        finding.stage,
                        _telling_pass(finding.kind, finding.pass_name),
                    )
                    self._by_model[key].append((search, finding))

    def transition(self, line: Line, incident: Incident, fix: bool) -> Transition | None:
        span = incident.ended if fix else incident.began
        if span is None:
            return None
        change = incident.ending if fix and incident.ending else incident.change
        before, after = (line.builds[line.places[label]] for label in span)
        for model, pipeline, _ in dict.fromkeys([incident.case, incident.failing.case]):
            key = (
                fix,
                model,
                change.kind,
                change.signature.stage,
                _telling_pass(change.kind, change.pass_name),
            )
            for search, finding in self._by_model.get(key, []):
                if pipeline in finding.pipelines and _explains(search, finding, line, span):
                    return Transition(before, after, search, finding)
        return Transition(before, after)


def _telling_pass(kind: str, name: str | None) -> str | None:
    return None if kind == "mismatch" else short_name(name)


def _explains(search: Search, finding: Finding, line: Line, span: Span) -> bool:
    places = line.places
    if finding.last_before in places and finding.first_after in places:
        low, high = places[finding.last_before], places[finding.first_after]
        return low < places[span[1]] and places[span[0]] < high
    # It lies in a merged branch, or among the commits of two releases. A search leaves the line
    # where it last saw the failure turn.
    tested = {step.build: step for step in search.steps if step.build in places}
    later = [step for label, step in tested.items() if places[label] >= places[span[1]]]
    turned_back = any(not (step.good if search.fix else step.bad) for step in later)
    return set(span) <= tested.keys() and not turned_back
