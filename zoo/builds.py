"""What is recorded about a build."""

from dataclasses import dataclass, field

from zoo.specs import Kind


@dataclass(frozen=True)
class Build:
    id: str
    label: str  # its SPEC
    compiler: str
    kind: Kind
    version: str | None = None  # as the compiler reports it
    date: str | None = None  # when it was released or committed: ISO 8601, in UTC
    python: str | None = None
    platform: str | None = None
    packages: dict[str, str] = field(default_factory=dict)
    checkers: list[str] = field(default_factory=list)  # the type checkers that passed their test
    problem: str | None = None  # why it cannot be used
    log: str | None = None
