"""Builds and examines commits, as tasks. The driver keeps each native build, for all nodes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from zoowatch.runners.builds import failures
from zoowatch.runners.builds.examine import BuildInfo, examine
from zoowatch.runners.builds.native.inputs import BuildInputs
from zoowatch.runners.builds.pruning import prune
from zoowatch.runners.builds.resolved import TRIAL, PlannedBuild, ResolvedBuild, UsableBuild
from zoowatch.runners.builds.sources import CommitSource
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.build_progress import BuildProgress
from zoowatch.runners.cluster.demands import Demand
from zoowatch.runners.cluster.probes import machine
from zoowatch.runners.cluster.stream import Done, Task, TaskStream
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.cache import Lease, is_ready, mark_ready
from zoowatch.zoo.support.errors import Unbuildable, Untestable
from zoowatch.zoo.support.words import listing


def build_native(source: CommitSource, cache_limit: int, has_failed: bool) -> Iterator[BuildInputs]:
    """Build `source`. On a remote node, yield what the build read, for the driver to keep."""
    assert source.outputs
    prune(cache_limit)
    try:
        with machine(alone=False):
            source.build(has_failed)
    finally:
        if source.outputs.is_copied:
            inputs = BuildInputs.load(source.inputs_note)
            if inputs:
                yield inputs


def examine_commit(source: CommitSource, identity: str) -> Iterator[BuildInfo]:
    yield examine(source.compiler, source.realize(), identity)


@dataclass
class Builder:
    """Submits a command's builds, and keeps count of what they cost."""

    tasks: TaskStream
    cache_limit: int
    say: Callable[[str], None]
    native_builds: int = 0
    native_seconds: float = 0.0
    began: float = field(default_factory=time.time)
    leases: list[Lease] = field(default_factory=list)
    warm_nodes: list[str] = field(default_factory=list)  # They have a build tree.
    undeclared: set[str] = field(default_factory=set)

    def width(self) -> int:
        """Return how many commits can be built at once: one on each of the largest nodes."""
        if not self.tasks.is_remote:
            return 1
        sizes = [node.cpus for node in self.tasks.nodes()]
        return sizes.count(max(sizes)) if sizes else 1

    def submit(self, builds: list[PlannedBuild], then: Callable[[ResolvedBuild], None]) -> None:
        """Start on `builds`, and call `then` with each as soon as it is usable or broken."""
        self.leases = []
        _Building(self, builds, then).go_on()


@dataclass
class _Building:
    """One `Builder.submit` under way. Commits with the same native state share one native build."""

    builder: Builder
    unbuilt: list[PlannedBuild]
    then: Callable[[ResolvedBuild], None]
    _under_way: dict[str, str | None] = field(default_factory=dict)  # the node, by native state
    _counted_to: float = 0.0  # Builds that overlap must not count their time twice.

    def go_on(self) -> None:
        """Examine the commits that are built, and start as many native builds as there is room for.

        Each native build may turn out to serve other commits too, so all are looked at again.
        """
        by_state: dict[str, list[PlannedBuild]] = {}
        built: dict[str, list[PlannedBuild]] = {}
        for earlier in self.unbuilt:
            planned = earlier.as_of_now()
            outputs = planned.source.outputs
            if outputs:
                self.builder.leases.append(Lease(outputs.root))
            if not outputs or is_ready(outputs.root):
                built.setdefault(planned.build.id, []).append(planned)
            elif failure := failures.recall(planned.failed_as, self.builder.began):
                self.then(planned.broken(failure))
            else:
                by_state.setdefault(planned.unbuilt or outputs.name, []).append(planned)
        self.unbuilt = list(chain.from_iterable(by_state.values()))
        for alike in built.values():
            self._examine(alike)
        for state, alike in by_state.items():
            if state not in self._under_way and len(self._under_way) < self.builder.width():
                self._build(state, alike)

    def _build(self, state: str, alike: list[PlannedBuild]) -> None:
        """Submit the native build of `state`, from the first of `alike`, which all have it."""
        builder = self.builder
        source = alike[0].source
        failed_as = alike[0].failed_as
        progress = BuildProgress(source, builder.tasks.is_remote, builder.say)
        progress.announce()
        node = self._idle_warm_node()
        self._under_way[state] = node
        arguments = source, builder.cache_limit, bool(failed_as)
        task = Task(
            call=partial(Call, build_native, arguments, needs=source.sources, makes=source.outputs),
            then=partial(self._built, state, alike, failed_as, time.monotonic()),
            demand=Demand(whole_node=True, prefers=node),
            while_running=progress.show,
        )
        builder.tasks.submit(task)

    def _idle_warm_node(self) -> str | None:
        for node in self.builder.warm_nodes:
            if node not in self._under_way.values():
                return node
        return None

    def _built(
        self, state: str, alike: list[PlannedBuild], failed_as: str | None, began: float, done: Done
    ) -> None:
        builder = self.builder
        source = alike[0].source
        now = time.monotonic()
        del self._under_way[state]
        builder.native_builds += 1
        builder.native_seconds += now - max(began, self._counted_to)
        self._counted_to = now
        if builder.tasks.is_remote and done.node and done.node not in builder.warm_nodes:
            builder.warm_nodes.append(done.node)

        error = self._note_in_cache(source, failed_as, done)
        ending = f"does not build: {error}" if error else "is built"
        builder.say(f"{abbreviate(source.label)} {ending} ({now - began:.0f} s)")
        if isinstance(error, Unbuildable):
            self._give_up(alike[:1], error)
        elif error:  # A timeout or a lost node would only come again.
            self._give_up(alike, error)
        else:
            self._warn_of_undeclared(alike[0])
        self.go_on()

    def _note_in_cache(
        self, source: CommitSource, failed_as: str | None, done: Done
    ) -> Untestable | None:
        """Keep how the build of `source` ended, and return why it cannot be used, if it cannot."""
        assert source.outputs
        for inputs in done.items:
            inputs.save(source.inputs_note)
        if isinstance(done.error, Unbuildable):
            failures.remember(source.outputs.name, source.label, done.error, earlier=failed_as)
        if done.error:
            return done.error
        failures.forget(source.outputs.name, failed_as)
        if not is_ready(source.outputs.root):
            return Untestable("Its outputs were removed from the cache as they were made.")
        if self.builder.tasks.is_remote:
            mark_ready(source.outputs.root, source.label)
        return None

    def _give_up(self, builds: list[PlannedBuild], error: Untestable) -> None:
        """Hand on `builds` as broken by `error`, under all their labels."""
        broken = {planned.build.id for planned in builds}
        for planned in self.unbuilt:
            if planned.build.id in broken:
                self.then(planned.broken(error))
        self.unbuilt = [planned for planned in self.unbuilt if planned.build.id not in broken]

    def _warn_of_undeclared(self, built: PlannedBuild) -> None:
        if not built.natives:
            return
        paths = built.natives.undeclared(built.commit)
        new = [path for path in paths if path not in self.builder.undeclared]
        if new:
            self.builder.undeclared.update(new)
            self.builder.say(
                f"The build reads {listing(new)}, which `native` leaves out. Commits that differ "
                "there are built too. You can remove `native`, as zoowatch sees which files a "
                "build reads."
            )

    def _examine(self, alike: list[PlannedBuild]) -> None:
        """Load the one build that `alike` names by several labels, and hand on each of them."""
        first = alike[0]

        def hand_on(info: BuildInfo | Untestable) -> None:
            for planned in alike:
                if isinstance(info, Untestable):
                    self.then(planned.broken(info))
                else:
                    self.then(UsableBuild(planned.build, planned.compiler, planned.source, info))

        def examined(done: Done) -> None:
            if isinstance(done.error, Unbuildable) and first.build.kind != TRIAL:
                failures.remember(first.load_key, first.build.label, done.error)
            elif not done.error:
                failures.forget(first.load_key)
            hand_on(done.error or done.items[0])

        if failure := failures.recall(first.load_key, self.builder.began):
            hand_on(failure)
        else:
            arguments = first.source, first.build.id
            call = partial(Call, examine_commit, arguments, needs=first.source.file_sets)
            self.builder.tasks.submit(Task(call, examined))
