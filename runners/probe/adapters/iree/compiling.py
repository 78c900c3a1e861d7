"""Compiles one module with iree-compile, and has its passes reported."""

from __future__ import annotations

import re
import signal
from contextlib import nullcontext
from pathlib import Path

from zoowatch_probe.adapter import MLIR_VERIFIER, Missing
from zoowatch_probe.adapters.iree.errors import CompileFailed, failure_of
from zoowatch_probe.adapters.iree.flags import RUNNABLE, architecture_flags, flags_for
from zoowatch_probe.adapters.iree.gpu_code import DUMP_GPU_CODE
from zoowatch_probe.adapters.iree.output_reader import PassEvent, dumps_in
from zoowatch_probe.adapters.iree.passes import PassReporter, Run
from zoowatch_probe.adapters.iree.process import Compile, help_text, phases
from zoowatch_probe.adapters.iree.verifier import verifies
from zoowatch_probe.server.lifetime import FROM_OUTSIDE
from zoowatch_probe.trace import Trace

_PROFILE = "--profile-actions-to=-"
# Else each dump would hold all the weights, as text. A phase's fingerprint thus leaves them out.
_ELIDE = [
    "--mlir-elide-elementsattrs-if-larger=1024",
    "--mlir-elide-resource-strings-if-larger=8192",
]
# A compile that took longer is not repeated for the input of the pass that failed.
_MOST_REPEATED_SECONDS = 20
_LONGEST_PRINTED = 8_000


class Compilation:
    def __init__(self, trace: Trace, source: Path, target: str, flags: list[str]) -> None:
        self._trace = trace
        self._source = source
        self._flags = flags
        self._output = source.with_suffix(".vmfb")
        self._dumps = source.with_name("phases")
        self._arguments = [*flags_for(target), *flags, source.name, "-o", self._output.name]
        if target not in RUNNABLE:
            self._arguments += [*architecture_flags(target, flags, help_text()), DUMP_GPU_CODE]
        self._repeatable: Run | None = None
        self.has_kernels = True  # until the passes show that there are none

    def run(self) -> bytes:
        """Compile the source, report its passes to the trace, and return the compiled module."""
        trace = self._trace
        with trace.untimed() as start:
            reporter = PassReporter(
                trace,
                verifies=trace.inspecting and verifies(tuple(self._flags)),
                phases=phases() if trace.inspecting else [],
                dumps=self._dumps,
                source=self._source,
            )
            arguments = [*self._arguments, *self._watching_flags()]
            with Compile(arguments, self._source.parent) as process:
                for batch in process.batches():
                    # IR is printed by forks, whose events cannot wait.
                    gathering = nullcontext() if trace.snapshots.variation.ir else trace.at_once()
                    with trace.our_work(), gathering:
                        for event, cpu in batch:
                            reporter.report(event, self._clock(start, event.seconds, cpu))
            end = self._clock(start, process.wall, process.cpu)
            with trace.our_work():
                reporter.finish(process.rest, end, process.status)
        dumping_wall, dumping_cpu = reporter.dumping
        trace.charge(end[0] - start[0] - dumping_wall, end[1] - start[1] - dumping_cpu)
        if process.status:
            raise self._error(process, reporter)
        self.has_kernels = reporter.has_serialized or not reporter.has_seen_passes
        if not reporter.has_seen_passes and not trace.is_timed_alone:
            trace.notes.append("This build told of no passes, so none was timed or checked.")
        return self._output.read_bytes()

    def input_of(self, run: Run) -> str:
        """Return the IR that went into `run`, by compiling again up to there.

        That is done only for the pass that failed. For any other, this raises LookupError.
        """
        if run is not self._repeatable:
            raise LookupError(run.name)
        which = f"={run.flag_name}" if run.flag_name else "-all"
        flags = [_PROFILE, *_ELIDE, self._dump_flag(), f"--mlir-print-ir-before{which}"]
        with Compile([*self._arguments, *flags], self._source.parent) as process:
            start = _start_of_run(process, run.number)
        if start and start.name == run.name:
            text = dumps_in(start.text).before
            if text:
                return text
        raise LookupError(run.name)

    def _watching_flags(self) -> list[str]:
        """Return the flags that make iree-compile tell us of its passes."""
        trace = self._trace
        if trace.is_timed_alone:  # Against other compilers, nothing of ours may count.
            return []
        flags = [_PROFILE, *_ELIDE]
        if trace.inspecting:
            flags.append(self._dump_flag())
        if trace.snapshots.variation.ir:
            return [*flags, "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]
        return [*flags, "--mlir-print-ir-after-failure"]

    def _dump_flag(self) -> str:
        return f"--dump-compilation-phases-to={self._dumps.name}"

    def _clock(self, start: tuple[float, float], wall: float, cpu: float) -> tuple[float, float]:
        """Return the trace's clock, once the process has used these seconds since `start`."""
        if self._trace.shares_a_core:
            wall = cpu
        return start[0] + wall, start[1] + cpu

    def _error(self, process: Compile, reporter: PassReporter) -> Exception:
        if -process.status in FROM_OUTSIDE:
            return Missing(
                f"iree-compile was killed from outside by {signal.Signals(-process.status).name}. "
                "If the machine ran out of memory, lower `memory` in [limits], or --jobs."
            )
        failed = reporter.failure
        rest = dumps_in(process.rest).ahead
        rest = re.sub(r"ExecutionContext registered on the context\n|^\[?\s*\]\s*$", "", rest)
        failure = failure_of(process.status, reporter.errors, rest)
        # With no failed pass, it is the verifier's word on a module whose functions are all sound.
        is_refused = failed.verdict if failed else MLIR_VERIFIER.match(failure.message)
        if is_refused and process.status > 0:
            failure = failure._replace(outcome="ill-typed")
        self._repeatable = failed if process.cpu < _MOST_REPEATED_SECONDS else None
        printed = rest
        if process.status > 0 and reporter.printed:
            printed = reporter.printed
        return CompileFailed(failure, printed[:_LONGEST_PRINTED])


def _start_of_run(process: Compile, number: int) -> PassEvent | None:
    """Read the events of `process` until its run of a pass with this `number` starts."""
    started = 0
    for batch in process.batches():
        for event, _ in batch:
            if not event.name:
                continue
            if started == number:
                return event
            started += 1
    return None
