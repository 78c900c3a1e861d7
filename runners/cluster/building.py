"""Builds and examines commits on the cluster. The driver keeps each native build, for all nodes."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from runners.builds import failures
from runners.builds.pruning import prune_if_due
from runners.builds.ready import Ready
from runners.builds.sites import CommitSite
from runners.cluster.calls import MOST_LOSSES, Call, Cluster, Ended
from runners.cluster.worker import build_native, examine_commit, prune_cache
from zoo.cache import READY, Lease, write_whole
from zoo.errors import Unbuildable, Untestable
from zoo.specs import abbreviate


@dataclass
class Builder:
    cluster: Cluster
    cache_limit: int
    say: Callable[[str], None]
    native_builds: int = 0
    native_seconds: float = 0.0
    _leases: list[Lease] = field(default_factory=list)

    def prepare(self, builds: list[Ready]) -> list[Ready]:
        """Each comes back with its findings, or broken."""
        sites = {
            r.build.id: r.site for r in builds if isinstance(r.site, CommitSite) and not r.findings
        }
        self._leases = [Lease(site.outputs.root) for site in sites.values() if site.outputs]
        trouble = self._build(sites.values())
        calls, outcomes = {}, {}
        for identity, site in sites.items():
            error = site.outputs and trouble.get(site.outputs.name)
            if error := error or failures.recall(identity):
                outcomes[identity] = error
            else:
                calls[Call(examine_commit, (site, identity), site.parcels)] = identity
        found: dict[str, Any] = {}
        for call, items, error in self._complete(list(calls), whole_nodes=False):
            identity = calls[call]
            if isinstance(error, Unbuildable):
                failures.remember(identity, sites[identity].label, error)
            if error:
                outcomes[identity] = error
            else:
                (found[identity],) = items
        return [
            ready.broken(outcomes[ready.build.id])
            if ready.build.id in outcomes
            else replace(ready, findings=found.get(ready.build.id, ready.findings))
            for ready in builds
        ]

    def prune_caches(self) -> None:
        prune_if_due(self.cache_limit)
        if self.cluster.remote:
            calls = [Call(prune_cache, (self.cache_limit,)) for _ in self.cluster.nodes()]
            list(self._complete(calls, whole_nodes=True))

    def _build(self, sites: Iterable[CommitSite]) -> dict[str, Untestable]:
        """Each native state is built from its first commit. Returns what failed, by state."""
        firsts: dict[str, CommitSite] = {}
        for site in sites:
            if site.outputs:
                firsts.setdefault(site.outputs.name, site)
        trouble: dict[str, Untestable] = {}
        calls = {}
        for key, site in firsts.items():
            if known := failures.recall(key):
                trouble[key] = known
            elif site.unbuilt:
                self.say(f"Building {abbreviate(site.label)}")
                calls[Call(build_native, (site, self.cache_limit), site.sources)] = site
        began = time.monotonic()
        for call, chunks, error in self._complete(list(calls), whole_nodes=True):
            site = calls[call]
            assert site.outputs
            self.native_builds += 1
            if isinstance(error, Unbuildable):
                failures.remember(site.outputs.name, site.label, error)
            if error:
                trouble[site.outputs.name] = error
            elif self.cluster.remote:
                site.outputs.unpack(chunks)
                write_whole(site.outputs.root / READY, site.label)
            ending = f"does not build: {error}" if error else "is built"
            self.say(f"{abbreviate(site.label)} {ending} ({time.monotonic() - began:.0f} s)")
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
