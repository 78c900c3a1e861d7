"""One stream of tasks for all work. It batches them, retries them, and ends each exactly once.

Ray places them. It is given a few more than can run, which keeps its workers busy and tells an
autoscaler to add more. The rest wait here, where they cost little memory.
"""

import heapq
import logging
import tempfile
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import count
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from zoowatch.runners.cluster.batches import Call, Ended, Foreign, Lacks, Started
from zoowatch.runners.cluster.demands import Demand, Node
from zoowatch.runners.cluster.waiting import Wait, Waiting
from zoowatch.runners.host.file_sets import CHUNK_BYTES
from zoowatch.zoo.support.errors import Transient, Untestable

if TYPE_CHECKING:
    from zoowatch.runners.cluster.ray_tasks import RayTasks

_log = logging.getLogger("zoowatch.cluster")
MOST_TRIES = 3
# A Ray task costs 4–20 ms, and a small job not much more.
_LARGEST_BATCH = 64
_FEWEST_ASKED_FOR = 8  # of a cluster that may grow, however small it is


class Done(NamedTuple):
    items: list[Any]  # of one try
    error: Untestable | None
    node: str | None


@dataclass(eq=False, slots=True)
class Task:
    call: Callable[[], Call]  # made only when it is sent
    then: Callable[[Done], None]  # It may submit more.
    demand: Demand = field(default_factory=Demand)
    rank: int = 0  # Lower ones start first, and equal ones in the order of their coming.
    is_batched: bool = False
    on_item: Callable[[], None] | None = None  # for showing progress
    while_running: Callable[[str], None] | None = None  # the same; it gets the node's id
    tries: int = 0
    failed: Done | None = None  # the try that has told the most, and of equal ones the first


class _Chunks(list[Any]):
    """A packed file set. Unlike a list, it can be referred to weakly."""


@dataclass(eq=False)
class _Batch:
    tasks: deque[tuple[Task, Call]]
    wait: Wait
    delivered: dict[str, _Chunks] = field(default_factory=dict)
    node: str | None = None  # None until it starts
    # What its first task has sent so far.
    items: list[Any] = field(default_factory=list)
    chunks: IO[bytes] | None = None


class TaskStream:
    """It connects when there first is work, and again after `close`."""

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager["RayTasks"]],
        wait: float | None,
        labels: Mapping[str, str],
        say: Callable[[str], None],
    ) -> None:
        """`wait` is the seconds that a task may wait for a node; None, for a Ray of our own."""
        self.is_remote = wait is not None
        self.started_at: dict[int, float] = {}  # by rank, since the stream was last empty
        self._connect, self._connection = connect, ExitStack()
        self._say_once = cache(say)
        self._waiting = Waiting(self._nodes, wait, labels, self._say_once)
        self._queues: dict[Demand, list[tuple[int, int, Task]]] = defaultdict(list)
        self._order = count()
        self._batches: dict[Any, _Batch] = {}
        self._packed: weakref.WeakValueDictionary[str, _Chunks] = weakref.WeakValueDictionary()

    def connect(self) -> None:
        self._nodes()

    def close(self) -> None:
        """After an error, a paused `steps` may outlive it. That must find nothing left to do."""
        try:
            self._drop_all()
        finally:
            vars(self).pop("_ray", None)
            self._connection.close()

    def nodes(self, demand: Demand | None = None) -> list[Node]:
        """Those that could take such a task now. An autoscaler may add more."""
        return self._waiting.fitting(demand or Demand())

    def slots(self) -> int:
        """How many small tasks can run at once."""
        return max(sum(node.cpus for node in self.nodes()), 1)

    def submit(self, task: Task) -> None:
        heapq.heappush(self._queues[task.demand], (task.rank, next(self._order), task))

    def steps(self) -> Iterator[None]:
        """Runs all tasks, and pauses whenever some may have ended. Leaving it drops the rest."""
        self.started_at = {}
        try:
            while self._queues or self._batches:
                self._start_more()
                for handle, news in self._ray.poll([*self._batches]) if self._batches else ():
                    self._take(handle, news)
                self._review_waits()
                self._show_running()
                yield
        finally:
            self._drop_all()

    def finish(self) -> None:
        for _ in self.steps():
            pass

    def drop_unstarted(self) -> None:
        """They never end."""
        self._queues.clear()
        for handle in [handle for handle, batch in self._batches.items() if not batch.node]:
            self._withdraw(handle)

    def _drop_all(self) -> None:
        handles, self._batches = [*self._batches], {}
        self._queues.clear()
        for handle in handles:
            self._ray.cancel(handle)

    @cached_property
    def _ray(self) -> "RayTasks":
        return self._connection.enter_context(self._connect())

    def _nodes(self) -> list[Node]:
        return self._ray.nodes()

    def _start_more(self) -> None:
        for demand in sorted(self._queues, key=lambda each: self._queues[each][0]):
            if refusal := self._waiting.refusal_at_once(demand):
                self._refuse(demand, refusal)
                continue
            queue, slots = self._queues[demand], sum(n.cpus for n in self.nodes(demand)) or 1
            room = 2 * slots + (_FEWEST_ASKED_FOR if self.is_remote else 0)
            demands = [batch.wait.demand for batch in self._batches.values()]
            if demand.exclusive:
                room = int(all(each.exclusive != demand.exclusive for each in demands))
            for _ in range(room - demands.count(demand)):
                if queue:
                    # Batches shrink towards the end, so that the workers finish together.
                    size = min(len(queue) // (4 * max(slots, room // 2)), _LARGEST_BATCH)
                    tasks = deque((each, each.call()) for each in _next_batch(queue, size))
                    self._start(_Batch(tasks, self._waiting.begin(demand)))
            if not queue:
                del self._queues[demand]

    def _start(self, batch: _Batch) -> None:
        calls, batch.node = [call for _, call in batch.tasks], None
        if self._packed:  # Another node has just lacked these.
            names = (each.name for call in calls for each in call.needs)
            batch.delivered |= {name: c for name in names if (c := self._packed.get(name))}
        _log.debug("Asking for %s, for %d calls", batch.wait.asked.described(), len(calls))
        self._batches[self._ray.start(calls, batch.delivered, batch.wait.asked)] = batch

    def _withdraw(self, handle: Any) -> _Batch:
        self._ray.cancel(handle)
        return self._batches.pop(handle)

    def _take(self, handle: Any, news: list[Any] | Untestable) -> None:
        batch = self._batches[handle]
        if isinstance(news, Untestable):  # Any of those that we have not heard of may be the cause.
            del self._batches[handle]
            if isinstance(news, Transient):
                self._say_once("Ray lost a worker, or could not start one. Its tasks run again.")
            for task, _ in batch.tasks:
                self._end(task, Done([], news, batch.node))
            return
        for item in news:
            if isinstance(item, Started):
                batch.node = item.node
                self.started_at.setdefault(batch.tasks[0][0].rank, time.monotonic())
            elif isinstance(item, Foreign):
                assert batch.node
                self._waiting.foreign.add(batch.node)
                for task, _ in self._batches.pop(handle).tasks:
                    self.submit(task)
            elif isinstance(item, Lacks):
                self._deliver(self._batches.pop(handle), item.names)
            elif isinstance(item, Ended):
                if len(batch.tasks) == 1:
                    del self._batches[handle]
                self._end_first(batch, item.error)
            elif isinstance(item, bytes):
                batch.chunks = batch.chunks or tempfile.TemporaryFile()  # noqa: SIM115
                batch.chunks.write(item)
            else:
                batch.items.append(item)
                if show := batch.tasks[0][0].on_item:
                    show()

    def _end_first(self, batch: _Batch, error: Untestable | None) -> None:
        (task, call), items, chunks = batch.tasks.popleft(), batch.items, batch.chunks
        batch.items, batch.chunks = [], None
        if chunks:
            with chunks:
                chunks.seek(0)
                if call.makes and not error:
                    call.makes.unpack(iter(partial(chunks.read, CHUNK_BYTES), b""))
        self._end(task, Done(items, error, batch.node))

    def _end(self, task: Task, done: Done) -> None:
        task.tries += 1
        if isinstance(done.error, Transient):
            # A later try may only meet the aftermath, such as a board that is gone.
            task.failed = max(task.failed or done, done, key=lambda each: len(each.items))
            if task.tries < MOST_TRIES:
                return self._try_again(task, done)
            done = task.failed
        return task.then(done)

    def _try_again(self, task: Task, done: Done) -> None:
        _log.debug("Trying a task again: %s", done.error)
        avoids = task.demand.avoids | ({done.node} if done.node and self.is_remote else set())
        self.submit(replace(task, demand=replace(task.demand, avoids=avoids), is_batched=False))

    def _deliver(self, batch: _Batch, names: list[str]) -> None:
        """Ray may give the batch to another node this time, which may lack others."""
        needed = {each.name: each for _, call in batch.tasks for each in call.needs}
        try:
            for name in names:
                chunks = self._packed.get(name) or _Chunks(map(self._ray.put, needed[name].pack()))
                if name in batch.delivered:
                    raise Untestable(f"{name} is damaged there.")
                batch.delivered[name] = self._packed[name] = chunks
        except (OSError, Untestable) as error:
            # Tried again one by one, so that only those fail whose files are at fault.
            failure = Transient(f"Could not send its files to the node: {error}")
            for task, _ in batch.tasks:
                self._end(task, Done([], failure, batch.node))
        else:
            batch.wait = self._waiting.begin(batch.wait.demand)
            self._start(batch)

    def _show_running(self) -> None:
        for batch in self._batches.values():
            if batch.node and (show := batch.tasks[0][0].while_running):
                show(batch.node)

    def _review_waits(self) -> None:
        busy = {batch.node for batch in self._batches.values() if batch.node}
        unstarted = {batch.wait: h for h, batch in self._batches.items() if not batch.node}
        for wait, refusal in self._waiting.review(unstarted, busy):
            if refusal:
                self._refuse(wait.demand, refusal)
            elif unstarted[wait] in self._batches:
                self._start(self._withdraw(unstarted[wait]))

    def _refuse(self, demand: Demand, refusal: Untestable) -> None:
        """All that ask for the same, so that they do not wait in turn."""
        tasks = [task for *_, task in sorted(self._queues.pop(demand, []))]
        for handle, batch in list(self._batches.items()):
            if not batch.node and batch.wait.demand == demand:
                tasks += [task for task, _ in self._withdraw(handle).tasks]
        for task in tasks:
            task.then(Done([], refusal, None))


def _next_batch(queue: list[tuple[int, int, Task]], size: int) -> Iterator[Task]:
    yield (first := heapq.heappop(queue)[-1])
    for _ in range(size - 1 if first.is_batched else 0):
        if queue[0][-1].is_batched:
            yield heapq.heappop(queue)[-1]
