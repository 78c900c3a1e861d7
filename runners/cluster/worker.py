"""What a Ray task does: run a batch of jobs on one build, and yield each result as it ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from runners.builds.catalog import Ready
from runners.builds.examine import launch_of
from runners.cluster.supervisor import Probe
from runners.cluster.verdicts import judge
from zoo.errors import Untestable, UserError
from zoo.outcomes import DEATHS, Outcome
from zoo.results import Attempt

# Each holds a loaded compiler: some hundred MB.
_MOST_PROBES = 2
# They outlive a task, and so spare the worker's next batch the compiler's import.
_probes: dict[str, Probe] = {}


@dataclass(frozen=True)
class Order:
    """A job, as a worker needs it."""

    key: str
    request: dict[str, Any]
    timeout: float
    memory: int


def run_batch(ready: Ready, orders: list[Order]) -> Iterator[list[Attempt]]:
    for order in orders:
        attempts = [_attempt(ready, order)]
        if attempts[0].outcome in DEATHS:
            attempts.append(_attempt(ready, order))
        yield attempts


def untested(key: str, message: str, log: str | None = None) -> Attempt:
    return Attempt(key, Outcome.UNTESTED, message=message, log=log or None)


def _attempt(ready: Ready, order: Order) -> Attempt:
    assert ready.findings
    try:
        transcript = _probe(ready).ask(order.request, order.timeout, order.memory)
    except Untestable as error:
        return untested(order.key, error.message, error.log)
    except UserError as error:
        return untested(order.key, str(error))
    attempt = judge(order.key, transcript, order.timeout, order.memory, ready.findings.usual_faults)
    attempt.checkers = ready.findings.checkers
    return attempt


def _probe(ready: Ready) -> Probe:
    assert ready.site and ready.findings
    probe = _probes.pop(ready.build.id, None)
    if probe is None or not probe.alive:
        while len(_probes) >= _MOST_PROBES:
            _probes.pop(next(iter(_probes))).close()
        probe = Probe(launch_of(ready.compiler, ready.site.realize(), ready.findings.healthy))
    _probes[ready.build.id] = probe
    return probe
