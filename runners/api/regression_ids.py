"""Finds the failures that an id names. zoo/analysis/decisions.py makes the ids."""

from dataclasses import replace

from zoowatch.zoo.analysis.decisions import regression_id
from zoowatch.zoo.analysis.diff import Group
from zoowatch.zoo.analysis.headlines import headline
from zoowatch.zoo.analysis.regressions import Member, Regression
from zoowatch.zoo.analysis.reported import match_records
from zoowatch.zoo.analysis.triage.acknowledgements import latest_form
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.analysis.verdicts.signatures import signature_id
from zoowatch.zoo.comparison import compare
from zoowatch.zoo.history import History
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store import queries, watching
from zoowatch.zoo.store.acknowledgements import builds_of_jobs, keys_starting, results_by_key
from zoowatch.zoo.support.errors import UserError

_MOST_LISTED = 10


def changes_named(history: History, text: str) -> tuple[str, list[Change]]:
    """A title, and each form of each job's failure."""
    start, *jobs = text.strip().lower().split("-") if text.isascii() else [""]
    if len(jobs) == 2 and all(jobs) and (group := _group(history, start, *jobs)):
        return group.title, group.changes
    if len(jobs) == 1 and all(jobs):
        found = _holding(history, start, jobs[0])
    else:
        found = [] if jobs else _open_with(history, start)
    if len(found) == 1:
        incidents = [member.incident for member in found[0].members]
        return headline(found[0]), [c for i in incidents for c in (i.change, latest_form(i))]
    if found:
        raise UserError(
            f"{start} matches several regressions. Give the whole id of one:{_listing(found)}"
        )
    standing = [each for each in history.regressions() if each.is_open and each.onset]
    raise UserError(
        f"This store has no regression {text[:60]!r}. `diff`, `gate`, `watch`, `report` and the "
        "dashboard print the id of each."
        + (f" These are open:{_listing(standing)}" if standing else "")
    )


def _listing(regressions: list[Regression]) -> str:
    lines = [f"{regression_id(each)}  {headline(each)}" for each in regressions[:_MOST_LISTED]]
    rest = len(regressions) - _MOST_LISTED
    return "".join(f"\n  {line}" for line in lines + ([f"and {rest:,} more"] if rest > 0 else []))


def _open_with(history: History, name: str) -> list[Regression]:
    """By its signature alone, or by the id under which a round has reported it."""
    found = []
    for follows, last in {each.follows: each for each in history.rounds if each.state}.items():
        records = [
            r for r in watching.stored_records(history.store, follows) if r.regression == name
        ]
        if records and last.head in history.builds:
            regressions = history.regressions([history.line_of_round(last)])
            standing = [each for each in records if not each.closed_in]
            found += [each.regression for each in match_records(standing, regressions)]
    if not found:
        branches = (history.regressions([each]) for each in history.lines if each.is_branch)
        everywhere = [*history.regressions(), *(each for own in branches for each in own)]
        found = [each for each in everywhere if signature_id(each.change.signature) == name]
    found = [each for each in dict.fromkeys(found) if each.is_open and each.onset]
    return [each for each in found if not each.excuse] or found


def _holding(history: History, signature: str, key: str) -> list[Regression]:
    found = []
    for job in results_by_key(history.store, keys_starting(history.store, key)):
        if job.build in history.builds:
            members = [
                (each, member)
                for each in history.regressions([history.line_of(job.build)])
                if each.onset and signature_id(each.change.signature) == signature
                for member in each.members
                if job.identity == member.incident.failing.identity
                or job.case == member.incident.case
            ]
            exact = [each for each, member in members if member.spans(job.build)]
            found += exact or [each for each, member in members if _began_before(member, job)]
    return list(dict.fromkeys(found))


def _began_before(member: Member, job: Result) -> bool:
    """A slowdown is known only on the build where it was measured, which a bisect moves."""
    places, incident = member.line.places, member.incident
    return bool(incident.change.timing) and places[incident.last.build] < places[job.build]


def _group(history: History, signature: str, new_key: str, old_key: str) -> Group | None:
    store = history.store
    olds, news = (builds_of_jobs(store, keys_starting(store, key)) for key in (old_key, new_key))
    for old, new in ((old, new) for old in olds for new in news):
        before, after = (queries.results_of(store, [each]) for each in (old, new))
        # A gate pairs jobs by their names, where the change has edited them.
        identities = {each.case: each.identity for each in latest(after)}
        ordered = [*latest(before), *(each for each in before if each.job.startswith(old_key))]
        by_name = {r.case: replace(r, identity=identities.get(r.case, r.identity)) for r in ordered}
        for side in (before, list(by_name.values())):
            diff = compare(store, old, new, history.config, sides=(side, after)).diff
            for group in [*diff.regressions, *diff.known]:
                jobs = (each.new.job for each in group.changes)
                is_like = signature_id(group.first.signature) == signature
                if is_like and any(job.startswith(new_key) for job in jobs):
                    return group
    return None
