"""What one Ray task does on a node: a batch of calls, whose items go back in groups.

Code that runs on a node may import only the standard library, Ray's own dependencies, and the
packages that `connection.remote_ray` sends along.
"""

import queue
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from zoowatch.runners.builds.examine import platform_name
from zoowatch.runners.builds.pruning import GRACE_SECONDS, prune_if_due
from zoowatch.runners.cluster.embedded import restore_home
from zoowatch.runners.host import file_sets
from zoowatch.runners.host.environment import hide_variables
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.zoo.support.errors import Transient, Untestable, UserError

# A message costs the driver more than the result of a small job in it. A kill loses at most
# this much of finished work.
_GROUP_SECONDS = 0.1
# It lasts as long as the worker, since probes die with the thread that started them.
_working = ThreadPoolExecutor(1)
_pruned_at = -float("inf")


class Call(NamedTuple):
    """A function to run on a node. What it yields are its items."""

    function: Callable[..., Iterable[Any]]
    arguments: tuple[Any, ...]
    needs: Sequence[FileSet] = ()
    makes: FileSet | None = None  # The driver has it once the call has ended well.
    # For calls that can share work. It gets those that follow each other in a batch, and yields
    # one call in place of each. It must not raise.
    combine: Callable[[list["Call"]], Iterable["Call"]] | None = None


class RemoteSettings(NamedTuple):
    """What a node is told if it need not share the driver's disk."""

    platform: str
    cache_limit: int
    secret_variables: Sequence[str] = ()  # A node may have been started with them.


@dataclass(frozen=True)
class Started:
    """A batch's first item."""

    node: str


@dataclass(frozen=True)
class Ended:
    """Each call's last item."""

    error: Untestable | None = None


@dataclass(frozen=True)
class Lacks:
    """Nothing was run, as the node lacks these file sets."""

    names: list[str]


@dataclass(frozen=True)
class Foreign:
    """Nothing was run, as the node has another platform than the builds were planned for."""


def run_batch(
    calls: list[Call], delivered: Mapping[str, Iterable[bytes]], remote: RemoteSettings | None
) -> Iterator[Any]:
    """Run `calls`, and yield for each its items, the chunks of what it `makes`, and its `Ended`.

    `delivered` has the chunks of the file sets that the driver sent along, by name.
    """
    restore_home()
    hide_variables(remote.secret_variables if remote else ())
    file_sets.on_remote_node = remote is not None
    if remote and remote.platform != platform_name():
        yield Foreign()
        return
    needed = needed_by(calls) if remote else {}
    try:
        _leases = [file_set.hold() for file_set in needed.values()]
        for name in needed.keys() & delivered.keys():
            needed[name].unpack(delivered[name])
        lacking = [name for name in needed if not needed[name].is_here()]
        if lacking:
            yield Lacks(lacking)
            return
        if remote:
            _prune(remote.cache_limit)
    except (UserError, OSError) as error:
        for _ in calls:
            yield Ended(Transient(f"A node could not take its files: {error}"))
        return
    for combine, neighbours in groupby(calls, attrgetter("combine")):
        for call in combine(list(neighbours)) if combine else neighbours:
            yield from _run_call(call)


def needed_by(calls: Iterable[Call]) -> dict[str, FileSet]:
    """Return the file sets that `calls` need, by name."""
    needed = {}
    for call in calls:
        for file_set in call.needs:
            needed[file_set.name] = file_set
    return needed


def _run_call(call: Call) -> Iterator[Any]:
    try:
        _lease = call.makes.hold() if call.makes else None
        yield from call.function(*call.arguments)
        if call.makes and call.makes.is_copied:
            yield from call.makes.pack()
    except Untestable as error:
        yield Ended(error)
    except UserError as error:
        yield Ended(Untestable(str(error)))
    except OSError as error:  # Such as a full disk, which another node may not have.
        yield Ended(Transient(str(error)))
    except Exception as error:
        yield Ended(our_bug(f"{type(error).__name__}: {error}", traceback.format_exc()))
    else:
        yield Ended()


def our_bug(summary: str, log: str) -> Untestable:
    return Untestable(f"This is a bug in zoowatch, and no fault of the compiler: {summary}", log)


def _prune(limit: int) -> None:
    global _pruned_at
    if time.monotonic() - _pruned_at > GRACE_SECONDS:
        _pruned_at = time.monotonic()
        prune_if_due(limit)


def in_groups(items: Iterator[Any]) -> Iterator[list[Any]]:
    """Yield `items` in lists of those that came close together.

    A thread does the work, so that no item waits for the next, however long that takes.
    """
    ready: queue.Queue[Any] = queue.Queue(4)  # Chunks of files are large.
    over = object()

    def work() -> None:
        try:
            for item in items:
                ready.put(item)
        finally:
            ready.put(over)

    future = _working.submit(work)
    group: list[Any] = []
    deadline = 0.0
    while True:
        timeout = max(deadline - time.monotonic(), 0) if group else None
        try:
            item = ready.get(timeout=timeout)
        except queue.Empty:
            item = None
        else:
            if item is over:
                break
            if not group:
                deadline = time.monotonic() + _GROUP_SECONDS
            group.append(item)
        if isinstance(item, bytes) or time.monotonic() >= deadline:
            yield group
            group = []
    if group:
        yield group
    future.result()
