"""What Ray tasks do. This and all that it imports need only the standard library and Ray's own."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from runners.builds.examine import BuildInfo, examine, launch_of
from runners.builds.native.inputs import BuildInputs
from runners.builds.packages.extras import with_extras
from runners.builds.pruning import prune, prune_if_due
from runners.builds.resolved import UsableBuild
from runners.builds.sources import BuildSource, CommitSource, Interpreter
from runners.host import file_sets
from runners.host.attempts import attempt_from
from runners.host.file_sets import FileSet
from runners.host.supervisor import DEVICE_VARIABLES, Probe
from runners.probe.protocol import RunJob, Variation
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
    for_probe: RunJob
    timeout: float
    memory: int
    file_sets: list[FileSet]
    requires: tuple[str, ...] = ()  # beside the build's own packages
    conversion: str | None = None
    pattern: str | None = None  # A script fails if it prints this.
    once: bool = False  # for a variant of a job, which is not stored
    demand: dict[str, float] = field(default_factory=lambda: {"CPU": 1})


def build_native(
    source: CommitSource, cache_limit: int, has_failed: bool
) -> Iterator[BuildInputs | bytes]:
    """On a remote node, yields what it read and then the outputs, for the driver to keep."""
    assert source.outputs
    prune(cache_limit)
    try:
        with machine(alone=False):
            source.build(has_failed)
    finally:
        if source.outputs.is_copied and (inputs := BuildInputs.load(source.inputs_note)):
            yield inputs
    if source.outputs.is_copied:
        yield from source.outputs.pack()


def examine_commit(source: CommitSource, identity: str) -> Iterator[BuildInfo]:
    yield examine(source.compiler, source.realize(), identity)


def prune_cache(limit: int) -> Iterator[int]:
    yield len(prune_if_due(limit))


def machine(alone: bool) -> contextlib.AbstractContextManager[None]:
    """Timing has it alone, also against other zoowatch commands with the same cache."""
    return turn(cache_folder() / "machine", write=alone)


def run_batch(usable: UsableBuild, requests: list[JobRequest]) -> Iterator[list[Attempt]]:
    for request in requests:
        with machine(alone=False):
            attempts = _confirmed(usable, request)
        yield attempts


def _confirmed(usable: UsableBuild, request: JobRequest) -> list[Attempt]:
    """A death counts once it has happened twice. A job that is only slow gets longer."""
    first = _attempt(usable, request)
    if request.once:
        return [first]
    if first.outcome in DEATHS:  # A dead process prints nothing, so the second does it in time.
        dying = [run.seq for run in first.passes if run.wall_ms is None][-1:]
        varied = replace(request.for_probe, variation=Variation(ir=dying, briefly=True))
        request = replace(request, for_probe=varied)
    if first.outcome == Outcome.TIMEOUT:
        request = replace(request, timeout=LONGER * request.timeout)
        second = _attempt(usable, request)
        if second.outcome in (Outcome.TIMEOUT, Outcome.UNTESTED):
            return [first, second]
        first = second
    return [first, _attempt(usable, request)] if first.outcome in DEATHS else [first]


def untested(key: str, message: str, log: str | None = None) -> Attempt:
    return Attempt(key, Outcome.UNTESTED, message=message, log=log or None)


def _attempt(usable: UsableBuild, request: JobRequest) -> Attempt:
    try:
        transcript = probe_for(usable, request.requires).ask(
            request.for_probe, request.timeout, request.memory, request.pattern
        )
    except Untestable as error:
        return untested(request.key, error.message, error.log)
    except UserError as error:
        return untested(request.key, str(error))
    attempt = attempt_from(
        request.key, transcript, request.timeout, request.memory, usable.pass_rules
    )
    if request.for_probe.format == "script" and request.for_probe.test is None:
        attempt.printed = transcript.log
    if request.once:
        attempt.touched = attempt.functions = None
    attempt.ir = attempt.ir if request.once or attempt.outcome in _SHOWN else []
    attempt.checkers, attempt.conversion = usable.info.checkers, request.conversion
    return attempt


def probe_for(usable: UsableBuild, requires: tuple[str, ...]) -> Probe:
    key = (
        usable.build.id,
        usable.compiler.adapter.id,
        requires,
        *map(os.environ.get, DEVICE_VARIABLES),
    )
    kept = _probes.pop(key, None)
    if kept is None or not kept[0].alive:
        while len(_probes) >= _MOST_PROBES:
            _probes.pop(next(iter(_probes)))[0].close()
        kept = start_probe(usable, requires)
    _probes[key] = kept
    return kept[0]


def start_probe(
    usable: UsableBuild, requires: tuple[str, ...], env: dict[str, str] | None = None
) -> tuple[Probe, object]:
    """With what holds its environment in the cache."""
    interpreter = usable.source.realize()
    if file_sets.on_remote_node and type(usable.source) is BuildSource:
        _check_same_installation(usable, interpreter)
    launch = launch_of(usable.compiler, interpreter, usable.info.healthy)
    launch, lease = with_extras(replace(launch, env=launch.env | (env or {})), requires)
    return Probe(launch), (interpreter, lease)


def _check_same_installation(usable: UsableBuild, interpreter: Interpreter) -> None:
    with contextlib.suppress(Untestable):
        if examine(usable.compiler, interpreter).id == usable.build.id:
            return
    raise Untestable(
        f"This node does not have the driver's {usable.build.label}. On a cluster, name a release "
        "or a commit: those travel."
    )
