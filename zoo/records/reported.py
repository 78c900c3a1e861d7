"""What the store keeps of a regression that a round of `watch` has seen."""

import uuid
from dataclasses import dataclass, field

from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.results import Case


@dataclass(frozen=True)
class Reported:
    """One job of a regression. It ties that job's failure to the regression's id."""

    regression: str
    follows: str | None
    identity: str
    model: str
    pipeline: str
    target: str
    failure: FailureKey
    build: str  # one that has the failure
    opened_in: str | None = None  # a round's id; None until one has failed for it
    closed_in: str | None = None  # the round that reported its end
    excused: bool = False  # when the last round saw it
    ended_excuses: list[str] = field(default_factory=list)  # ids of those that a round failed for
    lapse: str | None = None  # the id under which the end of its last excuse is announced
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    number: int = 0  # higher for a record that was made later

    @property
    def case(self) -> Case:
        return self.model, self.pipeline, self.target
