"""One stream of tasks for all work. It batches them, retries them, and ends each exactly once.

Ray places them. It is given a few more than can run, which keeps its workers busy and tells an
autoscaler to add more. The rest wait here, where they cost little memory.

A task that ends with a `Transient` error runs again, alone, and on another node if there is one.
A node that lacks a batch's files says so and runs nothing. The batch then starts again with them.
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

from zoowatch.runners.cluster.batches import Call, Ended, Foreign, Lacks, Started, needed_by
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
    while_running: Callable[[str], None] | None = None  # for progress too; gets the node's id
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

    @property
    def first_task(self) -> Task:
        return self.tasks[0][0]

    @property
    def calls(self) -> list[Call]:
        return [call for _, call in self.tasks]


class TaskStream:
    """Runs tasks on Ray. It connects when there first is work, and again after `close`."""

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager["RayTasks"]],
        wait: float | None,
        labels: Mapping[str, str],
        say: Callable[[str], None],
        announce: Callable[[Call], None] | None = None,
    ) -> None:
        """`wait` is the seconds that a task may wait for a node; None, for a Ray of our own.

        `announce` sees each call before it is sent.
        """
        self._announce = announce
        self.is_remote = wait is not None
        self.started_at: dict[int, float] = {}  # by rank, since the stream was last empty
        self._connect = connect
        self._connection = ExitStack()
        self._say_once = cache(say)
        self._waiting = Waiting(self._nodes, wait, labels, self._say_once)
        self._queues: dict[Demand, list[tuple[int, int, Task]]] = defaultdict(list)
        self._order = count()
        self._batches: dict[Any, _Batch] = {}
        self._packed: weakref.WeakValueDictionary[str, _Chunks] = weakref.WeakValueDictionary()

    def connect(self) -> None:
        self._nodes()

    def close(self) -> None:
        """Disconnect, and drop all tasks: after an error, a paused `steps` must find none."""
        try:
            self._drop_all()
        finally:
            vars(self).pop("_ray", None)
            self._connection.close()

    def nodes(self, demand: Demand | None = None) -> list[Node]:
        """Return the nodes that could take a task with `demand` now. An autoscaler may add more."""
        return self._waiting.fitting(demand or Demand())

    def slots(self) -> int:
        """Return how many small tasks can run at once."""
        return max(sum(node.cpus for node in self.nodes()), 1)

    def submit(self, task: Task) -> None:
        heapq.heappush(self._queues[task.demand], (task.rank, next(self._order), task))

    def steps(self) -> Iterator[None]:
        """Run all tasks, and pause whenever some may have ended. Leaving it drops the rest."""
        self.started_at = {}
        try:
            while self._queues or self._batches:
                self._start_more()
                if self._batches:
                    for handle, news in self._ray.poll(list(self._batches)):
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
        """Forget the tasks that have not started. Their `then` is never called."""
        self._queues.clear()
        for handle, batch in list(self._batches.items()):
            if not batch.node:
                self._withdraw(handle)

    def _drop_all(self) -> None:
        handles = list(self._batches)
        self._batches = {}
        self._queues.clear()
        for handle in handles:
            self._ray.cancel(handle)

    @cached_property
    def _ray(self) -> "RayTasks":
        return self._connection.enter_context(self._connect())

    def _nodes(self) -> list[Node]:
        return self._ray.nodes()

    def _start_more(self) -> None:
        """Give Ray more batches of each demand, beginning with the one whose task ranks first."""
        for demand in sorted(self._queues, key=lambda demand: self._queues[demand][0]):
            if refusal := self._waiting.refusal_at_once(demand):
                self._refuse(demand, refusal)
                continue
            self._start_batches_of(demand)
            if not self._queues[demand]:
                del self._queues[demand]

    def _start_batches_of(self, demand: Demand) -> None:
        queue = self._queues[demand]
        slots = sum(node.cpus for node in self.nodes(demand)) or 1
        submitted = [batch.wait.demand for batch in self._batches.values()]
        room = 2 * slots
        if demand.exclusive:
            is_taken = any(other.exclusive == demand.exclusive for other in submitted)
            room = 0 if is_taken else 1
        elif self.is_remote:
            room += _FEWEST_ASKED_FOR
        for _ in range(room - submitted.count(demand)):
            if not queue:
                break
            # Batches shrink towards the end, so that the workers finish together.
            size = min(len(queue) // (4 * max(slots, room // 2)), _LARGEST_BATCH)
            tasks = deque((task, task.call()) for task in _next_batch(queue, size))
            if self._announce:
                for _, call in tasks:
                    self._announce(call)
            self._start(_Batch(tasks, self._waiting.begin(demand)))

    def _start(self, batch: _Batch) -> None:
        calls = batch.calls
        batch.node = None
        if self._packed:  # Another node has just lacked these.
            for name in needed_by(calls):
                if chunks := self._packed.get(name):
                    batch.delivered[name] = chunks
        _log.debug("Asking for %s, for %d calls", batch.wait.asked.described(), len(calls))
        handle = self._ray.start(calls, batch.delivered, batch.wait.asked)
        self._batches[handle] = batch

    def _withdraw(self, handle: Any) -> _Batch:
        self._ray.cancel(handle)
        return self._batches.pop(handle)

    def _take(self, handle: Any, news: list[Any] | Untestable) -> None:
        """Act on the items that a batch has sent, or on the reason why it sends no more."""
        batch = self._batches[handle]
        if isinstance(news, Untestable):  # Any of its unfinished tasks may be the cause.
            del self._batches[handle]
            if isinstance(news, Transient):
                self._say_once("Ray lost a worker, or could not start one. Its tasks run again.")
            for task, _ in batch.tasks:
                self._end(task, Done([], news, batch.node))
            return
        for item in news:
            if isinstance(item, Started):
                batch.node = item.node
                self.started_at.setdefault(batch.first_task.rank, time.monotonic())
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
                if batch.chunks is None:
                    batch.chunks = tempfile.TemporaryFile()  # noqa: SIM115
                batch.chunks.write(item)
            else:
                batch.items.append(item)
                if batch.first_task.on_item:
                    batch.first_task.on_item()

    def _end_first(self, batch: _Batch, error: Untestable | None) -> None:
        """End the batch's first task, once the files that it made are unpacked."""
        task, call = batch.tasks.popleft()
        items = batch.items
        chunks = batch.chunks
        batch.items = []
        batch.chunks = None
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
            if task.failed is None or len(done.items) > len(task.failed.items):
                task.failed = done
            if task.tries < MOST_TRIES:
                self._try_again(task, done)
                return
            done = task.failed
        task.then(done)

    def _try_again(self, task: Task, done: Done) -> None:
        _log.debug("Trying a task again: %s", done.error)
        demand = task.demand
        if done.node and self.is_remote:
            demand = replace(demand, avoids=demand.avoids | {done.node})
        self.submit(replace(task, demand=demand, is_batched=False))

    def _deliver(self, batch: _Batch, names: list[str]) -> None:
        """Submit `batch` again, with the file sets `names` that its node lacked.

        Ray may give it to another node this time, which may lack others.
        """
        needed = needed_by(batch.calls)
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
            if batch.node and batch.first_task.while_running:
                batch.first_task.while_running(batch.node)

    def _review_waits(self) -> None:
        """Refuse the batches that have waited too long, and resubmit those that ask for less."""
        busy = set()
        unstarted = {}
        for handle, batch in self._batches.items():
            if batch.node:
                busy.add(batch.node)
            else:
                unstarted[batch.wait] = handle
        for wait, refusal in self._waiting.review(unstarted, busy):
            if refusal:
                self._refuse(wait.demand, refusal)
            elif unstarted[wait] in self._batches:
                self._start(self._withdraw(unstarted[wait]))

    def _refuse(self, demand: Demand, refusal: Untestable) -> None:
        """End all unstarted tasks with `demand` at once, so that they do not wait in turn."""
        tasks = [task for *_, task in sorted(self._queues.pop(demand, []))]
        for handle, batch in list(self._batches.items()):
            if not batch.node and batch.wait.demand == demand:
                tasks += [task for task, _ in self._withdraw(handle).tasks]
        for task in tasks:
            task.then(Done([], refusal, None))


def _next_batch(queue: list[tuple[int, int, Task]], size: int) -> Iterator[Task]:
    """Take the first task off `queue`, and up to `size` in all while they may share a batch."""
    first = heapq.heappop(queue)[-1]
    yield first
    if not first.is_batched:
        return
    for _ in range(size - 1):
        if not queue[0][-1].is_batched:
            return
        yield heapq.heappop(queue)[-1]
