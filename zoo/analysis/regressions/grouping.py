"""Groups the failures of single jobs into regressions. Nothing else makes a `Regression`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.analysis.history.incidents import Incident
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.ids import with_ids
from zoowatch.zoo.analysis.regressions.placing import Findings
from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.failures import PRECISION
from zoowatch.zoo.analysis.verdicts.operators import by_size, is_generated, meaningful_operators
from zoowatch.zoo.analysis.verdicts.signatures import names_a_pass, signature_of
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result

# With more parts than this, one fault has hit many operators.
MOST_PARTS = 25
_REDUCTION = re.compile(r"^(Reduce.+|ArgMax|ArgMin)$")  # Compilers share their code.


class _HasChange(Protocol):
    @property
    def change(self) -> Change: ...


_Item = TypeVar("_Item", bound=_HasChange)


def regressions_of(
    members: Iterable[Member], stored_ids: Collection[str] = (), most_parts: int | None = MOST_PARTS
) -> list[Regression]:
    """Group `members`, all of one line, and give each group an id that `stored_ids` lacks."""
    groups = defaultdict(list)
    for member in members:
        groups[_group_key(member)].append(member)
    regressions = []
    for alike in groups.values():
        for operators, part in split_by_operator(alike, most_parts).items():
            regressions.append(Regression("", part, operators))
    return most_urgent_first(with_ids(regressions, stored_ids))


def _group_key(member: Member) -> tuple[object, ...]:
    """Jobs are one regression if they fail alike, began together, and have one excuse."""
    change = member.change
    if member.onset and member.onset.before is member.onset.after:
        # The machine can change more than once while one build is the head.
        return change.signature, "machine", member.failing.first_run, member.excuse
    if member.onset:
        return change.signature, "began", member.onset.span, member.excuse
    if member.fix:
        return change.signature, "ended", member.fix.span
    if change.kind == Outcome.INVALID:  # Each has a fault of its own, which its owner must read.
        return change.signature, "invalid", member.case[0]
    return change.signature, "standing"


def regressions_between(old: Build, new: Build, changes: Iterable[Change]) -> list[Regression]:
    """Group `changes` between two builds, where no store has a history of their jobs."""
    line = Line(new.label, [old, new], is_pair=True)
    incidents = [Incident.of(change) for change in changes]
    return regressions_of(Findings().members_on(line, incidents))


def standing_failures(results: Iterable[Result], line: Line) -> list[Regression]:
    """Group `results` that do not pass, with no regard to when they began to fail."""
    incidents = []
    for result in results:
        message = result.message or ""
        unchanged = Change(
            "changed", signature_of(result), result.pass_name, message, result, result
        )
        incidents.append(Incident.of(unchanged))
    return regressions_of(Findings().members_on(line, incidents), most_parts=None)


def split_by_operator(
    items: Sequence[_Item], most_parts: int | None = MOST_PARTS
) -> dict[tuple[str, ...], list[_Item]]:
    """Split `items` with one signature, if they are wrong answers that name no pass.

    Those have one signature whatever their fault. A model with one operator, or a generated one,
    leads all the models that contain its operators. The rest stay together, under no operator.
    Each part has its smallest model first.
    """
    ordered = smallest_first(items)
    signature = ordered[0].change.signature
    if signature.outcome not in (Outcome.MISMATCH, PRECISION) or names_a_pass(signature):
        return {(): ordered}
    parts: dict[tuple[str, ...], list[_Item]] = {}
    for item in ordered:
        parts.setdefault(_part_of(item.change.failure.result, parts), []).append(item)
        if most_parts is not None and len(parts) > most_parts:
            return {(): ordered}
    return parts


def _part_of(result: Result, parts: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    operators = {_REDUCTION.sub("Reduce*", name) for name in meaningful_operators(result)}
    for part in parts:
        if part and operators.issuperset(part):
            return part
    if len(operators) == 1 or is_generated(result):
        return tuple(sorted(operators))
    return ()


def smallest_first(items: Iterable[_Item]) -> list[_Item]:
    return sorted(items, key=lambda item: by_size(item.change.failure.result))


def merge_lines(regressions: Iterable[Regression]) -> list[Regression]:
    """List once each regression that lies on several lines.

    A search from releases into commits puts one failure on two lines. For each job, the line that
    has the later news of it wins.
    """
    twins = defaultdict(list)
    for regression in regressions:
        twins[_group_key(regression.lead), regression.operators].append(regression)
    merged = []
    for alike in twins.values():
        by_case: dict[Case, Member] = {}
        for regression in alike:
            for member in regression.members:
                rival = by_case.get(member.case)
                if rival is None or _latest_news(rival) < _latest_news(member):
                    by_case[member.case] = member
        named = max(alike, key=lambda twin: (bool(twin.records), _latest_news(twin.lead)))
        merged.append(replace(named, members=smallest_first(by_case.values())))
    return most_urgent_first(merged)


def _latest_news(member: Member) -> str:
    """Return the date of the latest build that says something of this job's failure."""
    if member.fix:
        return member.fix.after.date or ""
    return member.line.build(member.incident.last.build).date or ""


def most_urgent_first(regressions: Iterable[Regression]) -> list[Regression]:
    """Sort the open first; then what had worked, the gravest, the latest and the largest."""
    return sorted(regressions, key=_urgency, reverse=True)


def _urgency(regression: Regression) -> tuple[bool, bool, bool, int, bool, str, int]:
    transitions = regression.transitions
    if regression.is_open:
        transitions = transitions[:1]
    dates = [transition.after.date or "" for transition in transitions]
    return (
        regression.is_open,
        not regression.excuse,
        not regression.had_failed,
        gravity(regression.kind),
        regression.onset is not None,
        max(dates, default=""),
        len(regression.members),
    )
