"""Turns what was seen of a job into an attempt: its outcome, its stage and its pass."""

import re
import signal

from runners.host.events import MEASURES, Event
from runners.host.pass_log import PassLog, Usual
from runners.host.supervisor import Transcript
from zoo.ir import Snapshot
from zoo.outcomes import DEATHS, Outcome
from zoo.results import Attempt, StageTime

# No compiler sends itself these: they come from a user, or from a kernel short of memory.
_FROM_OUTSIDE = {signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_FULL_DISK = "No space left on device"
_NESTING = {"pass": 1, "pass_end": -1, "pass_swallowed": -1}
_ENDINGS = {outcome.value for outcome in Outcome} - {Outcome.FLAKY}
_LAST_WORDS = re.compile(r"LLVM ERROR|Check failed|Assertion|what\(\):|double free|corrupt")


def attempt_from(
    job: str, transcript: Transcript, timeout: float, memory: int, usual: Usual
) -> Attempt:
    if garbled := transcript.last("garbled") or _disorder(transcript):
        message = f"The probe's report makes no sense: {garbled['message']}. Check the adapter."
        return Attempt(job, Outcome.UNTESTED, message=message, log=transcript.log or None)
    attempt = Attempt(job, Outcome.PASS, peak_memory=transcript.peak_memory)
    passes = PassLog(usual)
    invalid = _replay(transcript, attempt, passes)
    attempt.passes = passes.runs
    attempt.faults = passes.faults()
    attempt.stage = attempt.stages[-1]["name"] if attempt.stages else None
    attempt.pass_name = passes.current()

    _read_ending(transcript, attempt, timeout, memory)
    if attempt.outcome != Outcome.PASS and _FULL_DISK in f"{attempt.message} {transcript.log}":
        attempt.outcome = Outcome.UNTESTED
        attempt.message = "A disk was full while it ran. Make room, or set TMPDIR."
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
        attempt.stage, attempt.pass_name = failed.stage, failed.name
        attempt.message = (
            failed.diagnostic or f"{failed.name} failed, and the compiler went on without it."
        )

    if attempt.outcome == Outcome.PASS:
        attempt.stage = attempt.pass_name = None
        if transcript.last("log_cut"):
            cut = "Only the end of its long log was read, so a failed pass may have gone unseen."
            attempt.message = f"{attempt.message or ''} {cut}".strip()
    else:
        attempt.log = transcript.log or None
        attempt.passes_before = passes.ended_before(attempt.pass_name)
    return attempt


def _disorder(transcript: Transcript) -> Event | None:
    depth = 0
    for event in transcript.events:
        depth += _NESTING.get(event["event"], 0)
        if not 0 <= depth < 2**15:
            return {"message": "its passes do not nest"}
        if event["event"] == "end" and event.get("outcome") not in _ENDINGS:
            return {"message": f"it ends with the outcome {event.get('outcome')!r:.80}"}
    return None


def _replay(transcript: Transcript, attempt: Attempt, passes: PassLog) -> str | None:
    """Fill in the measurements. Returns why the model is invalid, if it is."""
    invalid = None
    zero, began = 0.0, [0.0, 0.0]
    for event in transcript.events:
        stage = attempt.stages[-1] if attempt.stages else None
        match event["event"]:
            case "stage":
                began = event["clock"]
                zero = zero if stage else began[0]
                attempt.stages.append(StageTime(name=event["name"], wall_ms=None, cpu_ms=None))
            case "stage_end" if stage:
                stage["wall_ms"] = (event["clock"][0] - began[0]) * 1000
                stage["cpu_ms"] = (event["clock"][1] - began[1]) * 1000
            case "pass":
                passes.begin(event, stage["name"] if stage else None, zero)
            case "pass_end":
                passes.end(event)
            case "pass_swallowed":
                passes.swallow(event.get("message"))
            case "ir":
                attempt.ir.append(
                    Snapshot(
                        seq=event["seq"],
                        name=event["name"],
                        side=event["side"],
                        packed=event["packed"],
                    )
                )
            case "facts" | "end":
                invalid = event.get("invalid", invalid)
                for name in MEASURES.keys() & event.keys():
                    setattr(attempt, name, event[name])
            case "touched":
                attempt.touched = sorted({*(attempt.touched or ()), *event["files"]})
    return invalid


def _read_ending(transcript: Transcript, attempt: Attempt, timeout: float, memory: int) -> None:
    # Whichever came first: after a fault of ours, the job's own ending is not to be trusted.
    first = next((each for each in transcript.events if each["event"] in ("end", "broken")), None)
    broken = first if first and first["event"] == "broken" else None
    end = None if broken else transcript.last("end")
    if transcript.stopped_for == "oom":
        attempt.outcome = Outcome.OOM
        attempt.message = f"Used more than its limit of {memory / 2**20:.0f} MiB."
    elif end:
        attempt.outcome = Outcome(end["outcome"])
        attempt.message, attempt.diagnostic = end.get("message"), end.get("diagnostic")
    elif transcript.stopped_for == "timeout":
        attempt.outcome = Outcome.TIMEOUT
        attempt.message = f"Still running at its limit of {timeout:g} s."
    elif broken:
        attempt.outcome = Outcome.UNTESTED
        attempt.message = f"zoowatch's probe failed: {broken['message']}"
        attempt.diagnostic = broken["diagnostic"]
    elif -transcript.code in _FROM_OUTSIDE:
        attempt.outcome = Outcome.UNTESTED
        attempt.message = (
            f"The job was killed from outside by {_signal_name(-transcript.code)}. If the machine "
            "ran out of memory, lower `memory` in [limits], or --jobs."
        )
    else:
        attempt.outcome = Outcome.CRASH
        attempt.message = death_of(transcript)


def death_of(transcript: Transcript) -> str | None:
    """How the process ended by its own doing, with its last words."""
    if transcript.stopped_for or transcript.last("broken") or -transcript.code in _FROM_OUTSIDE:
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
    attempt.outcome = Outcome.INVALID
    attempt.message = reason
    if stage == "validate":  # The compiler never saw it.
        attempt.unreadable = outcome == Outcome.PASS
        return
    if outcome in (Outcome.ERROR, Outcome.ILL_TYPED):
        doubt = ", or failed for another reason" if outcome == Outcome.ERROR else ""
        attempt.message += f"\nThe compiler noticed at {stage}{doubt}: {theirs}"
        return
    attempt.stage, attempt.pass_name = "validate", None
    stopped = "" if outcome == Outcome.PASS else f", and stopped at {stage}: {theirs}"
    attempt.message += f"\nThe compiler never noticed{stopped or '.'}"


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
        attempt.outcome, attempt.stage = Outcome.ILL_TYPED, fault["stage"]
        attempt.message = fault["diagnostic"]
