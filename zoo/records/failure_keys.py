"""How the store refers to one failure of one job."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FailureKey:
    """Tells a job's failures apart. It holds no message, as the reading of those can improve."""

    kind: str  # an outcome, or another kind of regression
    stage: str | None = None
    subject: str | None = None  # the pass; or what is counted, such as a pattern
    count: int | None = None
