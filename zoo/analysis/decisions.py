"""What has been decided about a regression, and the id by which `zoowatch ack` names it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from zoowatch.zoo.analysis.diff import Diff, Group
from zoowatch.zoo.analysis.regressions import Regression
from zoowatch.zoo.analysis.triage.acknowledgements import Acknowledgement, latest_form
from zoowatch.zoo.analysis.triage.known import (
    Known,
    entries_for,
    has_lapsed,
    is_broad,
    is_new_to,
    terms_of,
)
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.analysis.verdicts.signatures import signature_id
from zoowatch.zoo.config import KnownFailure
from zoowatch.zoo.records.results import Result

JOB_DIGITS = 8  # of a job's key, in an id
State = Literal["known", "acknowledged", "accepted", "lapsed"]


@dataclass(frozen=True)
class Triage:
    """A regression that is `lapsed` counts again. In any other state it is excused."""

    state: State
    entry: str  # the name of a [known] entry, or ack:ID
    reason: str
    owner: str | None
    until: str | None  # the day on which it lapses, as 2027-01-31
    link: str | None
    first_time: bool = False  # A broad entry covers this failure, and has not done so before.

    @property
    def is_in_config(self) -> bool:
        return not self.entry.startswith("ack:")

    @property
    def text(self) -> str:
        """Such as "Acknowledged until 2027-01-31 (codegen-team): Under review". No link."""
        what = f"[known.{self.entry}]" if self.is_in_config else "The acknowledgement"
        start = f"{self.state.capitalize()}{f' until {self.until}' if self.until else ''}"
        if self.state == "lapsed":
            start = f"{what} lapsed on {self.until}, so this counts again"
        return f"{start}{f' ({self.owner})' if self.owner else ''}: {self.reason}"

    @property
    def warning(self) -> str | None:
        if not self.first_time:
            return None
        return (
            f"[known.{self.entry}] has not covered this failure before. If the entry is not meant "
            "to cover it, narrow the entry with a `signature`."
        )


def state_of(terms: KnownFailure | Acknowledgement) -> State:
    if has_lapsed(terms):
        return "lapsed"
    if terms.accepted:
        return "accepted"
    return "known" if isinstance(terms, KnownFailure) else "acknowledged"


def triage_of(known: Known, regression: Regression) -> Triage | None:
    """None if nothing excuses it, and nothing has lapsed that would."""
    standing = (each.incident for each in regression.members if each.incident.is_open)
    return _triage(known, regression.excuse, map(latest_form, standing) if regression.onset else [])


def triage_in(diff: Diff, known: Known, group: Group) -> Triage | None:
    """Likewise, for one of a diff's `regressions` or `known`."""
    return _triage(known, group.excuse, group.changes, [old for old, _ in diff.pairs])


def _triage(
    known: Known, excuse: str | None, changes: Iterable[Change], old: Sequence[Result] = ()
) -> Triage | None:
    own = list(changes) if known else []
    lapsed = (n for each in own for n in entries_for(known, each) if has_lapsed(terms_of(known[n])))
    if (name := excuse or next(lapsed, None)) is None:
        return None
    entry, terms = known[name], terms_of(known[name])
    first_time = False
    if excuse and old and isinstance(entry, KnownFailure) and is_broad(entry):
        first_time = is_new_to(entry, own[0], old)
    until = terms.until.isoformat() if terms.until else None
    return Triage(state_of(terms), name, terms.reason, terms.owner, until, terms.link, first_time)


def regression_id(regression: Regression, is_on_a_line: bool = True) -> str:
    """Its signature, and one failing job. An id that was printed stays valid through a bisect.

    One that only two builds show, and no line of the history, is named like a diff's group.
    """
    change = regression.change
    return _id(change, change.new) if is_on_a_line else _id(change, change.new, change.old)


def group_id(group: Group) -> str:
    """Its signature, and one job on both builds: it names what a diff of these two groups."""
    return _id(group.first, group.first.new, group.first.old)


def _id(change: Change, *jobs: Result) -> str:
    return "-".join([signature_id(change.signature), *(job.job[:JOB_DIGITS] for job in jobs)])


def ack_arguments(regression: str, triage: Triage | None) -> list[str] | None:
    """Those of the command that acknowledges that id, or withdraws what it has."""
    if triage is None or triage.state == "lapsed":
        return ["ack", regression, "--reason", "TEXT"]
    return None if triage.is_in_config else ["ack", triage.entry, "--withdraw"]
