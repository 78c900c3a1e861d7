"""Compiles one module with iree-compile, and has its passes reported."""

from __future__ import annotations

import re
import signal
from contextlib import nullcontext
from pathlib import Path

from zoowatch_probe.adapter import MLIR_VERIFIER, Missing
from zoowatch_probe.adapters.iree.errors import CompileFailed, failure_of
from zoowatch_probe.adapters.iree.flags import flags_for
from zoowatch_probe.adapters.iree.output import dumps_in
from zoowatch_probe.adapters.iree.passes import PassReporter, Run
from zoowatch_probe.adapters.iree.process import Compile, phases
from zoowatch_probe.adapters.iree.verifier import verifies
from zoowatch_probe.trace import Trace

_PROFILE = "--profile-actions-to=-"
# Else each dump would hold all the weights, as text.
_ELIDE = [
    "--mlir-elide-elementsattrs-if-larger=1024",
    "--mlir-elide-resource-strings-if-larger=8192",
]
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# A compile that took longer is not repeated for the input of the pass that failed.
_MOST_REPEATED_SECONDS = 20
_LONGEST_PRINTED = 8_000


class Compilation:
    def __init__(self, trace: Trace, source: Path, target: str, flags: list[str]) -> None:
        self._trace, self._source, self._flags = trace, source, flags
        self._output, self._dumps = source.with_suffix(".vmfb"), source.with_name("phases")
        self._arguments = [*flags_for(target), *flags, source.name, "-o", self._output.name]
        self._repeatable: Run | None = None

    def run(self) -> bytes:
        trace = self._trace
        with trace.untimed() as start:
            reporter = PassReporter(
                trace,
                trace.inspecting and verifies(tuple(self._flags)),
                phases() if trace.inspecting else [],
                self._dumps,
                self._source,
            )
            with Compile([*self._arguments, *self._watching()], self._source.parent) as process:
                for batch in process.batches():
                    # IR is printed by forks, whose events cannot wait.
                    gathering = nullcontext() if trace.snapshots.variation.ir else trace.at_once()
                    with trace.our_work(), gathering:
                        for event, cpu in batch:
                            reporter.report(event, self._clock(start, event.seconds, cpu))
            end = self._clock(start, process.wall, process.cpu)
            with trace.our_work():
                reporter.finish(process.rest, end, process.status)
        trace.charge(*(b - a - ours for a, b, ours in zip(start, end, reporter.dumping)))
        if process.status:
            raise self._error(process, reporter)
        if not reporter.has_seen_passes and not trace.is_timed_alone:
            trace.notes.append("This build told of no passes, so none was timed or checked.")
        return self._output.read_bytes()

    def input_of(self, run: Run) -> str:
        """Compiles again up to there. Raises LookupError, but for the pass that failed."""
        if run is not self._repeatable:
            raise LookupError(run.name)
        which = f"={run.flag_name}" if run.flag_name else "-all"
        flags = [_PROFILE, *_ELIDE, self._dump_flag(), f"--mlir-print-ir-before{which}"]
        with Compile([*self._arguments, *flags], self._source.parent) as process:
            begun = (e for batch in process.batches() for e, _ in batch if e.name)
            found = next((e for number, e in enumerate(begun) if number == run.number), None)
        if found and found.name == run.name and (text := dumps_in(found.text).before):
            return text
        raise LookupError(run.name)

    def _watching(self) -> list[str]:
        trace = self._trace
        if trace.is_timed_alone:  # Against other compilers, nothing of ours may count.
            return []
        flags = [_PROFILE, *_ELIDE, *([self._dump_flag()] if trace.inspecting else [])]
        if trace.snapshots.variation.ir:
            return [*flags, "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]
        return [*flags, "--mlir-print-ir-after-failure"]

    def _dump_flag(self) -> str:
        return f"--dump-compilation-phases-to={self._dumps.name}"

    def _clock(self, start: tuple[float, float], wall: float, cpu: float) -> tuple[float, float]:
        return start[0] + (cpu if self._trace.shares_a_core else wall), start[1] + cpu

    def _error(self, process: Compile, reporter: PassReporter) -> Exception:
        if -process.status in _FROM_OUTSIDE:
            return Missing(
                f"iree-compile was killed from outside by {signal.Signals(-process.status).name}. "
                "If the machine ran out of memory, lower `memory` in [limits], or --jobs."
            )
        rest, failed = dumps_in(process.rest).ahead, reporter.failure
        rest = re.sub(r"ExecutionContext registered on the context\n|^\[?\s*\]\s*$", "", rest)
        failure = failure_of(process.status, reporter.errors, rest)
        # With no failed pass, it is the verifier's word on a module whose functions are all sound.
        is_refused = failed.verdict if failed else MLIR_VERIFIER.match(failure.message)
        if is_refused and process.status > 0:
            failure = failure._replace(outcome="ill-typed")
        self._repeatable = failed if process.cpu < _MOST_REPEATED_SECONDS else None
        printed = reporter.printed if process.status > 0 and reporter.printed else rest
        return CompileFailed(failure, printed[:_LONGEST_PRINTED])
