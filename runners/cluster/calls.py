"""Calls on Ray's nodes. Each streams its items back, and is sent the files that it lacks."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from runners.builds.examine import platform_name
from runners.cluster.embedded import restore_home
from runners.host import file_sets
from runners.host.file_sets import FileSet
from zoo.errors import Untestable, UserError

_log = logging.getLogger("zoowatch.cluster")
# Ray takes a while to notice that a node has died.
_SHUN_SECONDS = 20
_OPTIONS = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}
MOST_LOSSES = 3

Demand = Mapping[str, float]  # Ray's resources: CPU, memory in bytes, GPU, or a node's own
ONE_CPU: Demand = MappingProxyType({"CPU": 1})


@dataclass(eq=False)
class Call:
    function: Callable[..., Iterator[Any]]
    arguments: tuple[Any, ...]
    file_sets: Sequence[FileSet] = ()
    demand: Demand = field(default_factory=lambda: {"CPU": 1})
    node: str = ""


@dataclass(frozen=True)
class Ended:
    """A call's last item."""

    error: Untestable | None = None
    lost: bool = False  # the worker or the node failed, and another may do better


@dataclass(frozen=True)
class _Lacks:
    names: list[str]


class _Foreign:
    """The node has another platform than the builds were planned for."""


def _task(call: Call, delivered: dict[str, list[Any]], platform: str | None) -> Iterator[Any]:
    restore_home()
    file_sets.on_remote_node = platform is not None
    if platform not in (None, platform_name()):
        yield _Foreign()
        return
    try:
        _leases = [file_set.hold() for file_set in call.file_sets]
        for file_set in call.file_sets:
            if file_set.name in delivered:
                file_set.unpack(ray.get(chunk) for chunk in delivered[file_set.name])
        if lacking := [file_set.name for file_set in call.file_sets if not file_set.is_here()]:
            yield _Lacks(lacking)
            return
        # Not `yield from`: Ray sends values into its generators, which an iterator cannot take.
        for item in call.function(*call.arguments):  # noqa: UP028
            yield item
    except (UserError, OSError) as error:
        yield Ended(Untestable(str(error)))
    except Untestable as error:
        yield Ended(error)
    else:
        yield Ended()


class Cluster:
    def __init__(self, remote: bool, wait: float) -> None:
        """`wait` is for how many seconds a node that fits may be awaited."""
        self.remote = remote
        self.wait = wait if remote else 0.0
        # Ray's own retries would run a batch's finished jobs again.
        self._task = ray.remote(max_retries=0)(_task)
        self._running: dict[Any, Call] = {}
        self._shunned: dict[str, float] = {}
        self._foreign: set[str] = set()
        self._listed: tuple[float, dict[str, Demand]] = (-1.0, {})

    def nodes(self) -> dict[str, int]:
        """Their CPUs. Always in one order, so that builds return to the tree that is warm."""
        deadline = time.monotonic() + self.wait
        while not (
            usable := {
                n: int(has["CPU"]) for n, has in self._alive().items() if n not in self._foreign
            }
        ):
            if time.monotonic() > deadline:
                raise Untestable(f"The cluster has no {platform_name()} node with a CPU.")
            time.sleep(1)
        now = time.monotonic()
        return {n: cpus for n, cpus in usable.items() if self._shunned.get(n, 0) < now} or usable

    def free_node(self, demand: Demand = ONE_CPU, whole: bool = False) -> str | None:
        """The one with the most CPUs that we leave idle; with `whole`, the first with all idle."""
        used: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for call in self._running.values():
            for name, amount in call.demand.items():
                used[call.node][name] += amount
        has = {node: self._alive().get(node, {}) for node in self.nodes()}
        fitting = [
            node
            for node in has
            if all(has[node].get(name, 0) - used[node][name] >= n for name, n in demand.items())
        ]
        if whole:
            return next((node for node in fitting if not used[node]["CPU"]), None)
        return max(fitting, key=lambda node: has[node]["CPU"] - used[node]["CPU"], default=None)

    def could_take(self, demand: Demand) -> bool:
        nodes = (has for node, has in self._alive().items() if node not in self._foreign)
        return any(all(has.get(name, 0) >= n for name, n in demand.items()) for has in nodes)

    def refusal(self, demand: Demand) -> str:
        most = {
            name: max((has.get(name, 0) for has in self._alive().values()), default=0)
            for name in demand
        }
        asked = ", ".join(
            f"{name} {amount:g} (at most {most[name]:g})" for name, amount in demand.items()
        )
        remedy = (
            "Add such a node"
            if self.remote
            else "State what this machine has in [cluster] `resources`"
        )
        return f"No node has what the job asks for: {asked}. {remedy}, or change its `resources`."

    def run_alone(
        self,
        function: Callable[..., Iterator[Any]],
        arguments: tuple[Any, ...],
        file_sets: Sequence[FileSet],
        demand: Demand,
        preferring: str | None,
        advance: Callable[[], None] = lambda: None,
    ) -> tuple[str | None, list[Any]]:
        """With all of a node's CPUs, so that Ray puts nothing beside it. Gives what it yielded."""
        node = self.free_node(demand, whole=True)
        kept = self._alive().get(preferring or "")
        if kept and all(kept.get(name, 0) >= amount for name, amount in demand.items()):
            node = preferring
        items: list[Any] = []
        if node:
            self.start(
                Call(function, arguments, file_sets, {**demand, "CPU": self._alive()[node]["CPU"]}),
                node,
            )
        while self._running:
            for _, item in self.poll():
                if not isinstance(item, Ended):
                    items.append(item)
                    advance()
        return node, items

    def idle_nodes(self) -> int:
        """How many have a CPU that no one uses."""
        return max(1, min(len(self.nodes()), int(ray.available_resources().get("CPU", 0))))

    def start(self, call: Call, node: str, delivered: dict[str, list[Any]] | None = None) -> None:
        strategy = NodeAffinitySchedulingStrategy(node, soft=False)
        platform = platform_name() if self.remote else None
        call.node = node
        own = dict(call.demand)
        options = {name: own.pop(key, None) for key, name in _OPTIONS.items()}
        task = self._task.options(scheduling_strategy=strategy, resources=own, **options)
        _log.debug("Starting %s on the node %.8s", call.function.__name__, node)
        stream = task.remote(call, delivered or {}, platform)
        self._running[stream] = call

    def poll(self) -> Iterator[tuple[Call, Any]]:
        """What running calls have yielded, waiting up to a second for the first."""
        if not self._running:
            time.sleep(0.1)
        streams: list[Any] = ray.wait(list(self._running), timeout=1, fetch_local=False)[0]
        for stream in streams:
            call = self._running[stream]
            try:
                item = ray.get(next(stream))
            except (ray.exceptions.RayError, StopIteration) as error:
                reason = str(error).strip() or "it ended early"
                item = Ended(
                    Untestable(f"Ray lost the worker: {reason.splitlines()[-1]}", reason), True
                )
                _log.debug("Lost a task on the node %.8s: %s", call.node, reason)
                self._shunned[call.node] = time.monotonic() + _SHUN_SECONDS
            if isinstance(item, _Foreign):
                self._foreign.add(call.node)
            if isinstance(item, _Foreign | _Lacks | Ended):
                del self._running[stream]
            if isinstance(item, _Foreign):
                self.start(call, self.free_node(call.demand) or next(iter(self.nodes())))
            elif isinstance(item, _Lacks):
                yield from self._deliver(call, item.names)
            else:
                yield call, item

    def cancel_all(self) -> None:
        for stream in self._running:
            ray.cancel(stream)
        self._running.clear()

    def _deliver(self, call: Call, names: list[str]) -> Iterator[tuple[Call, Ended]]:
        wanted = {file_set.name: file_set for file_set in call.file_sets if file_set.name in names}
        try:
            chunks = {
                name: list(map(ray.put, file_set.pack())) for name, file_set in wanted.items()
            }
        except (OSError, Untestable) as error:
            yield call, Ended(Untestable(f"Could not send its files to the node: {error}"))
        else:
            self.start(call, call.node, chunks)

    def _alive(self) -> dict[str, Demand]:
        if time.monotonic() - self._listed[0] > 1 or self._listed[0] < 0:
            alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
            usable = {node: alive[node] for node in sorted(alive) if alive[node].get("CPU", 0) >= 1}
            self._listed = time.monotonic(), usable
        return self._listed[1]
