"""What has been decided about a regression."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.triage.acknowledgements import Acknowledgement
from zoowatch.zoo.analysis.triage.known import Known, entries_for, terms_of
from zoowatch.zoo.config import KnownFailure
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.results import Case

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
        """A sentence such as "Acknowledged until 2027-01-31 (codegen-team): Under review"."""
        if self.state == "lapsed":
            what = f"[known.{self.entry}]" if self.is_in_config else "The acknowledgement"
            text = f"{what} lapsed on {self.until}, so this counts again"
        elif self.until:
            text = f"{self.state.capitalize()} until {self.until}"
        else:
            text = self.state.capitalize()
        if self.owner:
            text += f" ({self.owner})"
        return f"{text}: {self.reason}"

    @property
    def warning(self) -> str | None:
        if not self.first_time:
            return None
        return (
            f"[known.{self.entry}] has not covered this failure before. If the entry is not meant "
            "to cover it, narrow the entry with a `signature`."
        )


def state_of(terms: KnownFailure | Acknowledgement, has_lapsed: bool) -> State:
    if has_lapsed:
        return "lapsed"
    if terms.accepted:
        return "accepted"
    return "known" if isinstance(terms, KnownFailure) else "acknowledged"


def triage_of(
    known: Known, regression: Regression, newly_covered: Collection[tuple[Case, FailureKey]] = ()
) -> Triage | None:
    """Return what excuses `regression`, or has lapsed and would. None if nothing does.

    `newly_covered` has the failures that a broad entry covers for the first time.
    """
    name = regression.excuse or _lapsed_entry(known, regression)
    if name is None:
        return None
    first_time = False
    if regression.excuse:
        for member in regression.members:
            first_time |= any((member.case, key) in newly_covered for key in member.incident.keys)
    terms = terms_of(known.entries[name])
    return Triage(
        state=state_of(terms, has_lapsed=name in known.lapsed),
        entry=name,
        reason=terms.reason,
        owner=terms.owner,
        until=terms.until.isoformat() if terms.until else None,
        link=terms.link,
        first_time=first_time,
    )


def _lapsed_entry(known: Known, regression: Regression) -> str | None:
    if not known.lapsed or regression.onset is None:
        return None
    for member in regression.members:
        if not member.is_open:
            continue
        for name in entries_for(known.entries, member.incident.latest_form):
            if name in known.lapsed:
                return name
    return None


def ack_arguments(regression: Regression, triage: Triage | None) -> list[str] | None:
    """Return the arguments that acknowledge `regression`, or withdraw its acknowledgement."""
    if regression.onset is None or not regression.is_open:
        return None
    if triage is None or triage.state == "lapsed":
        return ["ack", regression.id, "--reason", "TEXT"]
    if triage.is_in_config:
        return None
    return ["ack", triage.entry, "--withdraw"]
