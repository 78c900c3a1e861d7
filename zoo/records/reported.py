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
    opened_in: str | None = None  # a round's id; None until one has ended with it in its report
    closed_in: str | None = None  # the round that reported its end
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    number: int = 0  # higher for a record that was made later

    @property
    def case(self) -> Case:
        return self.model, self.pipeline, self.target
