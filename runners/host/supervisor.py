"""Starts a probe, hands it requests, and holds each to its limits of time and memory."""

import contextlib
import logging
import os
import re
import select
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self, TypeVar

from zoowatch.runners.host.events import parse_events
from zoowatch.runners.host.memory import MemoryUse, MemoryWatcher, memory_use_of
from zoowatch.runners.host.processes import LOG_TAIL, PROBE, trim_log
from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import Transient, Untestable
from zoowatch_probe.protocol import Broken, Event, Exited, Forked, Options, Request, Waited, encode
from zoowatch_probe.server.lifetime import FROM_OUTSIDE, kill_group
from zoowatch_probe.server.threads import THREAD_VARIABLES

_log = logging.getLogger("zoowatch.probe")
_Event = TypeVar("_Event", bound=Event)

START_SECONDS = 300
POLL_SECONDS = 0.05
_PIPE_BYTES = 1 << 16

# All that a probe inherits. Anything else could change a result without changing the job's key.
_INHERITED = ("PATH", "HOME", "USER", "TMPDIR")
# With these, Ray tells a task which of NVIDIA's, AMD's or Intel's GPUs are its own.
DEVICE_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "ONEAPI_DEVICE_SELECTOR",
    "ZE_AFFINITY_MASK",
)
_INHERITED_FOR_BLAS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # Some processors need them.
_FIXED = {
    "LC_ALL": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    # One core for each job, and no thread pools to be lost in a fork.
    **dict.fromkeys(THREAD_VARIABLES, "1"),
    "OPENBLAS_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "TOPHUB_LOCATION": "NONE",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "ALLOW_RELEASED_ONNX_OPSET_ONLY": "0",
}


class Died(Untestable):
    """The process that served a request ended by its own doing."""


def scrubbed_environment(extra: dict[str, str]) -> dict[str, str]:
    """Return all the variables that a probe gets, with `extra` laid over them."""
    names = [*_INHERITED, *DEVICE_VARIABLES, *_INHERITED_FOR_BLAS]
    inherited = {name: os.environ[name] for name in names if name in os.environ}
    return inherited | _FIXED | extra


@dataclass(frozen=True)
class Launch:
    python: str
    options: Options
    env: dict[str, str] = field(default_factory=dict)


@dataclass
class Transcript:
    """All that was seen of one request."""

    events: list[Event] = field(default_factory=list)
    code: int = 0  # a signal is negative
    stopped_for: Literal["timeout", "oom"] | None = None
    peak_memory: int = 0
    log: str = ""
    sought: str | None = None  # the first line that it printed with the pattern asked for

    def last(self, kind: type[_Event]) -> _Event | None:
        for event in reversed(self.events):
            if isinstance(event, kind):
                return event
        return None


class Probe:
    """A probe's process. It dies with the thread that made it, so keep that thread alive."""

    def __init__(self, launch: Launch) -> None:
        """Start the probe, and wait until it has loaded."""
        self._child = 0  # the pid of the running job
        self._memory = MemoryWatcher()
        self._pending = bytearray()
        self._received = 0  # bytes of events
        self._printed = b""
        self._pattern: re.Pattern[str] | None = None
        self._sought: str | None = None
        self._scratch = tempfile.mkdtemp(prefix="zoowatch-")
        self._events, events_writer = os.pipe()
        self._wake, wake_writer = os.pipe()
        writers = events_writer, wake_writer
        arguments = [str(os.getpid()), *map(str, writers), encode(launch.options)]
        _log.debug("Starting a probe in %s: %s", launch.python, launch.options)
        try:
            self._process = subprocess.Popen(
                [launch.python, PROBE, "server.fork_server", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                pass_fds=writers,
                cwd=self._scratch,
                env=scrubbed_environment(launch.env),
                start_new_session=True,  # A Ctrl-C must not look like a compiler's failure.
            )
        except OSError as error:
            _close(self._events, self._wake)
            shutil.rmtree(self._scratch, ignore_errors=True)
            raise Untestable(f"Cannot start {launch.python}: {error.strerror}.") from error
        finally:
            _close(*writers)
        assert self._process.stdout
        self._output = self._process.stdout.fileno()
        os.set_blocking(self._output, False)
        os.set_blocking(self._events, False)
        self._waits = select.poll()
        self._waits.register(self._wake, select.POLLIN)
        self._waits.register(self._output, select.POLLIN)
        self.alive = True
        self._await_loading()

    def _await_loading(self) -> None:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not self._read("while loading"):
                if time.monotonic() > deadline:
                    raise self._lost(f"The probe was still loading after {START_SECONDS} s.")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(
        self, request: Request, timeout: float, memory: float, pattern: str | None = None
    ) -> Transcript:
        """Have the probe serve `request` within `timeout` seconds and `memory` bytes.

        The transcript has the first printed line that matches `pattern`. If the probe itself is
        lost, this closes it and raises Untestable.
        """
        self._drain_output()  # What loading has printed is no part of a job.
        self._pattern = re.compile(pattern) if pattern else None
        self._sought = None
        try:
            return self._supervise(request, timeout, memory)
        except BaseException:
            self.close()
            raise

    def answer(self, request: Request, kind: type[_Event], timeout: float = 1800) -> _Event:
        """Have the probe serve `request`, and return its last event of that `kind`.

        This is for work of our own, so any failure is ours, and raises Untestable.
        """
        transcript = self.ask(request, timeout, float("inf"))
        if end := transcript.last(kind):
            return end
        if broken := transcript.last(Broken):
            raise Untestable(broken.message, broken.diagnostic)
        if transcript.stopped_for:
            raise Untestable(f"it was stopped after {timeout:g} s", transcript.log)
        kind_of_end = Transient if -transcript.code in FROM_OUTSIDE else Died
        raise kind_of_end(f"its process died with status {transcript.code}", transcript.log)

    def memory_use(self) -> MemoryUse:
        """Return the memory that the probe holds between two jobs, which is what it has loaded."""
        return memory_use_of(self._process.pid)

    def close(self) -> None:
        if not self.alive:
            return
        self.alive = False
        if self._child:
            kill_group(self._child)
        kill_group(self._process.pid)
        self._process.__exit__(None, None, None)
        _close(self._events, self._wake)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _supervise(self, request: Request, timeout: float, memory: float) -> Transcript:
        transcript = Transcript()
        self._printed = b""
        self._received = 0
        self._waits.register(self._events, 0)
        self._send(request)
        began = looked_at = time.monotonic()
        while True:
            for event in self._read("during the job"):
                if isinstance(event, Forked):
                    self._child = self._child or event.pid
                elif isinstance(event, Waited):
                    began += event.seconds
                elif isinstance(event, Exited):
                    self._complete(transcript, event, memory)
                    return transcript
                else:
                    transcript.events.append(event)
            now = time.monotonic()
            if now - began > timeout + START_SECONDS:
                raise self._lost("The probe stopped answering.")
            if len(transcript.events) > limits.EVENTS or self._received > limits.EVENT_BYTES:
                raise self._lost(
                    f"The job reported over {limits.EVENTS // 2:,} pass runs, or over "
                    f"{limits.EVENT_BYTES >> 20} MiB about them. Does a pass call itself?"
                )
            if self._child and not transcript.stopped_for and now - looked_at >= POLL_SECONDS:
                looked_at = now
                self._enforce_limits(transcript, memory, is_overdue=now - began > timeout)

    def _send(self, request: Request) -> None:
        assert self._process.stdin
        unsent = memoryview(encode(request).encode() + b"\n")
        with contextlib.suppress(BrokenPipeError):  # Reading will tell.
            while unsent:
                unsent = unsent[self._process.stdin.write(unsent) :]

    def _enforce_limits(self, transcript: Transcript, memory: float, is_overdue: bool) -> None:
        """Trim the running job's log, and kill the job if it is over `memory` or overdue."""
        with contextlib.suppress(OSError), Path(self._scratch, "console.log").open("r+b") as log:
            trim_log(log)
        transcript.peak_memory = max(transcript.peak_memory, self._memory.look(self._child))
        if transcript.peak_memory > memory:
            transcript.stopped_for = "oom"
        elif is_overdue:
            transcript.stopped_for = "timeout"
        if transcript.stopped_for:
            kill_group(self._child)

    def _complete(self, transcript: Transcript, exited: Exited, memory: float) -> None:
        """Add to `transcript` how the job's process ended, and what it printed."""
        self._child = 0
        self._drain_output()
        transcript.code = exited.code
        transcript.peak_memory = max(transcript.peak_memory, int(exited.peak_memory))
        # The peak may have come between two looks.
        if transcript.peak_memory > memory and not transcript.stopped_for:
            transcript.stopped_for = "oom"
        transcript.log = self._printed.decode(errors="replace")
        self._seek(self._printed)
        transcript.sought = self._sought

    def _read(self, when: str) -> list[Event]:
        """Wait briefly, and return the new events. `when` is for the message if the probe is gone.

        Events are read only at a job's end and at each look, unless they could fill the pipe.
        """
        ready = dict(self._waits.poll(POLL_SECONDS * 1000))
        if self._output in ready:
            self._read_output()
        if self._wake in ready:
            os.read(self._wake, 1)
        try:
            block = os.read(self._events, _PIPE_BYTES)
        except BlockingIOError:
            block = None
        if block and len(block) > _PIPE_BYTES // 2:
            self._waits.register(self._events, select.POLLIN)
        is_silent = not ready and not block
        if block == b"" or (is_silent and self._process.poll() is not None):
            self._drain_output()
            raise self._lost(f"The probe's process ended {when}.", Transient)
        if not block:
            return []
        self._pending += block
        self._received += len(block)
        if b"\n" not in block:
            return []
        whole, _, self._pending = self._pending.rpartition(b"\n")
        return parse_events(bytes(whole))

    def _drain_output(self) -> None:
        while self._read_output():
            pass

    def _read_output(self) -> bool:
        """Read a block of what the probe prints, keep only the end, and say if there was any."""
        try:
            block = os.read(self._output, _PIPE_BYTES)
        except BlockingIOError:
            return False
        self._seek((self._printed + block).rpartition(b"\n")[0])
        self._printed = (self._printed + block)[-LOG_TAIL:]
        return bool(block)

    def _seek(self, printed: bytes) -> None:
        """Remember the first line of `printed` that has the pattern, unless one is known."""
        if self._pattern and self._sought is None:
            lines = printed.decode(errors="replace").splitlines()
            for line in lines:
                if self._pattern.search(line):
                    self._sought = line
                    return

    def _lost(self, message: str, kind: type[Untestable] = Untestable) -> Untestable:
        return kind(message, self._printed.decode(errors="replace"))


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
