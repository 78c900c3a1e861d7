"""What is measured of a job, and what is recorded when two builds were measured in turns."""

import uuid
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from zoowatch.zoo.records.results import now

COMPILE, RUN, MEMORY = KINDS = ("compile-time", "run-time", "memory")
WHOLE_ZOO = "zoo"  # A subject starts so if it is no single job.
OUTSIDE_PASSES = "(outside any pass)"
LOADED = "(the loaded compiler)"

TimingStatus = Literal["slower", "faster", "same", "unsure"]


@dataclass(frozen=True)
class Sample:
    """One job on one build, once. Times are in ms, and memory in MiB."""

    values: dict[str, float]  # by kind
    passes: dict[str, float]  # self time, by the name without its namespace
    hardware: str | None = None
    code: str | None = None
    compile_wall: float = 0.0
    loaded: float = 0.0  # the memory that the compiler held before the job began, if known

    def of(self, kind: str, pass_name: str | None) -> float | None:
        """Return the time of the pass `pass_name`, or without one the job's total of `kind`."""
        return self.passes.get(pass_name) if pass_name else self.values.get(kind)


def loaded_growth(old: Sample, new: Sample) -> float:
    """Return how much of the change in a job's peak memory came with the loaded compiler."""
    loaded = new.loaded - old.loaded
    peak = new.values[MEMORY] - old.values[MEMORY]
    return sorted([0.0, loaded, peak])[1]  # `loaded`, kept between zero and `peak`


def compared(
    old: Sample, new: Sample, kind: str, pass_name: str | None
) -> tuple[float | None, float | None]:
    """Return the old and the new value that a verdict on `kind` or `pass_name` rests on.

    Memory leaves out the growth of the loaded compiler, which is no fault of any model's.
    """
    if kind == MEMORY:
        return old.values[MEMORY], new.values[MEMORY] - loaded_growth(old, new)
    return old.of(kind, pass_name), new.of(kind, pass_name)


def sizes(kind: str, old: float, new: float) -> str:
    """Write a change as "120 → 195 ms", since a ratio alone does not say whether it matters."""
    form = ",.0f" if max(old, new) >= 1000 or min(old, new) >= 100 else ",.4g"
    unit = "MiB" if kind == MEMORY else "ms"
    return f"{old:{form}} → {new:{form}} {unit}"


class Share(TypedDict):
    name: str
    ms: float  # how much longer it takes, in one job; for LOADED, how many MiB more


@dataclass(frozen=True)
class Topic:
    """What a suspicion or a verdict is about."""

    kind: str
    subject: str  # a job's pairing, or the whole zoo
    pass_name: str | None  # if it is about that pass's time alone

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.kind, self.subject, self.pass_name

    @property
    def is_broad(self) -> bool:
        return self.subject.startswith(WHOLE_ZOO) and not self.pass_name

    @property
    def question(self) -> object:
        """What a later verdict replaces. The whole zoo is one, though its sample changes."""
        return self.kind if self.is_broad else self.key


@dataclass(frozen=True)
class Timing(Topic):
    """The verdict on one topic, from measuring two builds against each other."""

    old: str
    new: str
    old_id: str
    new_id: str
    status: TimingStatus
    ratio: float
    low: float  # and `high`: its 95% interval
    high: float
    detectable: float  # the smallest ratio that would have been confirmed four times in five
    rounds: int
    old_value: float
    new_value: float
    passes: list[Share]  # those that changed most in the same direction
    affected: list[str]  # pairings; those that were measured come first
    host: str | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    measured_at: int = field(default_factory=now)

    @property
    def is_confirmed(self) -> bool:
        return self.status in ("slower", "faster")

    @property
    def factor(self) -> float:
        """The size of the change, whichever its direction. It is at least 1."""
        return max(self.ratio, 1 / self.ratio)

    @property
    def loaded_growth(self) -> float:
        """The MiB that every job gained with the loaded compiler. The other figures omit them."""
        return sum(share["ms"] for share in self.passes if share["name"] == LOADED)

    @property
    def pass_shares(self) -> list[Share]:
        return [share for share in self.passes if share["name"] != LOADED]
