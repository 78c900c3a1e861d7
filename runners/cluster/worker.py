"""What Ray tasks do. This and all that it imports need only the standard library and Ray's own."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from runners.builds.examine import BuildInfo, examine, launch_of
from runners.builds.packages.extras import extras_for
from runners.builds.pruning import prune, prune_if_due
from runners.builds.resolved import ResolvedBuild
from runners.builds.sources import CommitSource, InstalledSource, Interpreter
from runners.host import file_sets
from runners.host.attempts import attempt_from
from runners.host.file_sets import FileSet
from runners.host.supervisor import Probe
from zoo.cache import cache_folder
from zoo.errors import Untestable, UserError
from zoo.locks import turn
from zoo.outcomes import DEATHS, RANK, Outcome
from zoo.results import Attempt

# Each holds a loaded compiler: some hundred MB.
_MOST_PROBES = 2
_SHOWN = {outcome for outcome, rank in RANK.items() if rank}  # IR is kept for failures only.
LONGER = 2  # times its limit, for the second attempt at a timeout
# They outlive a task, and so spare the worker's next batch the compiler's import. Each is kept
# with what holds its environment in the cache.
_probes: dict[object, tuple[Probe, object]] = {}


@dataclass(frozen=True)
class JobRequest:
    """A job, as a worker needs it."""

    key: str
    request: dict[str, Any]
    timeout: float
    memory: int
    file_sets: list[FileSet]
    requires: tuple[str, ...] = ()  # beside the build's own packages
    conversion: str | None = None
    once: bool = False  # for a variant of a job, which is not stored
    demand: dict[str, float] = field(default_factory=lambda: {"CPU": 1})


def build_native(source: CommitSource, cache_limit: int) -> Iterator[bytes]:
    """On a remote node, yields the outputs for the driver to keep."""
    assert source.outputs
    prune(cache_limit)
    with machine(alone=False):
        source.build()
    if source.outputs.is_copied:
        yield from source.outputs.pack()


def examine_commit(source: CommitSource, identity: str) -> Iterator[BuildInfo]:
    yield examine(source.compiler, source.realize(), identity)


def prune_cache(limit: int) -> Iterator[int]:
    yield len(prune_if_due(limit))


def machine(alone: bool) -> contextlib.AbstractContextManager[None]:
    """Timing has it alone, also against other zoowatch commands with the same cache."""
    return turn(cache_folder() / "machine", write=alone)


def run_batch(resolved: ResolvedBuild, orders: list[JobRequest]) -> Iterator[list[Attempt]]:
    for order in orders:
        with machine(alone=False):
            attempts = _confirmed(resolved, order)
        yield attempts


def _confirmed(resolved: ResolvedBuild, order: JobRequest) -> list[Attempt]:
    """A death counts once it has happened twice. A job that is only slow gets longer."""
    first = _attempt(resolved, order)
    if order.once:
        return [first]
    if first.outcome in DEATHS:  # A dead process prints nothing, so the second does it in time.
        dying = [run.seq for run in first.passes if run.wall_ms is None][-1:]
        order = replace(order, request=order.request | {"ir": dying, "briefly": True})
    if first.outcome == Outcome.TIMEOUT:
        order = replace(order, timeout=LONGER * order.timeout)
        second = _attempt(resolved, order)
        if second.outcome in (Outcome.TIMEOUT, Outcome.UNTESTED):
            return [first, second]
        first = second
    return [first, _attempt(resolved, order)] if first.outcome in DEATHS else [first]


def untested(key: str, message: str, log: str | None = None) -> Attempt:
    return Attempt(key, Outcome.UNTESTED, message=message, log=log or None)


def _attempt(resolved: ResolvedBuild, order: JobRequest) -> Attempt:
    assert resolved.info
    try:
        transcript = probe_for(resolved, order.requires).ask(
            order.request, order.timeout, order.memory
        )
    except Untestable as error:
        return untested(order.key, error.message, error.log)
    except UserError as error:
        return untested(order.key, str(error))
    attempt = attempt_from(
        order.key, transcript, order.timeout, order.memory, resolved.info.usual_faults
    )
    attempt.touched = None if order.once else attempt.touched
    attempt.ir = attempt.ir if order.once or attempt.outcome in _SHOWN else []
    attempt.checkers, attempt.conversion = resolved.info.checkers, order.conversion
    return attempt


def probe_for(resolved: ResolvedBuild, requires: tuple[str, ...]) -> Probe:
    assert resolved.source and resolved.info
    key = (
        resolved.build.id,
        resolved.compiler.adapter.id,
        requires,
        os.environ.get("CUDA_VISIBLE_DEVICES"),
    )
    kept = _probes.pop(key, None)
    if kept is None or not kept[0].alive:
        while len(_probes) >= _MOST_PROBES:
            _probes.pop(next(iter(_probes)))[0].close()
        interpreter = resolved.source.realize()
        if file_sets.on_remote_node and type(resolved.source) is InstalledSource:
            _check_same_installation(resolved, interpreter)
        launch = launch_of(resolved.compiler, interpreter, resolved.info.healthy)
        extras, lease = extras_for(requires, interpreter.python)
        kept = Probe(replace(launch, options=launch.options | extras)), (interpreter, lease)
    _probes[key] = kept
    return kept[0]


def _check_same_installation(resolved: ResolvedBuild, interpreter: Interpreter) -> None:
    with contextlib.suppress(Untestable):
        if examine(resolved.compiler, interpreter).id == resolved.build.id:
            return
    raise Untestable(
        f"This node does not have the driver's {resolved.build.label}. On a cluster, name a release "
        "or a commit: those travel."
    )
