"""Spreads jobs over the cluster in batches, and hands back each job's attempts exactly once."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from runners.builds.resolved import UsableBuild
from runners.cluster.calls import MOST_LOSSES, Call, Cluster, Demand, Ended
from runners.cluster.worker import JobRequest, run_batch, untested
from zoo.outcomes import Outcome
from zoo.results import Attempt

# A task costs 4–20 ms, and a small job not much more.
_LARGEST_BATCH = 16


@dataclass(eq=False)
class _Batch:
    """Its requests have one demand."""

    usable: UsableBuild
    requests: deque[JobRequest]

    @property
    def demand(self) -> Demand:
        return self.requests[0].demand

    def call(self) -> Call:
        assert self.usable.source
        needed = [
            *self.usable.source.file_sets,
            *(p for request in self.requests for p in request.file_sets),
        ]
        arguments = self.usable, list(self.requests)
        return Call(run_batch, arguments, list(dict.fromkeys(needed)), self.demand)


def run_jobs(
    cluster: Cluster,
    work: list[tuple[UsableBuild, list[JobRequest]]],
    budget: float | None = None,
) -> Iterator[list[Attempt]]:
    """No job is started after `budget` seconds. Those get no attempt."""
    waiting = deque(
        _Batch(usable, deque(alike))
        for usable, requests in work
        for _, alike in groupby(requests, lambda request: request.demand)
    )
    running: dict[Call, _Batch] = {}
    losses: Counter[str] = Counter()
    patience = time.monotonic() + cluster.wait
    began = None
    while waiting or running:
        if budget and began and time.monotonic() > began + budget:
            waiting.clear()
        _start_what_fits(cluster, waiting, running, 1 if budget else _LARGEST_BATCH)
        began = began or time.monotonic()
        if time.monotonic() >= patience:  # Until then, a node that fits may still join.
            for batch in [each for each in waiting if not cluster.could_take(each.demand)]:
                waiting.remove(batch)
                yield from ([untested(o.key, cluster.refusal(o.demand))] for o in batch.requests)
        for call, item in cluster.poll():
            batch = running.pop(call) if isinstance(item, Ended) else running[call]
            if not batch.requests:
                continue
            request = batch.requests.popleft()
            attempts = item
            if isinstance(item, Ended):  # Before its time: only the job under way is a suspect.
                assert item.error
                attempts = [untested(request.key, item.error.message, item.error.log)]
                patience = time.monotonic() + cluster.wait
                if batch.requests:
                    waiting.appendleft(batch)
            losses[request.key] += attempts[-1].outcome == Outcome.UNTESTED
            if attempts[-1].outcome == Outcome.UNTESTED and losses[request.key] < MOST_LOSSES:
                waiting.appendleft(_Batch(batch.usable, deque([request])))
            else:
                yield attempts


def _start_what_fits(
    cluster: Cluster, waiting: deque[_Batch], running: dict[Call, _Batch], largest: int
) -> None:
    """Batches shrink towards the end, so that the workers finish together."""
    for source in list(waiting):
        while source.requests and (node := cluster.free_node(source.demand)):
            left, slots = sum(len(each.requests) for each in waiting), sum(cluster.nodes().values())
            size = min(max(left // (4 * slots), 1), largest, len(source.requests))
            batch = _Batch(source.usable, deque(source.requests.popleft() for _ in range(size)))
            call = batch.call()
            running[call] = batch
            cluster.start(call, node)
        if not source.requests:
            waiting.remove(source)
        elif not cluster.free_node():
            return
