"""A job is a model × a build × a pipeline × a target."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from zoowatch.zoo.config import Limits, TargetSettings
from zoowatch.zoo.config.pipelines import Pipeline
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.support.hashing import digest

# An identity is a pairing with these limits for the job's own. Stored results rest on them.
_STAND_IN_LIMITS = 600.0, 8 << 30


@dataclass(frozen=True, slots=True)
class Job:
    model: Model
    build: Build
    pipeline: Pipeline
    target: str
    limits: Limits
    adapter: str  # its name and version
    target_needs: Mapping[str, float] = field(default_factory=dict)
    target_labels: Mapping[str, str] = field(default_factory=dict)
    board: TargetSettings | None = None  # `target` is then its name
    # Filled when first asked for. With `cached_property`, a job would take far more room.
    _pairing: str = field(default="", init=False, repr=False, compare=False)
    _key: str = field(default="", init=False, repr=False, compare=False)

    @property
    def compiler_target(self) -> str:
        return self.board.target if self.board else self.target

    @property
    def case(self) -> Case:
        return self.model.name, self.pipeline.name, self.target

    @property
    def timeout(self) -> float:
        return self.model.settings.timeout or self.limits.timeout

    @property
    def memory(self) -> int:
        return int(self.model.settings.memory or self.limits.memory)

    @property
    def demand(self) -> dict[str, float]:
        """What a node must set aside for it."""
        needs = {"CPU": 1.0}
        for name, amount in (*self.target_needs.items(), *self.model.settings.resources.items()):
            needs[name] = max(needs.get(name, 0), amount)
        return needs

    @property
    def pairing(self) -> str:
        """An id for all of the job but its build. It holds no name of a model or a pipeline."""
        if not self._pairing:
            pairing = self._digest(self.timeout, self.memory)
            object.__setattr__(self, "_pairing", sys.intern(pairing))
        return self._pairing

    @property
    def identity(self) -> str:
        """An id for all of the job but its build and its limits. Results are paired by it."""
        # The limits are compared as text, because a digest tells 600 from 600.0.
        if repr((self.timeout, self.memory)) == repr(_STAND_IN_LIMITS):
            return self.pairing
        return self._digest(*_STAND_IN_LIMITS)

    def _digest(self, timeout: float, memory: int) -> str:
        settings = self.model.settings
        parts: list[object] = [self.model.id, self.pipeline.id, self.target, self.adapter]
        parts.append([settings.rtol, settings.atol, timeout, memory])
        if settings.metric:
            parts += [self.model.metric.id or settings.metric, settings.threshold]
        if self.board:  # Its name stands for the kind of board. Its address may change.
            parts.append([self.board.target, self.board.cross_compiler, self.board.cross_options])
        return digest(*parts)

    @property
    def key(self) -> str:
        """An id for all that could change the job's result. The store finds results by it."""
        if not self._key:
            object.__setattr__(self, "_key", digest(self.pairing, self.build.id))
        return self._key

    @property
    def shares(self) -> str | None:
        """An id that is equal for the jobs that may inherit each other's result."""
        if self.model.in_checkout:  # A commit that edits only ignored paths may edit this test.
            return None
        if not self.build.shares:
            return None
        return digest(self.pairing, self.build.shares)

    def is_current(self) -> bool:
        """Whether its files are still those that its key was made from."""
        parts = (self.model, self.model.passes, self.model.metric, self.pipeline.passes)
        return all(part.is_current() for part in parts)


def by_build(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """Group `jobs` by the label of their build."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job.build.label, []).append(job)
    return groups
