"""Turns what was seen of a job into an attempt: its outcome, its stage and its pass."""

import re
import signal

from zoowatch.runners.host.events import Garbled
from zoowatch.runners.host.pass_log import PassLog, PassRules
from zoowatch.runners.host.supervisor import Transcript
from zoowatch.zoo.records.ir import Snapshot
from zoowatch.zoo.records.outcomes import DEATHS, Outcome
from zoowatch.zoo.records.results import FACTS, OUTPUTS, Attempt, Fault, StageTime
from zoowatch_probe.facts import GPU_TOOLS, Cause, Stage, Wrong
from zoowatch_probe.protocol import (
    BoardCall,
    Broken,
    Facts,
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
from zoowatch_probe.server.lifetime import FROM_OUTSIDE

_FULL_DISK = "No space left on device"
_NESTING = {PassBegan: 1, PassEnded: -1, PassSwallowed: -1}
_ENDINGS = {outcome.value for outcome in Outcome} - {Outcome.FLAKY}
# After these, ill-formed IR may show which pass is really at fault.
_COMPILER_FAILURES = (Outcome.ERROR, Outcome.ILL_TYPED, Outcome.MISMATCH, Outcome.UNSUPPORTED)
_LAST_WORDS = re.compile(r"LLVM ERROR|Check failed|Assertion|what\(\):|double free|corrupt")


def attempt_from(
    job: str, transcript: Transcript, timeout: float, memory: int, rules: PassRules
) -> Attempt:
    """Make the attempt at `job` that `transcript` shows. `timeout` and `memory` were its limits."""
    if nonsense := _nonsense_in(transcript):
        message = f"The probe's report makes no sense: {nonsense}. Check the adapter."
        return Attempt(job, Outcome.UNTESTED, message=message, log=transcript.log or None)
    attempt = Attempt(job, Outcome.PASS, peak_memory=transcript.peak_memory)
    passes = PassLog(rules)
    why_invalid = _replay(transcript, attempt, passes)
    attempt.passes = passes.runs
    for run in passes.runs:
        if run.name in GPU_TOOLS and run.verdict == "ok":
            attempt.checkers.append(run.name)
    attempt.faults = [*passes.faults(), *attempt.faults]
    attempt.pass_name = passes.current()

    _read_ending(transcript, attempt, timeout, memory)
    _read_printed_text(transcript, attempt)
    _place_blame(attempt, passes, why_invalid)

    if attempt.outcome == Outcome.PASS:
        attempt.stage = attempt.pass_name = None
        if transcript.last(LogCut):
            cut = "Only the end of its long log was read, so a failed pass may have gone unseen."
            attempt.message = f"{attempt.message or ''} {cut}".strip()
    else:
        attempt.log = transcript.log or None
        attempt.passes_before = passes.ended_before(attempt.pass_name)
    return attempt


def _nonsense_in(transcript: Transcript) -> str | None:
    """Return why the events of `transcript` cannot be believed, if they cannot."""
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
    """Fill `attempt` and `passes` from the events. Returns why the model is invalid, if it is."""
    why_invalid = None
    job_began = 0.0
    stage_began = (0.0, 0.0)
    for event in transcript.events:
        match event:
            case StageBegan(stage, stage_began):
                if not attempt.stages:
                    job_began = stage_began[0]
                attempt.stage = stage
                attempt.stages.append(StageTime(name=stage, wall_ms=None, cpu_ms=None))
            case StageEnded((wall, cpu)) if attempt.stages:
                attempt.stages[-1]["wall_ms"] = (wall - stage_began[0]) * 1e3
                attempt.stages[-1]["cpu_ms"] = (cpu - stage_began[1]) * 1e3
            case PassBegan():
                passes.begin(event, attempt.stage, job_began)
            case PassEnded():
                passes.end(event)
            case PassSwallowed(message):
                passes.swallow(message)
            case IrPrinted(seq, name, side, packed):
                attempt.ir.append(Snapshot(seq=seq, name=name, side=side, packed=packed))
            case Facts():
                why_invalid = event.invalid or why_invalid
                for name, value in vars(event).items():
                    if value is not None and name not in ("invalid", "threads"):
                        setattr(attempt, name, value)
            case WrongPass(name, message):
                fault = Fault(
                    pass_name=name,
                    stage=Stage.COMPARE,
                    checker=OUTPUTS,
                    diagnostic=message,
                    usual=False,
                )
                attempt.faults.append(fault)
    return why_invalid


def _reported_ending(transcript: Transcript) -> JobEnded | Broken | None:
    """Return how the probe says that the job ended.

    A fault of ours counts if it came first, as the job's own ending is then not to be trusted.
    """
    for event in transcript.events:
        if isinstance(event, Broken):
            return event
        if isinstance(event, JobEnded):
            return transcript.last(JobEnded)
    return None


def _read_ending(transcript: Transcript, attempt: Attempt, timeout: float, memory: int) -> None:
    """Give `attempt` the outcome, message and facts with which its process ended."""
    ending = _reported_ending(transcript)
    board = transcript.last(BoardCall)
    if transcript.stopped_for == "oom":
        attempt.outcome = Outcome.OOM
        attempt.cause = Cause.MEMORY_LIMIT
        attempt.message = f"Used more than its limit of {memory / 2**20:.0f} MiB."
    elif isinstance(ending, JobEnded):
        attempt.outcome = Outcome(ending.outcome)
        attempt.message = ending.message
        attempt.diagnostic = ending.diagnostic
        attempt.pass_name = attempt.pass_name or ending.right_without
        attempt.right_without = ending.right_without
        attempt.wrong = ending.wrong
        attempt.at_fault = ending.at_fault
        attempt.converting = ending.converting
        attempt.cause = ending.cause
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
    elif isinstance(ending, Broken):
        attempt.outcome = Outcome.UNTESTED
        attempt.message = f"zoowatch's probe failed: {ending.message}"
        attempt.diagnostic = ending.diagnostic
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


def _read_printed_text(transcript: Transcript, attempt: Attempt) -> None:
    """Overrule `attempt`'s ending where the job printed of a full disk, or of wrong outputs."""
    if attempt.outcome != Outcome.PASS and _FULL_DISK in f"{attempt.message} {transcript.log}":
        message = "A disk was full while it ran. Make room, or set TMPDIR."
        _overrule(attempt, Outcome.UNTESTED, message)
    if transcript.sought is not None and attempt.outcome != Outcome.UNTESTED:
        printed = transcript.sought.strip()[:1000]
        _overrule(attempt, Outcome.MISMATCH, f"wrong values: the script printed: {printed}")
        attempt.wrong = Wrong.VALUES
        attempt.stage = Stage.RUN
        attempt.pass_name = None


def death_of(transcript: Transcript) -> str | None:
    """Say how `transcript`'s process ended, with its last words, if that was its own doing."""
    if transcript.stopped_for or transcript.last(Broken) or -transcript.code in FROM_OUTSIDE:
        return None
    if transcript.code < 0:
        death = f"The process died of {_signal_name(-transcript.code)}."
    else:
        death = f"The process exited with status {transcript.code}."
    printed_lines = transcript.log.partition("Fatal Python error")[0].splitlines()
    for line in reversed(printed_lines[-5:]):
        if _LAST_WORDS.search(line):
            return f"{death}\n{line.strip()[:500]}"
    return death


def _signal_name(number: int) -> str:
    names = {known.value: known.name for known in signal.Signals}
    name = names.get(number, f"signal {number}")
    return f"{name} ({signal.strsignal(number)})"


def _place_blame(attempt: Attempt, passes: PassLog, why_invalid: str | None) -> None:
    """Decide whether the model is at fault for `attempt`, or else which of its `passes` is."""
    if attempt.outcome == Outcome.CRASH:
        attempt.pass_name = passes.current(skipping_inference=True)
    if attempt.outcome in DEATHS or attempt.outcome == Outcome.UNTESTED:
        if why_invalid:
            attempt.diagnostic = f"The model is invalid. {why_invalid}"
    elif why_invalid:
        _blame_model(attempt, why_invalid)
    elif attempt.pass_name in GPU_TOOLS:
        return  # The compiler went all the way, and the tool's diagnostic says what is wrong.
    elif attempt.outcome in _COMPILER_FAILURES:
        _blame_pass(attempt, passes)
    elif attempt.outcome == Outcome.PASS:
        _blame_swallowed_pass(attempt, passes)


def _blame_model(attempt: Attempt, reason: str) -> None:
    """Make `attempt` invalid for that `reason`, and say whether the compiler noticed."""
    outcome = attempt.outcome
    stage = attempt.stage
    if stage == Stage.VALIDATE:  # The compiler never saw it.
        attempt.unreadable = outcome == Outcome.PASS
        _overrule(attempt, Outcome.INVALID, reason)
        return
    if outcome == Outcome.ERROR:
        reaction = f"noticed at {stage}, or failed for another reason: {attempt.message}"
    elif outcome == Outcome.ILL_TYPED:
        reaction = f"noticed at {stage}: {attempt.message}"
    else:
        attempt.stage = Stage.VALIDATE
        attempt.pass_name = None
        reaction = "never noticed."
        if outcome != Outcome.PASS:
            reaction = f"never noticed, and stopped at {stage}: {attempt.message}"
    _overrule(attempt, Outcome.INVALID, f"{reason}\nThe compiler {reaction}")


def _blame_pass(attempt: Attempt, passes: PassLog) -> None:
    """Blame the failed `attempt` on the one of `passes` that made the IR ill-formed, if any did."""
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


def _blame_swallowed_pass(attempt: Attempt, passes: PassLog) -> None:
    """Degrade the passing `attempt` if the compiler went on without one of its `passes`."""
    failed = passes.swallowed()
    if failed is None:
        return
    attempt.outcome = Outcome.DEGRADED
    attempt.stage = _stage_named(failed.stage)
    attempt.pass_name = failed.name
    if failed.diagnostic:
        attempt.message = failed.diagnostic
    else:
        attempt.cause = Cause.SILENT_PASS_FAILURE
        attempt.message = f"{failed.name} failed, and the compiler went on without it."


def _overrule(attempt: Attempt, outcome: Outcome, message: str) -> None:
    """Give `attempt` another ending. The facts of the one that it had no longer hold."""
    attempt.outcome = outcome
    attempt.message = message
    for name in FACTS:
        setattr(attempt, name, None)


def _stage_named(name: str | None) -> Stage | None:
    return Stage(name) if name else None
