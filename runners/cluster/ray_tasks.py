"""Batches as Ray's tasks. Ray chooses their nodes. Import this only once connected."""

import pickle
import time
from collections.abc import Iterator, Mapping
from typing import Any

import ray
from ray import exceptions

from zoowatch.runners.cluster.batches import (
    Call,
    RemoteSettings,
    Started,
    in_groups,
    our_bug,
    run_batch,
)
from zoowatch.runners.cluster.demands import Demand, Node
from zoowatch.zoo.support.errors import Transient, Untestable

_POLL_SECONDS = 0.25
# Ray's own retries would run a batch's finished calls again.
_RETRIES = 0


def _task(
    calls: bytes, delivered: dict[str, list[Any]], remote: RemoteSettings | None
) -> Iterator[list[Any]]:
    def items() -> Iterator[Any]:
        yield Started(node)
        # Chunks are fetched only if this node still lacks them.
        chunks: dict[str, Any] = {name: map(ray.get, refs) for name, refs in delivered.items()}
        yield from run_batch(pickle.loads(calls), chunks, remote)

    node = ray.get_runtime_context().get_node_id()
    # Not `yield from`: Ray sends values into its generators.
    for group in in_groups(items()):  # noqa: UP028
        yield group


class RayTasks:
    def __init__(self, remote: RemoteSettings | None) -> None:
        self._remote = remote
        self._task = ray.remote(max_retries=_RETRIES)(_task)
        self._nodes: list[Node] = []
        self._listed_at = -float("inf")

    def nodes(self) -> list[Node]:
        if time.monotonic() - self._listed_at > 1:
            self._nodes = [
                Node(node["NodeID"], node["Resources"], node["Labels"])
                for node in ray.nodes()
                if node["Alive"]
            ]
            self._listed_at = time.monotonic()
        return self._nodes

    def put(self, chunk: bytes) -> Any:
        return ray.put(chunk)

    def start(self, calls: list[Call], delivered: Mapping[str, list[Any]], asked: Demand) -> Any:
        """Submit `calls` as one task, and return its handle. Autoscalers see it while it waits."""
        resources = dict(asked.resources)
        task = self._task.options(
            num_cpus=resources.pop("CPU", None),
            num_gpus=resources.pop("GPU", None),
            memory=resources.pop("memory", None),
            resources=resources,
            label_selector=dict(asked.labels),
        )
        chunks = {name: list(refs) for name, refs in delivered.items()}
        # Ray's pickler calls back into Python for every object, and takes twice as long.
        return task.remote(pickle.dumps(calls), chunks, self._remote)

    def poll(self, handles: list[Any]) -> Iterator[tuple[Any, list[Any] | Untestable]]:
        """Yield each of `handles` that has news, with its next items or why no more will come."""
        ray.wait(handles, timeout=_POLL_SECONDS, fetch_local=False)
        ready: Any = ray.wait(handles, num_returns=len(handles), timeout=0, fetch_local=False)[0]
        for handle in ready:
            try:
                yield handle, ray.get(next(handle))
            except (exceptions.RayError, StopIteration) as error:
                yield handle, _explained(error)

    def cancel(self, handle: Any) -> None:
        ray.cancel(handle, force=True)  # An interrupt would not reach the thread that works.


def _explained(error: Exception) -> Untestable:
    log = str(error).strip() or "it ended early"
    last = log.splitlines()[-1]
    if isinstance(error, exceptions.RayTaskError):
        return our_bug(last, log)
    if isinstance(error, exceptions.TaskUnschedulableError):
        return Untestable(f"Ray cannot place the task on any node: {last}", log)
    if isinstance(error, exceptions.RuntimeEnvSetupError):
        return Transient(f"Ray could not bring zoowatch's code to a node: {last}", log)
    return Transient(f"Ray lost the worker: {last}", log)
