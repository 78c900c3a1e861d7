"""Builds and examines commits on the cluster. The driver keeps each native build, for all nodes."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from runners.builds import failures
from runners.builds.examine import BuildInfo
from runners.builds.pruning import prune_if_due
from runners.builds.resolved import PlannedBuild, ResolvedBuild, UsableBuild
from runners.builds.sources import CommitSource
from runners.cluster.calls import MOST_LOSSES, Call, Cluster, Ended
from runners.cluster.worker import build_native, examine_commit, prune_cache
from zoo.cache import Lease, mark_ready
from zoo.errors import Unbuildable, Untestable
from zoo.specs import abbreviate


@dataclass
class Builder:
    cluster: Cluster
    cache_limit: int
    say: Callable[[str], None]
    native_builds: int = 0
    native_seconds: float = 0.0
    _began: float = field(default_factory=time.time)
    _leases: list[Lease] = field(default_factory=list)

    def prepare(self, builds: list[PlannedBuild]) -> list[ResolvedBuild]:
        """Each comes back usable or broken."""
        sources = {each.build.id: each.source for each in builds}
        self._leases = [Lease(each.outputs.root) for each in sources.values() if each.outputs]
        trouble = self._build(sources.values())
        calls = {}
        found: dict[str, BuildInfo | Untestable] = {}
        for identity, source in sources.items():
            error = source.outputs and trouble.get(source.outputs.name)
            if error := error or failures.recall(identity, self._began):
                found[identity] = error
            else:
                calls[Call(examine_commit, (source, identity), source.file_sets)] = identity
        for call, items, error in self._complete(list(calls), whole_nodes=False):
            identity = calls[call]
            if isinstance(error, Unbuildable):
                failures.remember(identity, sources[identity].label, error)
            elif not error:
                failures.forget(identity)
            found[identity] = error or items[0]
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

    def _build(self, sources: Iterable[CommitSource]) -> dict[str, Untestable]:
        """Each native state is built from its first commit. Returns what failed, by state."""
        firsts: dict[str, CommitSource] = {}
        for source in sources:
            if source.outputs:
                firsts.setdefault(source.outputs.name, source)
        trouble: dict[str, Untestable] = {}
        calls = {}
        for key, source in firsts.items():
            if known := failures.recall(key, self._began):
                trouble[key] = known
            elif source.unbuilt:
                self.say(f"Building {abbreviate(source.label)}")
                arguments = source, self.cache_limit, failures.has_failed(key)
                calls[Call(build_native, arguments, source.sources)] = source
        began = time.monotonic()
        for call, chunks, error in self._complete(list(calls), whole_nodes=True):
            source = calls[call]
            assert source.outputs
            self.native_builds += 1
            if isinstance(error, Unbuildable):
                failures.remember(source.outputs.name, source.label, error)
            elif not error:
                failures.forget(source.outputs.name)
            if error:
                trouble[source.outputs.name] = error
            elif self.cluster.remote:
                source.outputs.unpack(chunks)
                mark_ready(source.outputs.root, source.label)
            ending = f"does not build: {error}" if error else "is built"
            self.say(f"{abbreviate(source.label)} {ending} ({time.monotonic() - began:.0f} s)")
        self.native_seconds += time.monotonic() - began
        return trouble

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
