"""Turns what was seen of a job into an attempt: its outcome, its stage and its pass."""

import re
import signal

from zoowatch.runners.host.events import Garbled
from zoowatch.runners.host.pass_log import PassLog, PassRules
from zoowatch.runners.host.supervisor import FROM_OUTSIDE, Transcript
from zoowatch.zoo.records.ir import Snapshot
from zoowatch.zoo.records.outcomes import DEATHS, Outcome
from zoowatch.zoo.records.results import FACTS, OUTPUTS, Attempt, Fault, StageTime, UsedFunctions
from zoowatch_probe.facts import Cause, Stage, Wrong
from zoowatch_probe.protocol import (
    BoardCall,
    Broken,
    Facts,
    FilesRead,
    FunctionsUsed,
    IrPrinted,
    JobEnded,
    LogCut,
    PassBegan,
    PassEnded,
    PassSwallowed,
    StageBegan,
    StageEnded,
    WrongPass,
)

_FULL_DISK = "No space left on device"
_NESTING = {PassBegan: 1, PassEnded: -1, PassSwallowed: -1}
_ENDINGS = {outcome.value for outcome in Outcome} - {Outcome.FLAKY}
_LAST_WORDS = re.compile(r"LLVM ERROR|Check failed|Assertion|what\(\):|double free|corrupt")


def attempt_from(
    job: str, transcript: Transcript, timeout: float, memory: int, rules: PassRules
) -> Attempt:
    if nonsense := _nonsense_in(transcript):
        message = f"The probe's report makes no sense: {nonsense}. Check the adapter."
        return Attempt(job, Outcome.UNTESTED, message=message, log=transcript.log or None)
    attempt = Attempt(job, Outcome.PASS, peak_memory=transcript.peak_memory)
    passes = PassLog(rules)
    invalid = _replay(transcript, attempt, passes)
    attempt.passes = passes.runs
    attempt.faults = [*passes.faults(), *attempt.faults]
    attempt.stage = Stage(attempt.stages[-1]["name"]) if attempt.stages else None
    attempt.pass_name = passes.current()

    _read_ending(transcript, attempt, timeout, memory)
    if attempt.outcome != Outcome.PASS and _FULL_DISK in f"{attempt.message} {transcript.log}":
        _overrule(
            attempt, Outcome.UNTESTED, "A disk was full while it ran. Make room, or set TMPDIR."
        )
    if transcript.sought is not None and attempt.outcome != Outcome.UNTESTED:
        printed = transcript.sought.strip()[:1000]
        _overrule(attempt, Outcome.MISMATCH, f"wrong values: the script printed: {printed}")
        attempt.wrong = Wrong.VALUES
        attempt.stage = Stage.RUN
        attempt.pass_name = None
    if attempt.outcome == Outcome.CRASH:
        attempt.pass_name = passes.current(skipping_inference=True)
    if attempt.outcome in DEATHS or attempt.outcome == Outcome.UNTESTED:
        if invalid:
            attempt.diagnostic = f"The model is invalid. {invalid}"
    elif invalid:
        _blame_model(attempt, invalid)
    elif attempt.outcome in (
        Outcome.ERROR,
        Outcome.ILL_TYPED,
        Outcome.MISMATCH,
        Outcome.UNSUPPORTED,
    ):
        _blame_pass(attempt, passes)
    elif attempt.outcome == Outcome.PASS and (failed := passes.swallowed()):
        attempt.outcome = Outcome.DEGRADED
        attempt.stage, attempt.pass_name = _stage_named(failed.stage), failed.name
        if not failed.diagnostic:
            attempt.cause = Cause.SILENT_PASS_FAILURE
        attempt.message = (
            failed.diagnostic or f"{failed.name} failed, and the compiler went on without it."
        )

    if attempt.outcome == Outcome.PASS:
        attempt.stage = attempt.pass_name = None
        if transcript.last(LogCut):
            cut = "Only the end of its long log was read, so a failed pass may have gone unseen."
            attempt.message = f"{attempt.message or ''} {cut}".strip()
    else:
        attempt.log = transcript.log or None
        attempt.passes_before = passes.ended_before(attempt.pass_name)
    return attempt


def _overrule(attempt: Attempt, outcome: Outcome, message: str) -> None:
    """Give `attempt` another ending. The facts of the one that it had no longer hold."""
    attempt.outcome = outcome
    attempt.message = message
    for name in FACTS:
        setattr(attempt, name, None)


def _stage_named(name: str | None) -> Stage | None:
    return Stage(name) if name else None


def _nonsense_in(transcript: Transcript) -> str | None:
    if garbled := transcript.last(Garbled):
        return garbled.message
    depth = 0
    for event in transcript.events:
        depth += _NESTING.get(type(event), 0)
        if not 0 <= depth < 2**15:
            return "its passes do not nest"
        if isinstance(event, JobEnded) and event.outcome not in _ENDINGS:
            return f"it ends with the outcome {event.outcome!r:.80}"
    return None


def _replay(transcript: Transcript, attempt: Attempt, passes: PassLog) -> str | None:
    """Fill in the measurements. Returns why the model is invalid, if it is."""
    invalid = None
    zero, began = 0.0, (0.0, 0.0)
    for event in transcript.events:
        stage = attempt.stages[-1] if attempt.stages else None
        match event:
            case StageBegan(name, began):
                zero = zero if stage else began[0]
                attempt.stages.append(StageTime(name=name, wall_ms=None, cpu_ms=None))
            case StageEnded((wall, cpu)) if stage:
                stage["wall_ms"], stage["cpu_ms"] = (wall - began[0]) * 1e3, (cpu - began[1]) * 1e3
            case PassBegan():
                passes.begin(event, stage["name"] if stage else None, zero)
            case PassEnded():
                passes.end(event)
            case PassSwallowed(message):
                passes.swallow(message)
            case IrPrinted(seq, name, side, packed):
                attempt.ir.append(Snapshot(seq=seq, name=name, side=side, packed=packed))
            case Facts():
                invalid = event.invalid or invalid
                for name, value in vars(event).items():
                    if value is not None and name not in ("invalid", "threads"):
                        setattr(attempt, name, value)
            case WrongPass(name, message):
                attempt.faults.append(
                    Fault(
                        pass_name=name,
                        stage=Stage.COMPARE,
                        checker=OUTPUTS,
                        diagnostic=message,
                        usual=False,
                    )
                )
            case FilesRead(files):
                attempt.touched = sorted({*(attempt.touched or ()), *files})
                attempt.functions = None  # They would say nothing about this file.
            case FunctionsUsed(whole_files, shared, own):
                attempt.functions = UsedFunctions(whole_files, shared, own)
    return invalid


def _read_ending(transcript: Transcript, attempt: Attempt, timeout: float, memory: int) -> None:
    # Whichever came first: after a fault of ours, the job's own ending is not to be trusted.
    first = next((each for each in transcript.events if isinstance(each, JobEnded | Broken)), None)
    broken = first if isinstance(first, Broken) else None
    end = None if broken else transcript.last(JobEnded)
    board = transcript.last(BoardCall)
    if transcript.stopped_for == "oom":
        attempt.outcome = Outcome.OOM
        attempt.cause = Cause.MEMORY_LIMIT
        attempt.message = f"Used more than its limit of {memory / 2**20:.0f} MiB."
    elif end:
        attempt.outcome = Outcome(end.outcome)
        attempt.message, attempt.diagnostic = end.message, end.diagnostic
        attempt.pass_name = attempt.pass_name or end.right_without
        attempt.right_without = end.right_without
        attempt.wrong = end.wrong
        attempt.at_fault = end.at_fault
        attempt.converting = end.converting
        attempt.cause = end.cause
    elif transcript.stopped_for == "timeout" and board:
        attempt.outcome = Outcome.UNTESTED
        attempt.message = (
            f"The board {board.name} had not finished at the job's limit of {timeout:g} s. It "
            "hangs, or is too slow: check it, or raise `timeout`."
        )
    elif transcript.stopped_for == "timeout":
        attempt.outcome = Outcome.TIMEOUT
        attempt.cause = Cause.TIME_LIMIT
        attempt.message = f"Still running at its limit of {timeout:g} s."
    elif broken:
        attempt.outcome = Outcome.UNTESTED
        attempt.message = f"zoowatch's probe failed: {broken.message}"
        attempt.diagnostic = broken.diagnostic
    elif -transcript.code in FROM_OUTSIDE:
        attempt.outcome = Outcome.UNTESTED
        attempt.message = (
            f"The job was killed from outside by {_signal_name(-transcript.code)}. If the machine "
            "ran out of memory, lower `memory` in [limits], or --jobs."
        )
    elif board and board.under_way:  # The generated code does not run in this process.
        attempt.outcome = Outcome.UNTESTED
        attempt.message = f"The client for the board {board.name} failed. {death_of(transcript)}"
    else:
        attempt.outcome = Outcome.CRASH
        attempt.message = death_of(transcript)
        if transcript.code < 0:
            attempt.cause = Cause.SIGNAL
            attempt.signal = _signal_name(-transcript.code)
        else:
            attempt.cause = Cause.EXIT


def death_of(transcript: Transcript) -> str | None:
    """How the process ended by its own doing, with its last words."""
    if transcript.stopped_for or transcript.last(Broken) or -transcript.code in FROM_OUTSIDE:
        return None
    said = transcript.log.partition("Fatal Python error")[0].splitlines()
    words = [line.strip()[:500] for line in said[-5:] if _LAST_WORDS.search(line)][-1:]
    if transcript.code < 0:
        return "\n".join([f"The process died of {_signal_name(-transcript.code)}.", *words])
    return "\n".join([f"The process exited with status {transcript.code}.", *words])


def _signal_name(number: int) -> str:
    names = {each.value: each.name for each in signal.Signals}
    return f"{names.get(number, f'signal {number}')} ({signal.strsignal(number)})"


def _blame_model(attempt: Attempt, reason: str) -> None:
    outcome, stage, theirs = attempt.outcome, attempt.stage, attempt.message
    _overrule(attempt, Outcome.INVALID, reason)
    if stage == Stage.VALIDATE:  # The compiler never saw it.
        attempt.unreadable = outcome == Outcome.PASS
        return
    if outcome in (Outcome.ERROR, Outcome.ILL_TYPED):
        doubt = ", or failed for another reason" if outcome == Outcome.ERROR else ""
        attempt.message = f"{reason}\nThe compiler noticed at {stage}{doubt}: {theirs}"
        return
    attempt.stage, attempt.pass_name = Stage.VALIDATE, None
    stopped = "" if outcome == Outcome.PASS else f", and stopped at {stage}: {theirs}"
    attempt.message = f"{reason}\nThe compiler never noticed{stopped or '.'}"


def _blame_pass(attempt: Attempt, passes: PassLog) -> None:
    fault = passes.to_blame()
    if fault is None:
        if attempt.outcome == Outcome.ILL_TYPED:
            attempt.pass_name = passes.current(skipping_inference=True)
        return
    tripped = f"in {attempt.pass_name}" if attempt.pass_name else f"at {attempt.stage}"
    attempt.diagnostic = (
        f"{fault['diagnostic']}\n\nThe job then failed {tripped}:\n"
        f"{attempt.diagnostic or attempt.message}"
    )
    attempt.pass_name = fault["pass_name"]
    if attempt.outcome != Outcome.MISMATCH:  # A wrong answer is the graver fact.
        _overrule(attempt, Outcome.ILL_TYPED, fault["diagnostic"])
        attempt.stage = _stage_named(fault["stage"])
