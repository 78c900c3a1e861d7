"""What a report says, whatever its form."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from zoowatch.zoo.analysis.decisions import (
    Triage,
    ack_arguments,
    regression_id,
    triage_in,
    triage_of,
)
from zoowatch.zoo.analysis.diff import Diff
from zoowatch.zoo.analysis.headlines import bisect_arguments, headline, reproduce_arguments
from zoowatch.zoo.analysis.history.incidents import Incident, failure_key
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions import Regression, group_incidents
from zoowatch.zoo.analysis.verdicts.rules import Verdict, verdict_of
from zoowatch.zoo.comparison import Comparison, compare
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import count, first_line


@dataclass(frozen=True)
class Entry:
    regression: Regression
    hints: list[str]
    page: str | None  # on the dashboard
    has_bundle: bool  # in the store
    reproduce: str | None  # a command
    id: str | None  # that of the round which reported it; or else, while it is open, `exact_id`
    exact_id: str  # The former may come to stand for several, as a search tells them apart.
    triage: Triage | None
    news: Collection[Case] | None = None  # the jobs that this report tells of; by default all
    is_searchable: bool = True

    @property
    def title(self) -> str:
        return headline(self.regression)

    @property
    def links(self) -> list[str]:
        transitions = [self.regression.onset, *self.regression.fixes]
        found = (
            transition.finding.link
            for transition in transitions
            if transition and transition.finding
        )
        return [each for each in [*found, self.page] if each and each.startswith("http")]

    @property
    def ack(self) -> str | None:
        """The command that acknowledges it, or withdraws that."""
        is_standing = self.regression.onset and self.regression.is_open
        words = ack_arguments(self.exact_id, self.triage) if is_standing else None
        return shlex.join(["zoowatch", *words]) if words else None

    @property
    def command(self) -> str | None:
        onset = self.regression.onset
        is_open = onset and not onset.is_settled and self.regression.is_open and self.is_searchable
        words = bisect_arguments(self.regression, onset) if onset and is_open else None
        return (words and shlex.join(["zoowatch", *words])) or None


@dataclass(frozen=True)
class Report:
    comparison: Comparison
    regressions: list[Entry]
    fixes: list[Entry]
    older: list[Entry]  # still open, from before the old build
    known: list[Entry]  # excused; their `triage` says by what
    is_first_round: bool = False  # It only records.
    notes: Sequence[str] = ()

    @property
    def untested(self) -> int:
        return len({each.case for each in self.comparison.diff.untested})

    @property
    def outcomes(self) -> dict[str, int]:
        """How many of the new build's jobs have each."""
        counts = Counter(each.outcome for each in self.comparison.results)
        return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}

    @property
    def gaps(self) -> dict[str, list[str]]:
        """Why jobs have no verdict, with their models."""
        models = defaultdict(set)
        for each in self.comparison.diff.untested:
            models[first_line(each.message, 400)].add(each.model)
        return {reason: sorted(names) for reason, names in models.items()}

    @property
    def verdict(self) -> Verdict:
        gaps = self.untested + bool(self.comparison.new.problem)
        # That a reported regression still stands is a finding too, and fails no second round.
        checked = self.comparison.diff.checked + len(self.older) + len(self.known)
        return verdict_of(len(self.regressions), gaps, checked)

    @property
    def summary(self) -> str:
        new, diff = self.comparison.new, self.comparison.diff
        jobs = count(diff.paired, "job")
        if self.regressions:
            return count(len(self.regressions), "regression")
        if new.problem:
            return f"No verdict: {abbreviate(new.label)} does not build"
        if self.verdict == "none":
            return f"No verdict: {diff.why_no_verdict}"
        if not diff.checked:
            return f"No new regression, and none of {jobs} passes"
        if self.comparison.old.label == new.label:
            first = "First round. " if self.is_first_round else ""
            return f"{first}Nothing new to compare; {jobs} on record"
        return f"No {'new ' if self.older or self.known else ''}regression in {jobs}"


def entry_for(
    history: History, regression: Regression, key: str | None = None, is_on_a_line: bool = True
) -> Entry:
    exact_id = regression_id(regression, is_on_a_line)
    root = history.config.watch.dashboard
    words = reproduce_arguments(regression, history.config.folder)
    return Entry(
        regression,
        hints=history.hints_for(regression) if regression.is_open else [],
        page=root and f"{root.rstrip('/')}/regression?{regression.query}",
        has_bundle=any(row["kept"] for row in history.bundles(regression)),
        reproduce=shlex.join(["zoowatch", *words]) if words else None,
        id=key or (exact_id if regression.is_open else None),
        exact_id=exact_id,
        triage=triage_of(history.known, regression),
    )


def with_first_times(entries: list[Entry], comparison: Comparison) -> list[Entry]:
    """Marks the failures that a broad [known] entry did not cover on the old build."""
    diff = comparison.diff
    fresh = {
        (change.new.case, failure_key(change)): triage
        for group in diff.known
        if (triage := triage_in(diff, comparison.known, group)) and triage.first_time
        for change in group.changes
    }

    def marked(entry: Entry) -> Entry:
        incidents = [member.incident for member in entry.regression.members]
        found = (fresh.get((each.case, key)) for each in incidents for key in each.keys)
        return replace(entry, triage=next(filter(None, found), entry.triage))

    return list(map(marked, entries))


def report_between(
    history: History,
    old: Build,
    new: Build,
    sides: tuple[list[Result], list[Result]] | None = None,
    doubts: Mapping[Case, str] | None = None,
    with_the_past: bool = False,
) -> Report:
    """What `diff` finds, told with all that the builds between the two and the searches add.

    `with_the_past` also lists what began before the old build and is still open.
    """
    comparison = compare(history.store, old, new, history.config, sides=sides, doubts=doubts)
    line = history.line_to(new.label)
    if not with_the_past or old.label not in line.places:
        line = history.line_between(old, new)
    start = line.places[old.label]
    is_ancestor = old.label in history.line_to(new.label).places
    entries = [
        entry_for(history, each, is_on_a_line=is_ancestor and each.line is line)
        for each in _as_in(comparison.diff, history, line, old)
    ]
    standing = [each for each in entries if each.regression.is_open]
    older = [
        entry_for(history, each)
        for each in history.regressions([line])
        if each.is_open and each.onset and line.places[each.onset.after.label] <= start
    ]
    return Report(
        comparison,
        regressions=[each for each in standing if not each.regression.excuse],
        fixes=[each for each in entries if each.regression.fixes],
        older=[each for each in older if not each.regression.excuse],
        known=with_first_times([e for e in standing + older if e.regression.excuse], comparison),
    )


def _as_in(diff: Diff, history: History, line: Line, old: Build) -> list[Regression]:
    """What began or ended on the line after `old`. Just those are open that the two ends show."""
    changes = [change for group in [*diff.regressions, *diff.known] for change in group.changes]
    wanted = {(change.new.case, failure_key(change)): change for change in changes}
    cases = {case for case, _ in wanted} | {c.new.case for g in diff.fixes for c in g.changes}
    found, told, start = [], set(), line.places[old.label]
    for regression in history.regressions([line]):
        members = []
        for member in regression.members:
            incident = member.incident
            keys = {(incident.case, key) for key in incident.keys} & wanted.keys()
            transition = member.onset if incident.is_open else member.fix
            if transition is None or line.places[transition.after.label] <= start:
                continue
            if incident.is_open and keys:
                members.append(member)
                told |= keys
            elif incident.ending and (incident.began or incident.case in cases):
                members.append(member)
        found += [replace(regression, members=members)] if members else []
    # A build between the two can tell another story, as when the job failed there in a third way.
    ends = Line(line.name, [old, line.builds[-1]])
    rest = [Incident.opened_by(change) for key, change in wanted.items() if key not in told]
    return found + group_incidents([(ends, rest)], history.searches, history.known)
