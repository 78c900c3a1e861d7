"""Builds and examines commits on the cluster. The driver keeps each native build, for all nodes."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from runners.builds import failures
from runners.builds.examine import BuildInfo
from runners.builds.native.inputs import BuildInputs
from runners.builds.pruning import prune_if_due
from runners.builds.resolved import TRIAL, PlannedBuild, ResolvedBuild, UsableBuild
from runners.cluster.calls import MOST_LOSSES, Call, Cluster, Ended
from runners.cluster.worker import build_native, examine_commit, prune_cache
from zoo.cache import Lease, is_ready, mark_ready
from zoo.errors import Unbuildable, Untestable
from zoo.specs import abbreviate
from zoo.words import listing


@dataclass
class Builder:
    cluster: Cluster
    cache_limit: int
    say: Callable[[str], None]
    native_builds: int = 0
    native_seconds: float = 0.0
    _began: float = field(default_factory=time.time)
    _leases: list[Lease] = field(default_factory=list)
    _undeclared: set[str] = field(default_factory=set)

    def prepare(self, builds: list[PlannedBuild]) -> list[ResolvedBuild]:
        """Each comes back usable or broken."""
        self._leases = []
        found: dict[str, BuildInfo | Untestable] = {**self._build(builds)}
        builds, calls = [each.as_of_now() for each in builds], {}
        for identity, each in {each.build.id: each for each in builds}.items():
            if identity in found:
                continue
            if error := failures.recall(each.load_key, self._began):
                found[identity] = error
            else:
                calls[Call(examine_commit, (each.source, identity), each.source.file_sets)] = each
        for call, items, failure in self._complete(list(calls), whole_nodes=False):
            build = calls[call].build
            if isinstance(failure, Unbuildable) and build.kind != TRIAL:
                failures.remember(calls[call].load_key, build.label, failure)
            elif not failure:
                failures.forget(calls[call].load_key)
            found[build.id] = failure or items[0]
        return [
            each.broken(info)
            if isinstance(info := found[each.build.id], Untestable)
            else UsableBuild(each.build, each.compiler, each.source, info)
            for each in builds
        ]

    def prune_caches(self) -> None:
        prune_if_due(self.cache_limit)
        if self.cluster.remote:
            calls = [Call(prune_cache, (self.cache_limit,)) for _ in self.cluster.nodes()]
            list(self._complete(calls, whole_nodes=True))

    def _build(self, builds: list[PlannedBuild]) -> dict[str, Untestable]:
        """Returns what failed, by build id. Each native build may turn out to serve others too."""
        trouble: dict[str, Untestable] = {}
        while True:
            states: dict[str, list[PlannedBuild]] = {}
            for each in (each.as_of_now() for each in builds if each.build.id not in trouble):
                if not (outputs := each.source.outputs):
                    continue
                self._leases.append(Lease(outputs.root))
                if is_ready(outputs.root):
                    continue
                if known := failures.recall(each.failed_as, self._began):
                    trouble[each.build.id] = known
                else:
                    states.setdefault(each.unbuilt or outputs.name, []).append(each)
            if not states:
                return trouble
            width = max(self.cluster.idle_nodes(), 1) if self.cluster.remote else 1
            for alike, error in self._make(list(states.values())[:width]):
                # A timeout or a lost node would only come again.
                hit = alike[:1] if isinstance(error, Unbuildable) else alike
                trouble |= {each.build.id: error for each in hit}

    def _make(
        self, states: list[list[PlannedBuild]]
    ) -> Iterator[tuple[list[PlannedBuild], Untestable]]:
        """Each state is built from its first commit. Yields those that fail."""
        calls = {}
        for alike in states:
            source, failed_as = alike[0].source, alike[0].failed_as
            self.say(f"Building {abbreviate(source.label)}")
            arguments = source, self.cache_limit, bool(failed_as)
            calls[Call(build_native, arguments, source.sources)] = alike, failed_as
        began = time.monotonic()
        for call, items, error in self._complete(list(calls), whole_nodes=True):
            alike, failed_as = calls[call]
            source = alike[0].source
            assert source.outputs
            self.native_builds += 1
            if items and isinstance(items[0], BuildInputs):
                items.pop(0).save(source.inputs_note)
            if isinstance(error, Unbuildable):
                failures.remember(source.outputs.name, source.label, error, earlier=failed_as)
            elif not error:
                failures.forget(source.outputs.name, failed_as)
            if self.cluster.remote and not error:
                source.outputs.unpack(items)
                mark_ready(source.outputs.root, source.label)
            if not error and not is_ready(source.outputs.root):
                error = Untestable("Its outputs were removed from the cache as they were made.")
            ending = f"does not build: {error}" if error else "is built"
            self.say(f"{abbreviate(source.label)} {ending} ({time.monotonic() - began:.0f} s)")
            if error:
                yield alike, error
            else:
                self._warn_of_undeclared(alike[0])
        self.native_seconds += time.monotonic() - began

    def _warn_of_undeclared(self, built: PlannedBuild) -> None:
        paths = built.natives.undeclared(built.commit) if built.natives else []
        if new := [path for path in paths if path not in self._undeclared]:
            self._undeclared.update(new)
            self.say(
                f"The build reads {listing(new)}, which `native` leaves out. Commits that differ "
                "there are built too. You can remove `native`: what a build reads is watched."
            )

    def _complete(
        self, calls: list[Call], whole_nodes: bool
    ) -> Iterator[tuple[Call, list[Any], Untestable | None]]:
        """Run each call to its end, again if its worker is lost."""
        waiting = deque(calls)
        items: dict[Call, list[Any]] = {}
        losses: Counter[Call] = Counter()
        while waiting or items:
            while waiting and (node := self.cluster.free_node(whole=whole_nodes)):
                items[waiting[0]] = []
                self.cluster.start(waiting.popleft(), node)
            for call, item in self.cluster.poll():
                if not isinstance(item, Ended):
                    items[call].append(item)
                    continue
                losses[call] += item.lost
                received = items.pop(call)
                if item.lost and losses[call] < MOST_LOSSES:
                    waiting.appendleft(call)
                else:
                    yield call, received, item.error
