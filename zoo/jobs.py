"""A job is a model × a build × a pipeline × a target."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from zoowatch.zoo.config import Limits, TargetSettings
from zoowatch.zoo.config.pipelines import Passes, Pipeline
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
    gpu_tools: tuple[str, ...] = ()  # the pins of the packages that compile its target's code
    path_states: tuple[str, ...] = ()  # of the build's PYTHONPATH, if a pass is a module there
    # For a job as an older commit's own config defines it: the identity of today's job of that
    # name, so that the two are compared.
    stands_for: str | None = None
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
        if self.stands_for:
            return self.stands_for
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
        if self.gpu_tools:
            parts.append(self.gpu_tools)
        if self.stands_for:
            parts.append(self.stands_for)
        return digest(*parts)

    @property
    def key(self) -> str:
        """An id for all that could change the job's result. The store finds results by it."""
        if not self._key:
            key = digest(self.pairing, self.build.id, *self._folder_states)
            object.__setattr__(self, "_key", key)
        return self._key

    @property
    def series(self) -> str:
        """An id for all that `key` covers but the limits. The attempts of one series add up."""
        return digest(self._digest(*_STAND_IN_LIMITS), self.build.id, *self._folder_states)

    @property
    def _folder_states(self) -> list[str]:
        """The state of each folder of the working tree from which it takes code.

        That code may read any file there. After an edit it runs again, but is still the same job.
        """
        states = [self.model.folder_state, *self.path_states]
        for passes in self._all_passes:
            states += passes.folder_states
        return list(filter(None, states))

    @property
    def _all_passes(self) -> tuple[Passes, ...]:
        return self.model.passes, self.model.metric, self.pipeline.passes

    @property
    def uses_checkout(self) -> bool:
        """Whether it takes a test, a script, a pass or a flag's file from its commit."""
        if self.model.in_checkout or self.pipeline.flags_in_checkout:
            return True
        return any(passes.uses_checkout for passes in self._all_passes)

    @property
    def is_reusable(self) -> bool:
        """Whether a later command may take its stored result. No key covers a board's software."""
        return self.board is None

    @property
    def shares(self) -> str | None:
        """An id that is equal for the jobs that may inherit each other's result."""
        # A commit that edits only ignored paths may edit the code that this job takes from it.
        if not self.build.shares or self.uses_checkout or not self.is_reusable:
            return None
        # On a release's libraries that is all but its Python, which the user has not vouched for.
        if self.build.libraries and self._has_own_code:
            return None
        return digest(self.pairing, self.build.shares, *self._folder_states)

    @property
    def backend(self) -> str | None:
        """An id that is equal for the jobs that end alike if their model imports to the same IR."""
        # The user's code may call a frontend at any time.
        if not self.build.backend or self._has_own_code or not self.is_reusable:
            return None
        return digest(self.pairing, self.build.backend, *self._folder_states)

    @property
    def code_path(self) -> str | None:
        """An id that is equal for jobs whose commits differ only in other formats' frontends."""
        frontend = (self.build.frontends or {}).get(self.model.format)
        backend = self.backend
        return digest(backend, frontend) if frontend and backend else None

    @property
    def _has_own_code(self) -> bool:
        """Whether it runs a script, a test, a pass or a metric of the user's."""
        if self.model.format == "script" or self.uses_checkout:
            return True
        return any(step.file or step.module for passes in self._all_passes for step in passes.steps)

    def is_current(self) -> bool:
        """Whether its files are still those that its key was made from."""
        return self.model.is_current() and all(part.is_current() for part in self._all_passes)


def by_build(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """Group `jobs` by the label of their build."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job.build.label, []).append(job)
    return groups
