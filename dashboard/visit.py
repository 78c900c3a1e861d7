"""What one drawing of a page works from. Nothing outlives it: the address holds all state."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """How the dashboard was started."""

    program: str
    store: Path  # the file that is read
    named: Path  # what --store named: that file, or an export
    config: Path | None = None

    @classmethod
    def of(cls, program: str, store: str, named: str, config: str) -> "Source":
        return cls(program, Path(store), Path(named), Path(config) if config else None)


@dataclass
class Visit:
    source: Source
    page: str
    parameters: dict[str, str]
    pinned: dict[str, str] = field(default_factory=dict)
    stale: list[tuple[str, str]] = field(default_factory=list)  # a box's label, and its value


# Not in Streamlit's session: a drawing that was given up may still run beside the next one.
current: ContextVar[Visit] = ContextVar("visit")
