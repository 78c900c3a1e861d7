"""Builds and examines commits, as tasks. The driver keeps each native build, for all nodes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from zoowatch.runners.builds import failures
from zoowatch.runners.builds.examine import BuildInfo, examine
from zoowatch.runners.builds.native.inputs import BuildInputs
from zoowatch.runners.builds.pruning import prune_if_due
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
from zoowatch.zoo.support.words import duration


def build_native(source: CommitSource, cache_limit: int) -> Iterator[BuildInputs]:
    """Build `source`. On a remote node, yield what the build read, for the driver to keep."""
    assert source.outputs
    prune_if_due(cache_limit)
    try:
        with machine(alone=False):
            source.build()
    finally:
        if source.outputs.is_copied:
            inputs = BuildInputs.load(source.inputs_note)
            if inputs:
                yield inputs


def examine_commit(source: CommitSource, identity: str) -> Iterator[BuildInfo]:
    with source.in_use():
        info = examine(source.compiler, source.realize(), identity)
    yield info


@dataclass
class Builder:
    """Submits a command's builds, and keeps count of what they cost."""

    tasks: TaskStream
    cache_limit: int
    say: Callable[[str], None]
    native_builds: int = 0
    native_seconds: float = 0.0
    leases: list[Lease] = field(default_factory=list)
    warm_nodes: list[str] = field(default_factory=list)  # They have filled a compiler cache.
    advice_given: set[str] = field(default_factory=set)

    def width(self) -> int:
        """Return how many commits can be built at once: one on each of the largest nodes.

        Only nodes that exist count, so builds alone make an autoscaler add one node and no more.
        """
        if not self.tasks.is_remote:
            return 1
        sizes = [node.cpus for node in self.tasks.nodes()]
        return sizes.count(max(sizes)) if sizes else 1

    def advise(self, inputs: BuildInputs, seconds: float) -> None:
        """Say, once each, what would make builds cheaper than the one that had these `inputs`."""
        advice = {}
        if inputs.compiled_c and not inputs.had_compiler_cache:
            advice["cache"] = (
                "Every build starts from nothing. Install ccache or sccache, and the next will "
                f"compile only what has changed, which saves most of these {duration(seconds)}."
            )
        if inputs.asked_git:
            advice["git"] = (
                "The build asks git about its commit, so no other commit can share it. If it works "
                'without git, make "rm -rf .git" the first command of `build`.'
            )
        for topic, text in advice.items():
            if topic not in self.advice_given:
                self.advice_given.add(topic)
                self.say(text)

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
            elif not planned.natives:
                self.then(planned.broken(Untestable("Its native build was pruned just now.")))
            elif failure := planned.natives.failure(planned.commit):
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
        progress = BuildProgress(source, builder.tasks.is_remote, builder.say, is_native=True)
        progress.announce()
        node = self._idle_warm_node()
        self._under_way[state] = node
        arguments = source, builder.cache_limit
        task = Task(
            call=partial(Call, build_native, arguments, needs=source.sources, makes=source.outputs),
            then=partial(self._built, state, alike, time.monotonic()),
            demand=Demand(whole_node=True, prefers=node),
            while_running=progress.show,
        )
        builder.tasks.submit(task)

    def _idle_warm_node(self) -> str | None:
        for node in self.builder.warm_nodes:
            if node not in self._under_way.values():
                return node
        return None

    def _built(self, state: str, alike: list[PlannedBuild], began: float, done: Done) -> None:
        builder = self.builder
        source = alike[0].source
        now = time.monotonic()
        del self._under_way[state]
        builder.native_builds += 1
        builder.native_seconds += now - max(began, self._counted_to)
        self._counted_to = now
        if builder.tasks.is_remote and done.node and done.node not in builder.warm_nodes:
            builder.warm_nodes.append(done.node)

        error = self._note_in_cache(alike[0], done)
        ending = f"does not build: {error}" if error else "is built"
        builder.say(f"{abbreviate(source.label)} {ending} ({now - began:.0f} s)")
        if isinstance(error, Unbuildable):
            self._give_up(alike[:1], error)
        elif error:  # A timeout or a lost node would only come again.
            self._give_up(alike, error)
        elif inputs := BuildInputs.load(source.inputs_note):
            builder.advise(inputs, now - began)
        self.go_on()

    def _note_in_cache(self, planned: PlannedBuild, done: Done) -> Untestable | None:
        """Keep how the build of `planned` ended, and return why it cannot be used, if it cannot."""
        source = planned.source
        assert source.outputs and planned.natives
        for inputs in done.items:
            inputs.save(source.inputs_note)
        failed_as = planned.natives.failed_for(planned.commit)
        if isinstance(done.error, Unbuildable):
            failures.remember(source.outputs.name, source.label, done.error, earlier=failed_as)
        if done.error:
            return done.error
        failures.forget(source.outputs.name, failed_as)
        if not is_ready(source.outputs.root):
            return Untestable("Its outputs were removed from the cache as they were made.")
        if self.builder.tasks.is_remote:
            mark_ready(source.outputs.root, source.label)
        planned.natives.forget_replaced(planned.commit)
        return None

    def _give_up(self, builds: list[PlannedBuild], error: Untestable) -> None:
        """Hand on `builds` as broken by `error`, under all their labels."""
        broken = {planned.build.id for planned in builds}
        for planned in self.unbuilt:
            if planned.build.id in broken:
                self.then(planned.broken(error))
        self.unbuilt = [planned for planned in self.unbuilt if planned.build.id not in broken]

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
            error = done.error
            if isinstance(error, Unbuildable) and first.build.kind != TRIAL:
                error = _with_remedy(error, first)
                failures.remember(first.load_key, first.build.label, error)
            elif not error:
                failures.forget(first.load_key)
            hand_on(error or done.items[0])

        if failure := failures.recall(first.load_key):
            hand_on(failure)
        else:
            arguments = first.source, first.build.id
            call = partial(Call, examine_commit, arguments, needs=first.source.file_sets)
            tasks = self.builder.tasks
            progress = BuildProgress(
                first.source, tasks.is_remote, self.builder.say, is_native=False
            )
            progress.announce()
            tasks.submit(Task(call, examined, while_running=progress.show))


def _with_remedy(error: Unbuildable, planned: PlannedBuild) -> Unbuildable:
    """Add to the `error` of loading `planned` that a release's libraries may be its cause."""
    if not planned.build.libraries:
        return error
    last_words = error.log.strip().rpartition("\n")[2][:300].rstrip(".")
    return Unbuildable(
        f"Its Python does not load on the libraries of {planned.build.libraries}: {last_words}. "
        "If it needs others, change `libraries`, or build the commit.",
        error.log,
    )
