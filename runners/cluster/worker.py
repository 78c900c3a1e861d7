"""What Ray tasks do. This and all that it imports need only the standard library and Ray's own."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from runners.builds.examine import Findings, examine, launch_of
from runners.builds.extras import extras_for
from runners.builds.pruning import prune, prune_if_due
from runners.builds.ready import Ready
from runners.builds.sites import CommitSite, InstalledSite, Interpreter
from runners.cluster import parcels
from runners.cluster.parcels import Parcel
from runners.cluster.supervisor import Probe
from runners.cluster.verdicts import judge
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
class Order:
    """A job, as a worker needs it."""

    key: str
    request: dict[str, Any]
    timeout: float
    memory: int
    parcels: list[Parcel]
    requires: tuple[str, ...] = ()  # beside the build's own packages
    conversion: str | None = None
    once: bool = False  # for a variant of a job, which is not stored
    demand: dict[str, float] = field(default_factory=lambda: {"CPU": 1})


def build_native(site: CommitSite, cache_limit: int) -> Iterator[bytes]:
    """On a remote node, yields the outputs for the driver to keep."""
    assert site.outputs
    prune(cache_limit)
    with machine(alone=False):
        site.build()
    if site.outputs.travelled:
        yield from site.outputs.pack()


def examine_commit(site: CommitSite, identity: str) -> Iterator[Findings]:
    yield examine(site.compiler, site.realize(), identity)


def prune_cache(limit: int) -> Iterator[int]:
    yield len(prune_if_due(limit))


def machine(alone: bool) -> contextlib.AbstractContextManager[None]:
    """Timing has it alone, also against other zoowatch commands with the same cache."""
    return turn(cache_folder() / "machine", write=alone)


def run_batch(ready: Ready, orders: list[Order]) -> Iterator[list[Attempt]]:
    for order in orders:
        with machine(alone=False):
            attempts = _confirmed(ready, order)
        yield attempts


def _confirmed(ready: Ready, order: Order) -> list[Attempt]:
    """A death counts once it has happened twice. A job that is only slow gets longer."""
    first = _attempt(ready, order)
    if order.once:
        return [first]
    if first.outcome in DEATHS:  # A dead process prints nothing, so the second does it in time.
        dying = [run.seq for run in first.passes if run.wall_ms is None][-1:]
        order = replace(order, request=order.request | {"ir": dying, "briefly": True})
    if first.outcome == Outcome.TIMEOUT:
        order = replace(order, timeout=LONGER * order.timeout)
        second = _attempt(ready, order)
        if second.outcome in (Outcome.TIMEOUT, Outcome.UNTESTED):
            return [first, second]
        first = second
    return [first, _attempt(ready, order)] if first.outcome in DEATHS else [first]


def untested(key: str, message: str, log: str | None = None) -> Attempt:
    return Attempt(key, Outcome.UNTESTED, message=message, log=log or None)


def _attempt(ready: Ready, order: Order) -> Attempt:
    assert ready.findings
    try:
        transcript = probe_for(ready, order.requires).ask(
            order.request, order.timeout, order.memory
        )
    except Untestable as error:
        return untested(order.key, error.message, error.log)
    except UserError as error:
        return untested(order.key, str(error))
    attempt = judge(order.key, transcript, order.timeout, order.memory, ready.findings.usual_faults)
    attempt.touched = None if order.once else attempt.touched
    attempt.ir = attempt.ir if order.once or attempt.outcome in _SHOWN else []
    attempt.checkers, attempt.conversion = ready.findings.checkers, order.conversion
    return attempt


def probe_for(ready: Ready, requires: tuple[str, ...]) -> Probe:
    assert ready.site and ready.findings
    key = ready.build.id, ready.compiler.runner.id, requires, os.environ.get("CUDA_VISIBLE_DEVICES")
    kept = _probes.pop(key, None)
    if kept is None or not kept[0].alive:
        while len(_probes) >= _MOST_PROBES:
            _probes.pop(next(iter(_probes)))[0].close()
        interpreter = ready.site.realize()
        if parcels.on_remote_node and type(ready.site) is InstalledSite:
            _check_same_installation(ready, interpreter)
        launch = launch_of(ready.compiler, interpreter, ready.findings.healthy)
        extras, lease = extras_for(requires, interpreter.python)
        kept = Probe(replace(launch, options=launch.options | extras)), (interpreter, lease)
    _probes[key] = kept
    return kept[0]


def _check_same_installation(ready: Ready, interpreter: Interpreter) -> None:
    with contextlib.suppress(Untestable):
        if examine(ready.compiler, interpreter).id == ready.build.id:
            return
    raise Untestable(
        f"This node does not have the driver's {ready.build.label}. On a cluster, name a release "
        "or a commit: those travel."
    )
