"""Spreads jobs over the cluster in batches, and hands back each job's attempts exactly once."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from runners.builds.ready import Ready
from runners.cluster.calls import Call, Cluster, Ended
from runners.cluster.worker import Order, run_batch, untested
from zoo.outcomes import Outcome
from zoo.results import Attempt

# A task costs 4–20 ms, and a small job not much more.
_LARGEST_BATCH = 16
MOST_LOSSES = 3


@dataclass
class _Batch:
    ready: Ready
    orders: deque[Order]

    def call(self) -> Call:
        assert self.ready.site
        needed = [*self.ready.site.parcels, *(p for order in self.orders for p in order.parcels)]
        return Call(run_batch, (self.ready, list(self.orders)), list(dict.fromkeys(needed)))


def run_jobs(cluster: Cluster, work: list[tuple[Ready, list[Order]]]) -> Iterator[list[Attempt]]:
    waiting = deque(_Batch(ready, deque(orders)) for ready, orders in work if orders)
    running: dict[Call, _Batch] = {}
    losses: Counter[str] = Counter()
    while waiting or running:
        while waiting and (node := cluster.free_node()):
            batch = _next_batch(waiting, sum(cluster.nodes().values()))
            call = batch.call()
            running[call] = batch
            cluster.start(call, node)
        for call, item in cluster.poll():
            batch = running.pop(call) if isinstance(item, Ended) else running[call]
            if not batch.orders:
                continue
            order = batch.orders.popleft()
            attempts = item
            if isinstance(item, Ended):  # Before its time: only the job under way is a suspect.
                assert item.error
                attempts = [untested(order.key, item.error.message, item.error.log)]
                if batch.orders:
                    waiting.appendleft(batch)
            losses[order.key] += attempts[-1].outcome == Outcome.UNTESTED
            if attempts[-1].outcome == Outcome.UNTESTED and losses[order.key] < MOST_LOSSES:
                waiting.appendleft(_Batch(batch.ready, deque([order])))
            else:
                yield attempts


def _next_batch(waiting: deque[_Batch], slots: int) -> _Batch:
    """Batches shrink towards the end, so that the workers finish together."""
    left = sum(len(batch.orders) for batch in waiting)
    source = waiting[0]
    size = min(max(left // (4 * slots), 1), _LARGEST_BATCH, len(source.orders))
    batch = _Batch(source.ready, deque(source.orders.popleft() for _ in range(size)))
    if not source.orders:
        waiting.popleft()
    return batch
