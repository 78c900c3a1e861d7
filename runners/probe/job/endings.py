"""Tells the driver how a job ended: its outcome, its typed facts, and a message for people."""

from __future__ import annotations

import traceback
from typing import Callable

from zoowatch_probe.adapter import Adapter, BoardLost, Missing, Skip
from zoowatch_probe.factories import NoSuchPass
from zoowatch_probe.facts import Cause
from zoowatch_probe.gpu.tools import GpuCodeRefused
from zoowatch_probe.job.our_faults import is_ours, lacked_package
from zoowatch_probe.job.pytests.failures import PytestFailure
from zoowatch_probe.outputs.compare import Mismatch
from zoowatch_probe.protocol import Facts, JobEnded

LONGEST_MESSAGE = 2_000
LONGEST_DIAGNOSTIC = 20_000


def run_and_report(adapter: Adapter, job: Callable[[], str | None]) -> None:
    """Call `job`, and send its ending to `adapter`'s trace.

    A job passes by returning. It may return a note on what it left undone.
    """
    trace = adapter.trace
    try:
        try:
            note = job()
        except BaseException as error:
            trace.unwind_to(error)
            raise
    except Skip as skip:
        trace.send(JobEnded("skipped", str(skip), cause=skip.cause))
    except Missing as missing:
        trace.send(JobEnded("untested", str(missing), cause=missing.cause))
    except BoardLost as lost:
        trace.send(JobEnded("untested", str(lost)))
    except Mismatch as mismatch:
        trace.send(Facts(max_error=mismatch.error, relative_error=mismatch.relative_error))
        trace.send(Facts(compared=mismatch.compared))
        trace.send(_ending_for_mismatch(mismatch))
        trace.snapshots.print_kept(failed=True)
    except GpuCodeRefused as refusal:
        printed = str(refusal)
        trace.send(JobEnded("error", printed[:LONGEST_MESSAGE], printed[:LONGEST_DIAGNOSTIC]))
        trace.snapshots.print_kept(failed=True)
    except BaseException as error:
        if package := lacked_package(error, adapter):
            trace.send(_ending_for_lack_of(package))
            return
        if is_ours(error):
            trace.broke(error)
            return
        ending = _ending_for_error(adapter, error)
        trace.send(ending)
        trace.snapshots.print_kept(failed=ending.outcome != "skipped")
    else:
        notes = filter(None, [note, *trace.notes])
        trace.send(JobEnded("pass", " ".join(notes) or None, cause=trace.cause))
        trace.snapshots.print_kept(failed=False)


def _ending_for_lack_of(package: str) -> JobEnded:
    message = (
        f"zoowatch needs the package {package} for this job, and the build's interpreter lacks "
        "it. Install it there, or add it to the model's `requires`."
    )
    return JobEnded("untested", message, diagnostic=_current_traceback())


def _ending_for_mismatch(mismatch: Mismatch) -> JobEnded:
    diagnostic = None
    if mismatch.__cause__:
        diagnostic = _current_traceback()
    return JobEnded(
        outcome="mismatch",
        message=str(mismatch),
        diagnostic=diagnostic,
        right_without=mismatch.right_without,
        wrong=mismatch.wrong,
        at_fault=mismatch.at_fault,
    )


def _ending_for_error(adapter: Adapter, error: BaseException) -> JobEnded:
    if isinstance(error, PytestFailure):
        message = str(error)[-LONGEST_MESSAGE:]  # pytest says last what went wrong.
        return JobEnded("error", message, diagnostic=_current_traceback(), cause=error.cause)
    outcome, message = adapter.explain(error)
    message = message[:LONGEST_MESSAGE]
    operator = adapter.operator_under_way(error)
    if operator:
        message = f"{message}\nThe frontend was converting {operator}."
    culprit = adapter.trace.culprit
    if culprit:
        message = f"{message.rstrip()}\nThe error goes away without {culprit}."
    cause = None
    if isinstance(error, NoSuchPass):
        cause = Cause.NO_SUCH_PASS
    elif isinstance(error, ModuleNotFoundError):
        cause = Cause.NO_SUCH_MODULE
    return JobEnded(
        outcome=outcome,
        message=message,
        diagnostic=_current_traceback(),
        right_without=culprit,
        converting=operator,
        cause=cause,
    )


def _current_traceback() -> str:
    """Return the traceback of the exception being handled, without its middle if it is long."""
    text = traceback.format_exc()
    if len(text) <= LONGEST_DIAGNOSTIC:
        return text
    half = LONGEST_DIAGNOSTIC // 2
    return f"{text[:half]}\n[cut]\n{text[-half:]}"
