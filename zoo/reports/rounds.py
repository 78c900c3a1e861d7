"""The report of a round of `watch`. What is new in it comes from the records, and no position."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from zoowatch.zoo.analysis.regressions import Regression
from zoowatch.zoo.analysis.reported import Reported, match_records
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.comparison import Comparison, compare
from zoowatch.zoo.history import History
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.reports.content import Entry, Report, entry_for, with_first_times
from zoowatch.zoo.store import queries, trends, watching
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.store.watching import Round

_NOTHING_BEFORE = (
    "It does not pass, and could not be tested on an earlier head, so it may be a regression."
)


def report_of_round(history: History, this: Round, records: Sequence[Reported]) -> Report:
    line = history.line_of_round(this)
    regressions = history.regressions([line])
    ids: dict[Regression, str] = {}
    new: dict[Regression, set[Case]] = defaultdict(set)
    fixed: dict[Regression, set[Case]] = defaultdict(set)
    matches = match_records(records, regressions)
    told = {m.member.incident for m in matches if m.record.closed_in not in (None, this.id)}
    for match in matches:
        record, incident = match.record, match.member.incident
        if incident.is_open or not match.regression.is_open:
            ids[match.regression] = record.regression
        if record.opened_in == this.id and not record.closed_in:
            new[match.regression].add(incident.case)
        if record.closed_in == this.id and record.opened_in and incident.ending:
            fixed[match.regression].add(incident.case)
    # A failure that is older than the watch has no record.
    start = line.places.get(this.base or "", len(line.builds))
    for each in set(regressions) - set(history.regressions_watched(this)):
        for member in each.members:
            is_recent = member.fix and line.places[member.fix.after.label] > start
            if is_recent and member.incident not in told:
                fixed[each].add(member.incident.case)

    def entries(chosen: Mapping[Regression, set[Case]]) -> list[Entry]:
        own = (each for each in regressions if each in chosen)
        return [replace(entry_for(history, r, ids.get(r)), news=chosen[r]) for r in own]

    standing = [each for each in regressions if each.is_open and each not in new]
    comparison = comparison_of_round(history, this)
    return Report(
        comparison,
        regressions=entries(new),
        fixes=entries(fixed),
        older=entries({each: set() for each in standing if not each.excuse}),
        known=with_first_times(entries({r: set() for r in standing if r.excuse}), comparison),
        is_first_round=this.base is None,
    )


def comparison_of_round(history: History, this: Round) -> Comparison:
    """Each of the round's jobs, against its result on the latest earlier head that has one."""
    store, head = history.store, history.builds[this.head]
    zoo = watching.stored_zoo(store, this.zoo or "")
    doubts = {case: why for case, why in zoo.items() if why}
    on_head = latest(queries.results_of(store, [head]))
    after = [replace(each, removed=False) for each in on_head if each.case in zoo]
    base = history.builds.get(this.base or "", head)
    if base is head:
        return compare(store, head, head, history.config, sides=(after, after), doubts=doubts)

    heads, earlier = set(history.heads(this.follows)), [base]
    line = history.line_of_round(this)
    if base.label in line.places:
        earlier[:0] = (b for b in line.builds[: line.places[base.label]] if b.label in heads)
    known = trends.last_tested(store, earlier, Scope())
    identities = {each.identity for each in after}
    before = [each for each in known if each.identity in identities]
    compared = {each.identity for each in before}
    for each in filter(rules.is_tested, after):
        if each.identity not in compared and not rules.is_sound(each):
            doubts.setdefault(each.case, _NOTHING_BEFORE)
    before += _taken_out(history, this, [r for r in known if r.identity not in identities], zoo)
    return compare(store, base, head, history.config, sides=(before, after), doubts=doubts)


def _taken_out(
    history: History, this: Round, others: list[Result], zoo: watching.Zoo
) -> list[Result]:
    own = (each for each in history.rounds if each.follows == this.follows)
    keys = [each.zoo for each in own if each.zoo and each.started_at < this.started_at][-1:]
    had = {case for key in keys for case in watching.stored_zoo(history.store, key)} - zoo.keys()
    return list({r.case: replace(r, removed=True) for r in others if r.case in had}.values())
