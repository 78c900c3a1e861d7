"""What a node does to run a job."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from zoowatch.runners.builds.checkout_files import FileInCheckout
from zoowatch.runners.builds.examine import examine, launch_of
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.builds.sources import BuildSource, Interpreter
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.demands import Demand
from zoowatch.runners.cluster.probes import COMPILERS, SERVICES, HeldProbe, machine
from zoowatch.runners.host import file_sets
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.runners.host.machine import this_machine
from zoowatch.runners.host.supervisor import DEVICE_VARIABLES, Probe
from zoowatch.zoo.records.outcomes import DEATHS, RANK, Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.store.packing import Recordable, pack
from zoowatch.zoo.support.errors import Transient, Untestable, UserError
from zoowatch.zoo.support.python_files import script_files
from zoowatch_probe.facts import Cause
from zoowatch_probe.protocol import RunJob, Variation

_SHOWN = {outcome for outcome, rank in RANK.items() if rank}  # IR is kept for failures only.
LONGER = 2  # times its limit, for the second attempt at a timeout
_SERVICE_SECONDS = 120  # after which an idle reference gives its memory to the jobs
_UNSTEADY_ID = (
    "This build listed the test, and then did not have it. If its id changes with each import, as "
    "with a temporary path or a uuid for a parameter, give the parameters `ids=`. If the machine "
    "has changed, use --rerun."
)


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
    is_listed: bool = False  # whether it is a test that this very build has listed
    demand: Demand = field(default_factory=Demand)

    @property
    def is_a_test(self) -> bool:
        return self.for_probe.test is not None


def job_call(usable: UsableBuild, request: JobRequest) -> Call:
    return Call(run_job, (usable, request), [*usable.source.file_sets, *request.file_sets])


def run_job(usable: UsableBuild, request: JobRequest) -> Iterator[list[Recordable]]:
    SERVICES.close_if_idle(_SERVICE_SECONDS)
    with machine(alone=False), usable.source.in_use():
        attempts = _confirmed(usable, request)
    if request.once:
        yield list(attempts)
    else:
        yield [pack(attempt, this_machine()) for attempt in attempts]
    if attempts[-1].outcome == Outcome.UNTESTED:
        raise Transient(attempts[-1].message or "")


def _confirmed(usable: UsableBuild, request: JobRequest) -> list[Attempt]:
    """Run the job, and return the attempts that count.

    A death counts once it has happened twice, and a job that is only slow gets longer.
    """
    first = _attempt(usable, request)
    if request.once:
        return [first]
    if first.outcome in DEATHS:
        # A dead process prints no IR, so the next attempt prints it before the pass that died.
        unfinished = [run.seq for run in first.passes if run.wall_ms is None]
        varied = replace(request.for_probe, variation=Variation(ir=unfinished[-1:], briefly=True))
        request = replace(request, for_probe=varied)
    if first.outcome == Outcome.TIMEOUT:
        request = replace(request, timeout=LONGER * request.timeout)
        second = _attempt(usable, request)
        if second.outcome in (Outcome.TIMEOUT, Outcome.UNTESTED):
            return [first, second]
        first = second
    if first.outcome in DEATHS:
        return [first, _attempt(usable, request)]
    return [first]


def untested(key: str, message: str, log: str | None = None) -> Attempt:
    return Attempt(key, Outcome.UNTESTED, message=message, log=log or None)


def _attempt(usable: UsableBuild, request: JobRequest) -> Attempt:
    try:
        probe = probe_for(usable, request)
        for_probe = with_files_beside(request.for_probe)
        transcript = probe.ask(for_probe, request.timeout, request.memory, request.pattern)
    except Untestable as error:
        return untested(request.key, error.message, error.log)
    except UserError as error:
        return untested(request.key, str(error))
    attempt = attempt_from(
        request.key, transcript, request.timeout, request.memory, usable.pass_rules
    )
    if request.is_listed and attempt.cause == Cause.NO_SUCH_TEST:
        return untested(request.key, _UNSTEADY_ID)
    if request.for_probe.format == "script" and request.for_probe.test is None:
        attempt.printed = transcript.log
    if request.once:
        attempt.touched = attempt.functions = None
    elif attempt.outcome not in _SHOWN:
        attempt.ir = []
    attempt.checkers = usable.info.checkers
    attempt.conversion = request.conversion
    return attempt


def with_files_beside(job: RunJob) -> RunJob:
    """Name the files that a script in a checkout needs. They can differ from commit to commit."""
    if job.test is not None or not isinstance(job.model, FileInCheckout):
        return job
    script = Path(job.model)
    files = script_files(script) if script.is_file() else []
    return replace(job, beside=[str(file.relative_to(script.parent)) for file in files])


def probe_for(usable: UsableBuild, request: JobRequest) -> Probe:
    """Return this worker's probe that can run `request` on the build, with this task's devices."""
    devices = tuple(os.getenv(name) for name in DEVICE_VARIABLES)
    build = usable.build.id, usable.source.beneath, usable.compiler.adapter.id
    key = build, request.requires, request.is_a_test, devices
    return COMPILERS.get(key, partial(start_probe, usable, request))


def start_probe(
    usable: UsableBuild, request: JobRequest, env: dict[str, str] | None = None
) -> HeldProbe:
    interpreter = usable.source.realize()
    if file_sets.on_remote_node and type(usable.source) is BuildSource:
        _check_same_installation(usable, interpreter)
    launch = launch_of(usable.compiler, interpreter, usable.info.healthy, request.is_a_test)
    launch, lease = with_extras(replace(launch, env=launch.env | (env or {})), request.requires)
    return Probe(launch), (interpreter, lease)


def _check_same_installation(usable: UsableBuild, interpreter: Interpreter) -> None:
    with contextlib.suppress(Untestable):
        if examine(usable.compiler, interpreter).id == usable.info.id:
            return
    raise Untestable(
        f"This node does not have the driver's {usable.build.label}. Install the same there, or "
        "name a commit or a release from an index: those travel."
    )
