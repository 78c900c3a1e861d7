"""The report of a round of `watch`. What is new in it comes from the records, and no position."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from zoowatch.zoo.analysis.regressions.grouping import standing_failures
from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import Comparison, compare
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.reports.content import Report
from zoowatch.zoo.reports.entries import Entry, entry_in
from zoowatch.zoo.store import queries, trends, watching
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.store.watching import Round


def report_of_round(history: History, this: Round, regressions: Sequence[Regression]) -> Report:
    """Report a round that has ended. `regressions` are those on its line, with their records."""
    comparison = comparison_of_round(history, this)
    cases = {result.case for result in comparison.results}
    identities = {result.identity for result in comparison.results}
    report = Report(comparison, [], [], [], [], is_first_round=this.base is None)

    def entry(regression: Regression, news: set[Case]) -> Entry:
        return replace(entry_in(comparison, regression), news=news)

    for regression in regressions:
        # The store also has jobs that someone ran by hand, or that the watch no longer runs.
        watched = []
        for member in regression.members:
            is_in_the_zoo = member.case in cases or member.failing.identity in identities
            if is_in_the_zoo or _is_new(member, this) or (member.records and not member.is_open):
                watched.append(member)
        if not watched:
            continue
        regression = replace(regression, members=watched)

        broken = set()
        for member in watched:
            # An excuse may have ended since that round. The report is then no longer green.
            lapses = [history.lapses.is_due(member, record) for record in member.standing_records]
            if _is_new(member, this) or any(lapses):
                broken.add(member.case)
        if broken:
            report.regressions.append(entry(regression, broken))
        elif regression.is_open and regression.excuse:
            report.known.append(entry(regression, set()))
        elif regression.is_open:
            report.older.append(entry(regression, set()))

        is_older_than_the_watch = not history.began_under_watch(regression, this)
        fixed = set()
        for member in watched:
            if _is_newly_fixed(member, this) or (
                is_older_than_the_watch and _is_fixed_since_the_base(member, this, identities)
            ):
                fixed.add(member.case)
        if fixed:
            report.fixes.append(entry(regression, fixed))
    if _begins_its_watch(history, this):
        return replace(report, wrong_answers=_standing_wrong_answers(report, this))
    return report


def _begins_its_watch(history: History, this: Round) -> bool:
    """Say whether no round before `this` has reported any result."""
    earlier = takewhile(lambda round_: round_.id != this.id, history.rounds)
    for round_ in earlier:
        if round_.follows == this.follows and round_.finished_at and round_.has_results:
            return False
    return True


def _standing_wrong_answers(report: Report, this: Round) -> list[Regression]:
    """Group the head's wrong answers that `report` does not tell of as regressions."""
    told: set[Case] = set()
    for entry in report.regressions + report.older + report.known:
        told.update(member.case for member in entry.regression.members)
    wrong = []
    for result in report.comparison.results:
        if result.outcome == Outcome.MISMATCH and result.case not in told:
            wrong.append(result)
    line = report.comparison.history.line_of_round(this)
    return standing_failures(wrong, line)


def _is_new(member: Member, this: Round) -> bool:
    return any(record.opened_in == this.id for record in member.standing_records)


def _is_newly_fixed(member: Member, this: Round) -> bool:
    if member.fix is None:
        return False
    return any(record.opened_in and record.closed_in == this.id for record in member.records)


def _is_fixed_since_the_base(member: Member, this: Round, identities: Collection[str]) -> bool:
    """Judge by position a failure that is older than the watch, as that has no record."""
    places = member.line.places
    if member.fix is None or this.base not in places:
        return False
    ending = member.incident.ending
    if ending and ending.new.identity not in identities:
        return False  # The job has since been edited, and may well fail so on the head.
    if any(record.closed_in not in (None, this.id) for record in member.records):
        return False  # An earlier round has told of its end.
    return places[member.fix.after.label] > places[this.base]


def comparison_of_round(history: History, this: Round) -> Comparison:
    """Compare each of the round's jobs with its result on the latest earlier head that has one."""
    store, head = history.store, history.builds[this.head]
    zoo = watching.stored_zoo(store, this.zoo or "")
    doubts = {case: why for case, why in zoo.items() if why}
    on_head = latest(queries.results_of(store, [head]))
    after = [replace(result, removed=False) for result in on_head if result.case in zoo]
    base = history.builds.get(this.base or "", head)
    if base is head:
        return compare(history, head, head, sides=(after, after), doubts=doubts)

    heads = set(history.heads(this.follows))
    line = history.line_of_round(this)
    before_the_base = line.builds[: line.places.get(base.label, 0)]
    earlier_heads = [build for build in before_the_base if build.label in heads]
    identities = {result.identity for result in after}
    before, others = [], []
    for result in trends.last_tested(store, [*earlier_heads, base], Scope()):
        if result.identity in identities:
            before.append(result)
        else:
            others.append(result)
    before += _taken_out(history, this, others, zoo)
    return compare(history, base, head, sides=(before, after), doubts=doubts)


def _taken_out(
    history: History, this: Round, others: list[Result], zoo: watching.Zoo
) -> list[Result]:
    """Return those of `others` that the round before had in its zoo, and `this` has not."""
    last_zoo = None
    for round_ in history.rounds:
        if round_.id == this.id:
            break
        if round_.follows == this.follows:
            last_zoo = round_.zoo or last_zoo
    if last_zoo is None:
        return []
    dropped = watching.stored_zoo(history.store, last_zoo).keys() - zoo.keys()
    by_case = {result.case: result for result in others if result.case in dropped}
    return [replace(result, removed=True) for result in by_case.values()]
