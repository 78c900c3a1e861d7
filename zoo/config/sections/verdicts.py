"""The sections that decide what counts as a regression: [latency] and [known.NAME]."""

from typing import Annotated

import pydantic
from pydantic import AfterValidator, Field

from zoowatch.zoo.config import values
from zoowatch.zoo.config.sections.base import Section
from zoowatch.zoo.config.values import Day, Seconds


class LatencySettings(Section):
    """How zoowatch judges slowdowns. See docs/concepts/latency.md."""

    confirm: bool = True
    """Whether to time each suspected slowdown again on both builds."""
    threshold: Annotated[float, Field(ge=0.03, le=1)] = 0.05
    """The smallest change that matters, as a fraction from 0.03 to 1."""
    budget: Seconds = 600.0
    """How long one command may spend on confirming. What is left over stays a suspect."""


class KnownFailure(Section):
    """Failures that are listed, and fail no command. An empty list covers any value. See
    docs/concepts/triage.md."""

    models: list[str] = Field(min_length=1)
    """Names or patterns of models, with or without their `SUITE:`."""
    reason: str = Field(min_length=1)
    """Why the failure may stay."""
    link: str | None = None
    """A link, such as to its issue."""
    owner: str | None = None
    """Who is working on it."""
    until: Day | None = None
    """The day on which the failure counts again."""
    accepted: bool = False
    """Whether the change is intended. It needs a `signature`, and takes no `until`."""
    signature: Annotated[str, AfterValidator(values.signature)] | None = None
    """Cover only this failure. Copy the id from its `ack` command, or the part before the first
    dash."""
    kinds: list[Annotated[str, AfterValidator(values.failure_kind)]] = []
    """Cover only these kinds of failure, such as `unsupported`."""
    pipelines: list[str] = []
    """Cover only these pipelines."""
    targets: list[str] = []
    """Cover only these targets."""
    compilers: list[Annotated[str, AfterValidator(values.without_revision)]] = []
    """Cover only these compilers."""

    @pydantic.model_validator(mode="after")
    def _accepts_one_change(self) -> "KnownFailure":
        if self.accepted and self.until:
            raise ValueError("an accepted change does not lapse, so leave out `until`")
        if self.accepted and not self.signature:
            raise ValueError("say which change is `accepted`, with its `signature`")
        return self
