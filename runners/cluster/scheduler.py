"""Spreads jobs over Ray in batches, and hands back each job's attempts exactly once."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ray

from runners.builds.catalog import Ready
from runners.cluster.embedded import restore_home
from runners.cluster.worker import Order, run_batch, untested
from zoo.outcomes import Outcome
from zoo.results import Attempt

# A task costs 4–20 ms, and a small job not much more.
_LARGEST_BATCH = 16
_MOST_LOSSES = 3


@dataclass
class _Batch:
    ready: Ready
    orders: deque[Order]


def _task(ready: Ready, orders: list[Order]) -> Iterator[list[Attempt]]:
    restore_home()
    yield from run_batch(ready, orders)


def run_on_ray(work: list[tuple[Ready, list[Order]]]) -> Iterator[list[Attempt]]:
    # Ray's own retries would run a batch's finished jobs again.
    task = ray.remote(num_cpus=1, max_retries=0)(_task)
    waiting = deque(_Batch(ready, deque(orders)) for ready, orders in work if orders)
    running: dict[Any, _Batch] = {}
    losses: Counter[str] = Counter()
    try:
        while waiting or running:
            slots = max(int(ray.cluster_resources().get("CPU", 1)), 1) if waiting else 0
            while waiting and len(running) < slots:
                batch = _next_batch(waiting, slots)
                running[task.remote(batch.ready, list(batch.orders))] = batch
            streams: list[Any] = ray.wait(list(running), timeout=1, fetch_local=False)[0]
            for stream in streams:
                batch = running[stream]
                try:
                    attempts = ray.get(next(stream))
                except (ray.exceptions.RayError, StopIteration) as error:
                    reason = str(error).strip() or "it ended early"
                    message = f"Ray lost the job's worker: {reason.splitlines()[-1]}"
                    attempts = [untested(batch.orders[0].key, message, reason)]
                    del running[stream]
                    if len(batch.orders) > 1:
                        waiting.appendleft(_Batch(batch.ready, deque(list(batch.orders)[1:])))
                order = batch.orders.popleft()
                if not batch.orders:
                    running.pop(stream, None)
                losses[order.key] += attempts[-1].outcome == Outcome.UNTESTED
                if attempts[-1].outcome == Outcome.UNTESTED and losses[order.key] < _MOST_LOSSES:
                    waiting.appendleft(_Batch(batch.ready, deque([order])))
                else:
                    yield attempts
    finally:
        for stream in running:
            ray.cancel(stream)


def _next_batch(waiting: deque[_Batch], slots: int) -> _Batch:
    """Batches shrink towards the end, so that the workers finish together."""
    left = sum(len(batch.orders) for batch in waiting)
    source = waiting[0]
    size = min(max(left // (4 * slots), 1), _LARGEST_BATCH, len(source.orders))
    batch = _Batch(source.ready, deque(source.orders.popleft() for _ in range(size)))
    if not source.orders:
        waiting.popleft()
    return batch
