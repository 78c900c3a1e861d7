"""What is recorded about a bisect."""

import uuid
from collections import defaultdict
from dataclasses import dataclass, field, replace
from enum import StrEnum

from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.results import Case, now
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import place


class Status(StrEnum):
    FOUND = "found"
    HIDDEN = "hidden"  # among several candidates, which cannot be tested
    DEPENDENCY = "dependency"  # a package changed, and no commit is at fault
    MACHINE = "machine"  # one build no longer does what it did, and no commit is at fault
    LIBRARIES = "libraries"  # its Python may only lack its own native code, which was not built
    FLAKY = "flaky"
    INCONCLUSIVE = "inconclusive"


# No search could say more than these.
SETTLED = frozenset({Status.FOUND, Status.DEPENDENCY, Status.MACHINE})
# These narrow nothing down.
UNDECIDED = frozenset({Status.FLAKY, Status.INCONCLUSIVE})


@dataclass(frozen=True)
class SearchStep:
    """One revision tested, and for how many open searches it was good, bad or masked."""

    build: str
    purpose: str
    built: bool  # whether it needed a native build
    good: int
    bad: int
    masked: int
    seconds: float


@dataclass(frozen=True)
class SearchedJob:
    """One failure of one job that a search followed. A finding says nothing of any other."""

    model: str
    pipeline: str
    target: str
    identity: str
    failure: FailureKey

    @property
    def case(self) -> Case:
        return self.model, self.pipeline, self.target


@dataclass(frozen=True)
class Finding:
    """A search's answer: between which two builds its `jobs` changed."""

    status: Status
    candidates: list[str]  # full commit ids or versions, oldest first
    last_before: str  # the builds on either side
    first_after: str
    kind: str
    stage: str | None
    pass_name: str | None
    message: str
    models: list[str]
    pipelines: list[str]
    note: str | None = None
    pr: int | None = None
    link: str | None = None
    subject: str | None = None
    author: str | None = None
    jobs: list[SearchedJob] = field(default_factory=list, repr=False)

    @property
    def is_uncovering(self) -> bool:
        """Whether it names the commit at which a masked failure first shows, and no culprit."""
        return self.status == Status.INCONCLUSIVE and self.subject is not None

    def title(self, fix: bool) -> str:
        role = "Fixed by" if fix else "Culprit"
        pr = f", PR {self.pr}" if self.pr else ""
        if self.is_uncovering:
            return abbreviate(f"No culprit. It first shows at {self.first_after}{pr}")
        between = f"between {self.last_before} and {self.first_after}"
        titles = {
            Status.FOUND: f"{role}: {self.first_after}{pr}",
            Status.HIDDEN: f"{role}: one of {len(self.candidates)} candidates{pr}",
            Status.DEPENDENCY: f"A dependency, not a commit: {between}",
            Status.MACHINE: f"The machine changed, not a commit: seen on {self.last_before}",
            Status.LIBRARIES: f"No culprit, as native code was not built: {between}{pr}",
            Status.FLAKY: "Flaky: reruns disagree, so no culprit is named",
            Status.INCONCLUSIVE: f"No conclusion: {between}",
        }
        return abbreviate(titles[self.status])

    @property
    def failure(self) -> str:
        where = place(self.pass_name, self.stage)
        return f"{self.kind}{where}, pipeline {', '.join(self.pipelines)}"


@dataclass
class Search:
    good: str
    bad: str
    fix: bool
    steps: list[SearchStep] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    native_builds: int = 0
    native_seconds: float = 0.0
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    started_at: int = field(default_factory=now)
    finished_at: int | None = None

    @property
    def tested(self) -> int:
        """How many revisions its verdicts rest on."""
        return len({step.build for step in self.steps if step.purpose != "control"})

    @property
    def flaky_cases(self) -> set[Case]:
        """The jobs whose reruns disagreed."""
        cases: set[Case] = set()
        for finding in self.findings:
            if finding.status == Status.FLAKY:
                cases.update(job.case for job in finding.jobs)
        return cases

    @property
    def machine_changes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == Status.MACHINE]

    def condensed_steps(self) -> list[tuple[SearchStep, int]]:
        """Return the steps, with reruns that gave one answer merged, and the number of each."""
        alike = defaultdict(list)
        for step in self.steps:
            alike[replace(step, seconds=0.0)].append(step.seconds)
        return [(replace(step, seconds=sum(times)), len(times)) for step, times in alike.items()]
