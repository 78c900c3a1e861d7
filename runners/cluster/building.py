"""Builds and examines commits, as tasks. The driver keeps each native build, for all nodes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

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
    """On a remote node, yields what it read, for the driver to keep."""
    assert source.outputs
    prune(cache_limit)
    try:
        with machine(alone=False):
            source.build(has_failed)
    finally:
        if source.outputs.is_copied and (inputs := BuildInputs.load(source.inputs_note)):
            yield inputs


def examine_commit(source: CommitSource, identity: str) -> Iterator[BuildInfo]:
    yield examine(source.compiler, source.realize(), identity)


@dataclass
class Builder:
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
        """How many commits can be built at once: one on each of the largest nodes."""
        sizes = [node.cpus for node in self.tasks.nodes()] if self.tasks.is_remote else []
        return sizes.count(max(sizes)) if sizes else 1

    def submit(self, builds: list[PlannedBuild], then: Callable[[ResolvedBuild], None]) -> None:
        """`then` gets each, usable or broken, as soon as it is."""
        self.leases = []
        _Building(self, builds, then).go_on()


@dataclass
class _Building:
    builder: Builder
    unbuilt: list[PlannedBuild]
    then: Callable[[ResolvedBuild], None]
    _under_way: dict[str, str | None] = field(default_factory=dict)  # the node, by native state
    _counted_to: float = 0.0

    def go_on(self) -> None:
        """Each native build may turn out to serve others too, so all are looked at again."""
        states: dict[str, list[PlannedBuild]] = {}
        built: dict[str, list[PlannedBuild]] = {}
        for each in (each.as_of_now() for each in self.unbuilt):
            if outputs := each.source.outputs:
                self.builder.leases.append(Lease(outputs.root))
            if not outputs or is_ready(outputs.root):
                built.setdefault(each.build.id, []).append(each)
            elif known := failures.recall(each.failed_as, self.builder.began):
                self.then(each.broken(known))
            else:
                states.setdefault(each.unbuilt or outputs.name, []).append(each)
        self.unbuilt = [each for alike in states.values() for each in alike]
        for alike in built.values():
            self._examine(alike)
        for state, alike in states.items():
            if state not in self._under_way and len(self._under_way) < self.builder.width():
                self._build(state, alike)

    def _build(self, state: str, alike: list[PlannedBuild]) -> None:
        """From the first commit that has that state."""
        builder, source, failed_as = self.builder, alike[0].source, alike[0].failed_as
        progress = BuildProgress(source, builder.tasks.is_remote, builder.say)
        progress.announce()
        idle = (node for node in builder.warm_nodes if node not in self._under_way.values())
        self._under_way[state] = node = next(idle, None)
        arguments = source, builder.cache_limit, bool(failed_as)
        call = partial(Call, build_native, arguments, source.sources, source.outputs)
        then = partial(self._built, state, alike, failed_as, time.monotonic())
        demand = Demand(whole_node=True, prefers=node)
        builder.tasks.submit(Task(call, then, demand, while_running=progress.show))

    def _built(
        self, state: str, alike: list[PlannedBuild], failed_as: str | None, began: float, done: Done
    ) -> None:
        builder, source, error, now = self.builder, alike[0].source, done.error, time.monotonic()
        assert source.outputs
        del self._under_way[state]
        builder.native_builds += 1
        builder.native_seconds += now - max(began, self._counted_to)
        self._counted_to = now
        if builder.tasks.is_remote and done.node and done.node not in builder.warm_nodes:
            builder.warm_nodes.append(done.node)
        for inputs in done.items:
            inputs.save(source.inputs_note)
        if isinstance(error, Unbuildable):
            failures.remember(source.outputs.name, source.label, error, earlier=failed_as)
        elif not error:
            failures.forget(source.outputs.name, failed_as)
        if not error and not is_ready(source.outputs.root):
            error = Untestable("Its outputs were removed from the cache as they were made.")
        elif not error and builder.tasks.is_remote:
            mark_ready(source.outputs.root, source.label)
        ending = f"does not build: {error}" if error else "is built"
        builder.say(f"{abbreviate(source.label)} {ending} ({now - began:.0f} s)")
        if error:
            # A timeout or a lost node would only come again.
            hit = {e.build.id for e in (alike[:1] if isinstance(error, Unbuildable) else alike)}
            for each in (each for each in self.unbuilt if each.build.id in hit):
                self.then(each.broken(error))
            self.unbuilt = [each for each in self.unbuilt if each.build.id not in hit]
        else:
            self._warn_of_undeclared(alike[0])
        self.go_on()

    def _warn_of_undeclared(self, built: PlannedBuild) -> None:
        paths = built.natives.undeclared(built.commit) if built.natives else []
        if new := [path for path in paths if path not in self.builder.undeclared]:
            self.builder.undeclared.update(new)
            self.builder.say(
                f"The build reads {listing(new)}, which `native` leaves out. Commits that differ "
                "there are built too. You can remove `native`, as zoowatch sees which files a "
                "build reads."
            )

    def _examine(self, alike: list[PlannedBuild]) -> None:
        """They are one build under several labels."""
        first = alike[0]

        def hand_on(found: BuildInfo | Untestable) -> None:
            for each in alike:
                self.then(
                    each.broken(found)
                    if isinstance(found, Untestable)
                    else UsableBuild(each.build, each.compiler, each.source, found)
                )

        def examined(done: Done) -> None:
            if isinstance(done.error, Unbuildable) and first.build.kind != TRIAL:
                failures.remember(first.load_key, first.build.label, done.error)
            elif not done.error:
                failures.forget(first.load_key)
            hand_on(done.error or done.items[0])

        if known := failures.recall(first.load_key, self.builder.began):
            hand_on(known)
        else:
            arguments = first.source, first.build.id
            call = partial(Call, examine_commit, arguments, first.source.file_sets)
            self.builder.tasks.submit(Task(call, examined))
