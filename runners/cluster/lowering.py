"""What a node does to find out which of a build's code a model runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from zoowatch.runners.builds.examine import launch_of
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.jobs import JobRequest, build_key
from zoowatch.runners.cluster.probes import COMPILERS, HeldProbe, machine
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.supervisor import Probe
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.support.hashing import digest
from zoowatch_probe.protocol import CodeListed, CodeRun, FunctionCode, ListCode

_COVERAGE = "coverage>=7.6,<8"  # 7.6 is the last for Python 3.8.


@dataclass(frozen=True)
class Lowered:
    """How far a job came when it was only imported and lowered, and what that ran."""

    outcome: Outcome
    message: str | None = None
    ir: str | None = None  # a digest of the IR after each pass, with its faults and unknown types
    arcs: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # as in `CodeRun`

    @property
    def lines(self) -> dict[str, tuple[int, ...]]:
        """By file, the lines that it ran. A long statement may have several."""
        lines = {}
        for file, steps in self.arcs.items():
            lines[file] = tuple(sorted({line for _, line in steps if line > 0}))
        return lines


def lower(usable: UsableBuild, request: JobRequest) -> Iterator[Lowered]:
    """Import and lower the model of `request`. It has a fork of its own, and a job's limits."""
    with machine(alone=False), usable.source.in_use():
        probe = _probe_for(usable, request.requires, request.imports)
        transcript = probe.ask(request.for_probe, request.timeout, request.memory)
    attempt = attempt_from(
        request.key, transcript, request.timeout, request.memory, usable.pass_rules
    )
    run = transcript.last(CodeRun)
    yield Lowered(attempt.outcome, attempt.message, _ir_digest(attempt), run.arcs if run else {})


def list_code(usable: UsableBuild, request: ListCode) -> Iterator[list[FunctionCode]]:
    with machine(alone=False), usable.source.in_use():
        functions = _probe_for(usable, (), ()).answer(request, CodeListed).functions
    yield functions


def _ir_digest(attempt: Attempt) -> str:
    passes = [(run.name, run.verdict, run.fingerprint) for run in attempt.passes]
    return digest(passes, attempt.unknown_types)


def _probe_for(usable: UsableBuild, requires: Sequence[str], imports: Sequence[str]) -> Probe:
    def start() -> HeldProbe:
        interpreter = usable.source.realize()
        launch = launch_of(usable.compiler, interpreter, warm_up=usable.info.healthy)
        options = replace(launch.options, service="job.coverage_service", imports=list(imports))
        launch = replace(launch, options=options)
        # Apart, so that the models' packages are the very ones that their jobs have installed.
        launch, tracer_lease = with_extras(launch, [_COVERAGE])
        launch, models_lease = with_extras(launch, requires, usable.compiler.package)
        return Probe(launch), (interpreter, tracer_lease, models_lease)

    return COMPILERS.get((_COVERAGE, build_key(usable), requires, imports), start)
