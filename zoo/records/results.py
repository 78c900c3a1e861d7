"""Attempts as they are recorded, and results as they are read back."""

import contextlib
import os
import platform
import socket
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from zoowatch.zoo.records.ir import Snapshot
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch_probe.facts import AtFault, Cause, Compared, Stage, Wrong
from zoowatch_probe.protocol import Checksums, Tokens
from zoowatch_probe.static_types import Unknown

CheckVerdict = Literal["ok", "failed", "unchecked"]
OUTPUTS = "outputs"  # the checker that a pass fails by changing the outputs, when tried alone
Case = tuple[str, str, str]  # a job's names without its build: model, pipeline and target

# The fields and columns that verdicts and signatures read in place of our own messages.
FACTS = ("wrong", "at_fault", "right_without", "converting", "compared", "cause", "signal")
ENUMS = {
    "outcome": Outcome,
    "stage": Stage,
    "goal": Stage,
    "wrong": Wrong,
    "at_fault": AtFault,
    "compared": Compared,
    "cause": Cause,
}
_TOLD_BY_AN_ATTEMPT = (
    "outcome", "stage", "pass_name", "message", "goal", "faults", "checkers", "composites",
    "fallbacks", "passes_before", "unreadable", "max_error", "drift", "checksums", "unknown_types",
    "relative_error", *FACTS,
)  # fmt: skip


def with_enums(row: dict[str, Any]) -> dict[str, Any]:
    """Turn the strings in `row`, a stored attempt or result, back into enums. Returns `row`."""
    for name, enum in ENUMS.items():
        if row.get(name) is not None:
            row[name] = enum(row[name])
    return row


def now() -> int:
    """Return the time as the store takes it: microseconds since 1970, in UTC.

    It is for people to read. Order rows by their `arrival`.
    """
    return time.time_ns() // 1000


@cache
def hardware() -> str:
    """Describe this machine's kind. Times are compared only where it is equal."""
    about: dict[str, str] = {}
    with contextlib.suppress(OSError):
        first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
        for line in first_core.splitlines():
            key, _, value = line.partition(":")
            about[key.strip()] = value.strip()
    # A virtual machine often hides the processor's name, and keeps its numbers.
    numbers = [about[key] for key in ("cpu family", "model", "CPU part") if about.get(key)]
    name = about.get("model name") or platform.machine()
    return f"{name} ({'/'.join(numbers)}) × {os.cpu_count()}"


class PassRun(NamedTuple):
    """One execution of one pass. The import counts as the first.

    Its times leave out our own checks, and its CPU time includes the programs that it starts. Equal
    fingerprints mean structurally equal IR, constants included, among builds with the same nodes.
    """

    seq: int
    parent: int | None
    depth: int
    name: str
    stage: str | None
    start_ms: float
    wall_ms: float | None = None  # None for a pass that never ended
    self_cpu_ms: float | None = None
    verdict: CheckVerdict = "unchecked"
    diagnostic: str | None = None
    fingerprint: str | None = None
    changed: bool | None = None


class StageTime(TypedDict):
    name: str
    wall_ms: float | None  # None for a stage in which the process died
    cpu_ms: float | None


class Fault(TypedDict):
    """The point where well-formed IR became ill-formed, or a pass that changed the outputs."""

    pass_name: str | None
    stage: str | None
    checker: str
    diagnostic: str
    usual: bool  # this build does the same to a known-good model, which then runs correctly


@dataclass
class Attempt:
    """One try at a job. Most of its fields are columns of raw.attempts."""

    job: str
    outcome: Outcome
    stage: Stage | None = None
    pass_name: str | None = None
    message: str | None = None
    diagnostic: str | None = None
    log: str | None = None
    printed: str | None = None  # by a script
    goal: Stage = Stage.COMPARE  # the last stage that the job was set to run
    stages: list[StageTime] = field(default_factory=list)
    passes: list[PassRun] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    checkers: list[str] = field(default_factory=list)
    composites: dict[str, int] | None = None
    fallbacks: dict[str, int] | None = None  # what was left uncompiled, and how often
    unknown_types: list[Unknown] | None = None  # None where no typed IR was seen
    offloaded: dict[str, int] | None = None  # calls inside composites, by operator
    left_behind: dict[str, int] | None = None  # and those outside them
    latencies_ms: list[float] = field(default_factory=list)
    layers: Sequence[Mapping[str, object]] = field(default_factory=list)  # each a `name` and `ms`
    pipeline_passes: list[str] = field(default_factory=list)  # the pipeline's own, by name
    ir: list[Snapshot] = field(default_factory=list)
    code: str | None = None  # a hash of what was generated
    conversion: str | None = None  # what was done to the model before the compiler got it
    frozen: bool | None = None
    # It stands only until its job has an attempt without this mark, so later commands try again.
    outdated: bool | None = None
    unreadable: bool = False  # for an invalid model: it is no model at all, such as half a file
    passes_before: dict[str, int] | None = None  # for a failure: the passes that had ended
    max_error: float | None = None
    relative_error: float | None = None  # of a wrong answer: the mean, in its worst output
    drift: float | None = None  # its error, over the most that rounding explains
    checksums: list[Checksums] | None = None  # of its outputs, where it has no reference
    score: float | None = None  # by its model's metric
    tokens: Tokens | None = None
    outputs: Sequence[Mapping[str, object]] | None = None  # a summary of each
    peak_memory: int | None = None
    inherited_from: str | None = None  # the build on which it really ran
    inherited_attempt: str | None = None  # and the id of its attempt there
    imported: str | None = None  # on a commit: a hash of the IR that the frontend made
    machine: str | None = None  # the id of its node's description
    # The `FACTS`.
    wrong: Wrong | None = None
    at_fault: AtFault | None = None
    right_without: str | None = None  # the pass without which the job does not fail
    converting: str | None = None  # the operator on which a frontend failed
    compared: Compared | None = None
    cause: Cause | None = None
    signal: str | None = None  # that its process died of, as the system names it
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    host: str = field(default_factory=socket.gethostname)
    hardware: str = field(default_factory=hardware)
    finished_at: int = field(default_factory=now)


@dataclass(slots=True)
class Result:
    """What the attempts of one job add up to.

    Results are shared, so never change one. The class is not frozen, as that would make reading a
    build's results take twice as long.
    """

    model: str
    build: str
    pipeline: str
    target: str
    outcome: Outcome
    stage: Stage | None = None
    pass_name: str | None = None
    message: str | None = None
    goal: Stage = Stage.COMPARE
    faults: list[Fault] = field(default_factory=list)
    checkers: list[str] = field(default_factory=list)
    composites: dict[str, int] | None = None
    fallbacks: dict[str, int] | None = None
    unknown_types: list[Unknown] | None = None
    inherited_from: str | None = None
    origin: str | None = None  # the MODEL argument that finds its model again
    frontend: str = ""
    suite: str | None = None
    network: str | None = None
    tags: list[str] | None = None
    job: str = ""
    pairing: str = ""
    identity: str = ""
    arrival: int = 0  # higher for a job that was planned later
    timeout: float | None = None
    memory: int | None = None
    removed: bool = False  # Its model or its pipeline has since been taken out of the zoo.
    attempts: int = 1  # that reached the compiler
    passed: int = 0  # how many of them
    failed_as: list[str] | None = None  # for a flaky job; `stage` and the rest are of the first
    passes_before: dict[str, int] | None = None
    frozen: bool = False
    unreadable: bool = False
    operators: list[str] | None = None  # of its model, where the format tells them
    dtypes: list[str] | None = None  # the same
    size: int | None = None  # of its model, in bytes
    max_error: float | None = None
    relative_error: float | None = None
    drift: float | None = None
    checksums: list[Checksums] | None = None
    score: float | None = None
    printed: str | None = None  # by a script
    attempt_message: str | None = None  # for a flaky job, that of the attempt that stands for it
    # The store numbers attempts in their order. These bound those that no later ones replace.
    first_attempt: int = field(default=0, compare=False)
    last_attempt: int = field(default=0, compare=False)
    first_run: str | None = field(default=None, compare=False)  # the commands of those two
    last_run: str | None = field(default=None, compare=False)
    changes_since: int = 0  # how often the machine has changed for this job since, on any build
    machine: str | None = field(default=None, compare=False)  # the id of its node's description
    # The `FACTS` of the attempt that stands for the job.
    wrong: Wrong | None = None
    at_fault: AtFault | None = None
    right_without: str | None = None  # the pass without which the job does not fail
    converting: str | None = None  # the operator on which a frontend failed
    compared: Compared | None = None
    cause: Cause | None = None
    signal: str | None = None  # that its process died of, as the system names it

    @property
    def case(self) -> Case:
        return self.model, self.pipeline, self.target

    def replaces(self, earlier: "Result") -> bool:
        """Tell whether this result came in place of `earlier`, as the machine changed."""
        is_same_job = self.job == earlier.job and self.build == earlier.build
        have_both_run = earlier.attempts > 0 and self.outcome != Outcome.UNTESTED
        return is_same_job and have_both_run and self.first_attempt > earlier.last_attempt


def as_result(attempt: Attempt, like: Result) -> Result:
    """Make a result of an `attempt` that is not stored. What it does not tell is as in `like`."""
    told = {name: getattr(attempt, name) for name in _TOLD_BY_AN_ATTEMPT}
    return replace(like, **told, failed_as=None, attempt_message=None)
