"""What a node does to run a job."""

import contextlib
import os
import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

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
from zoowatch.zoo.records.outcomes import COMPILING, DEATHS, RANK, Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.store.packing import Recordable, pack
from zoowatch.zoo.support.errors import Transient, Untestable, UserError
from zoowatch.zoo.support.python_files import script_files
from zoowatch_probe.facts import Cause
from zoowatch_probe.protocol import CodeShared, CompileTogether, RunJob, Variation

_SHOWN = {outcome for outcome, rank in RANK.items() if rank}  # IR is kept for failures only.
_LONGER = 2  # times its limit, for the second attempt at a timeout
_SERVICE_SECONDS = 120  # after which an idle reference gives its memory to the jobs
_FEWEST_TOGETHER = 3  # jobs. For fewer, compiling their code at once saves little.
_SLOWER_IMPORT = 1.5  # A pass that grows by as much is a suspect.
_IMPORT_NOISE_MS = 20
_SHARED_CODE = "Its code was compiled together with other models', so it has no compile time."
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
    imports: tuple[str, ...] = ()  # that its probe does ahead, as they are slow
    gpu_tools: tuple[str, ...] = ()  # packages without which its GPU code is left uncompiled
    conversion: str | None = None
    pattern: str | None = None  # A script fails if it prints this.
    once: bool = False  # for a variant of a job, which is not stored
    is_listed: bool = False  # whether it is a test that this very build has listed
    may_batch: bool = False  # whether its code may be compiled together with other jobs'
    demand: Demand = field(default_factory=Demand)
    # The hash of each IR whose result is known, with the CPU ms that importing it took then.
    known_imports: Mapping[str, float] = field(default_factory=dict)

    @property
    def is_a_test(self) -> bool:
        return self.for_probe.test is not None


class KnownImport(NamedTuple):
    """In place of a job's attempts: its model was imported to one of its `known_imports`."""

    imported: str


def job_call(usable: UsableBuild, request: JobRequest) -> Call:
    needs = [*usable.source.file_sets, *request.file_sets]
    combine = _compiled_together if request.may_batch and not request.once else None
    return Call(run_job, (usable, request), needs, combine=combine)


def _compiled_together(calls: list[Call]) -> Iterator[Call]:
    """Yield `calls`, having first let their probe compile the code of their jobs at once.

    That is only a shortcut. Whatever goes wrong with it, each job then compiles its own code.
    """
    for _, group in groupby(calls, lambda call: _probe_key(*call.arguments)):
        same_probe = list(group)
        usable = same_probe[0].arguments[0]
        requests = [call.arguments[1] for call in same_probe]
        together = list(filter(_has_plain_pipeline, requests))
        if len(together) < _FEWEST_TOGETHER:
            yield from same_probe
            continue
        first = together[0]
        hint = CompileTogether([request.for_probe for request in together])
        with (
            contextlib.suppress(Untestable, UserError, OSError),
            machine(alone=False),
            usable.source.in_use(),
        ):
            probe_for(usable, first).ask(hint, first.timeout, first.memory)
        for call, request in zip(same_probe, requests, strict=True):
            sharing = _with_sharing(request, _has_plain_pipeline(request))
            yield call._replace(arguments=(usable, sharing))


def _has_plain_pipeline(request: JobRequest) -> bool:
    """Say whether `request` leaves the compiler's settings as they are, as one process needs."""
    pipeline = request.for_probe.pipeline
    return not (pipeline["variant"] or pipeline["steps"] or pipeline["flags"])


def _with_sharing(request: JobRequest, may_share_code: bool) -> JobRequest:
    return replace(request, for_probe=replace(request.for_probe, may_share_code=may_share_code))


def run_job(usable: UsableBuild, request: JobRequest) -> Iterator[list[Recordable] | KnownImport]:
    SERVICES.close_if_idle(_SERVICE_SECONDS)
    with machine(alone=False), usable.source.in_use():
        known = _known_import(usable, request)
        attempts = [] if known else _confirmed(usable, request)
    if known:
        yield known
        return
    if request.once:
        yield list(attempts)
    else:
        yield [pack(attempt, this_machine()) for attempt in attempts]
    last = attempts[-1]
    if last.outcome == Outcome.UNTESTED and last.cause != Cause.OTHER_LIBRARIES:
        raise Transient(last.message or "")


def _known_import(usable: UsableBuild, request: JobRequest) -> KnownImport | None:
    """Import the model, and say so if that goes as it did for a result that is known."""
    if not request.known_imports:
        return None
    for_probe = replace(request.for_probe, only_imports=True)
    attempt = _attempt(usable, replace(request, for_probe=for_probe, imports=(), gpu_tools=()))
    earlier_ms = request.known_imports.get(attempt.imported or "")
    if earlier_ms is None or attempt.outcome != Outcome.PASS or attempt.faults:
        return None
    # An inherited result has no times, so a slower frontend would go unseen.
    import_ms = attempt.stages[-1]["cpu_ms"] or 0.0
    if import_ms > _SLOWER_IMPORT * earlier_ms + _IMPORT_NOISE_MS:
        return None
    return KnownImport(str(attempt.imported))


def _confirmed(usable: UsableBuild, request: JobRequest) -> list[Attempt]:
    """Run the job, and return the attempts that count.

    A death counts once it has happened twice, and a job that is only slow gets longer.
    """
    first = _attempt(usable, request)
    if request.once:
        return [first]
    request = _with_sharing(request, False)
    if first.outcome in DEATHS:
        # A dead process prints no IR, so the next attempt prints it before the pass that died.
        unfinished = [run.seq for run in first.passes if run.wall_ms is None]
        varied = replace(request.for_probe, variation=Variation(ir=unfinished[-1:], briefly=True))
        request = replace(request, for_probe=varied)
    if first.outcome == Outcome.TIMEOUT:
        request = replace(request, timeout=_LONGER * request.timeout)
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
    if transcript.last(CodeShared):
        if attempt.outcome != Outcome.PASS:  # It is only a hint. The verdict is the job's alone.
            return _attempt(usable, _with_sharing(request, False))
        _mark_as_shared(attempt)
    if request.is_listed and attempt.cause == Cause.NO_SUCH_TEST:
        return untested(request.key, _UNSTEADY_ID)
    if _lacks_native_code(usable, attempt):
        message = (
            f"It asks the libraries of {usable.build.libraries} for what they lack. The commit "
            f"needs a build or other `libraries`, or else its call is wrong. {attempt.message}"
        )
        return replace(untested(request.key, message, attempt.log), cause=Cause.OTHER_LIBRARIES)
    if request.for_probe.format == "script" and request.for_probe.test is None:
        attempt.printed = transcript.log
    if not request.once and attempt.outcome not in _SHOWN:
        attempt.ir = []
    attempt.checkers = [*usable.info.checkers, *attempt.checkers]
    attempt.conversion = request.conversion
    return attempt


def _lacks_native_code(usable: UsableBuild, attempt: Attempt) -> bool:
    """Say whether `attempt` failed as a commit asked a release's libraries for what they lack."""
    if not usable.build.libraries or attempt.outcome == Outcome.PASS:
        return False
    patterns = usable.compiler.adapter.manifest.lacking_native
    return any(re.search(pattern, attempt.message or "") for pattern in patterns)


def _mark_as_shared(attempt: Attempt) -> None:
    """Say that `attempt` took code from a shared compile, and drop what it thus cannot tell."""
    attempt.message = f"{attempt.message or ''} {_SHARED_CODE}".strip()
    attempt.stages = [stage for stage in attempt.stages if stage["name"] not in COMPILING]
    attempt.passes = [run._replace(self_cpu_ms=None) for run in attempt.passes]
    attempt.peak_memory = None


def with_files_beside(job: RunJob) -> RunJob:
    """Name the files that a script in a checkout needs. They can differ from commit to commit."""
    if job.test is not None or not isinstance(job.model, FileInCheckout):
        return job
    script = Path(job.model)
    files = script_files(script) if script.is_file() else []
    return replace(job, beside=[str(file.relative_to(script.parent)) for file in files])


def probe_for(usable: UsableBuild, request: JobRequest, builds: int = 1) -> Probe:
    """Return this worker's probe that can run `request` on the build, with this task's devices."""
    return COMPILERS.get(_probe_key(usable, request), partial(start_probe, usable, request), builds)


def build_key(usable: UsableBuild) -> Hashable:
    """Return what tells the probes of `usable` from those of any other build."""
    return usable.build.id, usable.source.beneath, usable.compiler.adapter.id


def _probe_key(usable: UsableBuild, request: JobRequest) -> Hashable:
    devices = tuple(os.getenv(name) for name in DEVICE_VARIABLES)
    build = build_key(usable)
    return build, request.requires, request.imports, request.gpu_tools, request.is_a_test, devices


def start_probe(
    usable: UsableBuild, request: JobRequest, env: dict[str, str] | None = None
) -> HeldProbe:
    interpreter = usable.source.realize()
    if file_sets.on_remote_node and type(usable.source) is BuildSource:
        _check_same_installation(usable, interpreter)
    launch = launch_of(usable.compiler, interpreter, usable.info.healthy, request.is_a_test)
    options = replace(launch.options, imports=list(request.imports))
    launch = replace(launch, options=options, env=launch.env | (env or {}))
    launch, lease = with_extras(launch, request.requires, usable.compiler.package)
    tools_lease = None
    with contextlib.suppress(Untestable):  # The job then says that its code was not compiled.
        launch, tools_lease = with_extras(launch, request.gpu_tools)
    return Probe(launch), (interpreter, lease, tools_lease)


def _check_same_installation(usable: UsableBuild, interpreter: Interpreter) -> None:
    with contextlib.suppress(Untestable):
        if examine(usable.compiler, interpreter).id == usable.info.id:
            return
    raise Untestable(
        f"This node does not have the driver's {usable.build.label}. Install the same there, or "
        "name a commit or a release from an index: those travel."
    )
