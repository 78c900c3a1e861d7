"""Runs generated code on a board, and tells the code's faults from the board's.

A failure there is the code's only if it repeats, and a known-good model that went through the same
compiler, cross-compiler and board runs before the repeat and after it. A timeout is never the
code's, as code that does not end looks the same as a board that hangs.

New memory on a board is not filled with a marker, so code that reads it may pass by chance.
"""

from __future__ import annotations

import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence, TypeVar

import numpy as np
import tvm

from zoowatch_probe.adapter import BoardLost, Missing, Program, Skip
from zoowatch_probe.adapters.tvm import runtime
from zoowatch_probe.adapters.tvm.errors import CrashedOnBoard, last_line
from zoowatch_probe.adapters.tvm.rpc_sessions import open_session, wait
from zoowatch_probe.formats.cases import Value, flatten
from zoowatch_probe.job.timing import MOST_SAMPLES, SAMPLING_SECONDS
from zoowatch_probe.outputs.compare import Tolerance, compare_outputs
from zoowatch_probe.protocol import Board, BoardCall
from zoowatch_probe.trace import Trace

_T = TypeVar("_T")
_SHORTEST_SAMPLE_MS = 5  # Faster calls are timed in a loop.
_AT_LIMIT = 0.95  # A session that ends after this part of its limit was ended by the server.


class Built(NamedTuple):
    """What a compiler made, and how to run it once a board has loaded it."""

    exportable: Any
    # Takes the loaded module and the device. What it returns takes the input tensors.
    # That program's `read` leaves the outputs on the board.
    start: Callable[[Any, Any], Callable[[list[Any]], Program]]


class Library(NamedTuple):
    file: Path
    built: Built


class LinkError(Exception):
    """The cross-compiler refused what TVM made."""


def measured(module: Any, function: str, device: Any, *arguments: Any) -> list[float]:
    """Time calls of `function` of `module` on `device`, and return the ms of each.

    The board's own clock measures them, so the network's delay does not count.
    """
    timer = partial(module.time_evaluator, function, device, number=1)
    first = timer(repeat=1)(*arguments).mean
    if first >= SAMPLING_SECONDS:
        return [first * 1000]
    repeat = min(MOST_SAMPLES, int(SAMPLING_SECONDS / max(first, 1e-9)))
    results = timer(repeat=repeat, min_repeat_ms=_SHORTEST_SAMPLE_MS)(*arguments).results
    return [seconds * 1000 for seconds in results]


class _Session:
    def __init__(self, board: Board, target: str, trace: Trace) -> None:
        self._board = board
        self._target = target
        self._rpc = open_session(board, trace)
        self._began = time.monotonic()
        self._uploaded: set[Path] = set()
        self._loaded: dict[Path, Callable[[list[Any]], Program]] = {}

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    def upload(self, library: Library, checked: bool = False) -> None:
        """Send `library` to the board, and read it back to compare if `checked`.

        A server whose disk is full keeps a part of the file, and reports nothing.
        """
        file = library.file
        try:
            if file not in self._uploaded:  # Writing over a loaded library would crash it.
                self._rpc.upload(str(file))
                self._uploaded.add(file)
            if checked and bytes(self._rpc.download(file.name)) != file.read_bytes():
                raise OSError("its copy differs")
        except Exception as error:
            raise BoardLost(
                f"The board {self._board.name} did not take the library: {last_line(error)}. "
                "Check that it is up, has room, and runs a TVM runtime that fits this build."
            ) from error

    def bind(self, library: Library, inputs: list[Value]) -> Program:
        device = runtime.device_for(runtime.parse_target(self._target), self._rpc)
        if library.file not in self._loaded:
            self.upload(library)
            if not device.exist:
                raise BoardLost(f"The board {self._board.name} has no device for the target.")
            module = self._rpc.load_module(library.file.name)
            self._loaded[library.file] = library.built.start(module, device)
        tensors = [runtime.to_runtime(value, device) for value in inputs]
        program = self._loaded[library.file](tensors)
        return program._replace(
            read=lambda output: [self._fetched(program.read(output))],
            # This also keeps the tensors alive. Relay's VM reads them in place, and holds none.
            inputs=lambda: [self._fetched(tensor) for tensor in tensors],
        )

    def _fetched(self, value: Any) -> Value:
        if isinstance(value, (list, tuple)):
            return [self._fetched(item) for item in value]
        if type(value).__name__ != "RPCObjectRef":
            return runtime.from_runtime(value)
        try:  # A shape stays on the board, and only these two functions read one.
            rank_of = self._rpc.get_function("rpc.testing.GetShapeSize")
            size_at = self._rpc.get_function("rpc.testing.GetShapeElem")
            sizes = [size_at(value, axis) for axis in range(rank_of(value))]
            return np.array(sizes, dtype=np.int64)
        except Exception as error:
            raise Skip("We cannot read an output that is no tensor back from the board.") from error

    def answers(self) -> bool:
        try:
            self._rpc.get_function("tvm.rpc.server.upload")
        except Exception:
            return False
        return True


class BoardRunner:
    """Runs one job's code on a board, which it holds from its first run until its process ends."""

    def __init__(
        self,
        board: Board,
        target: str,
        trace: Trace,
        sample: Callable[[], tuple[Built, list[Value], list[Value]]],
    ) -> None:
        """`sample` compiles a known-good model, and gives its inputs and outputs."""
        if not tvm.get_global_func("rpc.Connect", allow_missing=True):
            raise Missing("This build of TVM cannot reach a board. Build it with USE_RPC=ON.")
        self._board = board
        self._target = target
        self._trace = trace
        self._compile_sample = sample
        self._numbers = count()
        self._sessions: list[_Session] = []  # The last is the current one.

    def link(self, built: Built) -> Library:
        try:
            return self._export(built)
        except LinkError:
            self._sample  # noqa: B018  Raises if the cross-compiler is at fault.
            raise

    def bind(self, library: Library, inputs: list[Value]) -> Program:
        return Program(
            partial(self._confirmed, library, inputs, _outputs_of),
            measure=partial(self._confirmed, library, inputs, _times_of),
        )

    def _export(self, built: Built) -> Library:
        compiler, *cross_options = self._board.cross_compiler
        if not shutil.which(compiler):
            raise BoardLost(
                f"There is no cross-compiler {compiler} on this machine. Install it on every "
                f"node, or change `cross_compiler` in [targets.{self._board.name}]."
            )

        def link(output: str, files: Sequence[str], options: Sequence[str] = (), **_: Any) -> None:
            command = [compiler, "-shared", "-fPIC", "-o", output, *files, *options, *cross_options]
            try:
                process = subprocess.run(command, capture_output=True, text=True, errors="replace")
            except OSError as error:
                raise BoardLost(f"Cannot start {compiler}: {error.strerror}.") from error
            if process.returncode < 0:
                raise BoardLost(f"{compiler} was killed by signal {-process.returncode}.")
            if process.returncode:
                raise LinkError(process.stderr.strip() or f"it exited with {process.returncode}")

        # Each has a name of its own, as a process loads a path only once.
        file = Path(f"for-board-{next(self._numbers)}.so").absolute()
        file.unlink(missing_ok=True)  # An earlier job's must never run in its place.
        built.exportable.export_library(str(file), fcompile=link)
        return Library(file, built)

    @cached_property
    def _sample(self) -> tuple[Library, list[Value], list[Value]]:
        try:
            built, inputs, outputs = self._compile_sample()
            return self._export(built), inputs, outputs
        except Exception as error:
            raise BoardLost(
                f"Not even a known-good model can be built for the board {self._board.name}. "
                f"Check `target`, `cross_compiler` and `cross_options`.\n{str(error)[:1000]}"
            ) from error

    def _confirmed(self, library: Library, inputs: list[Value], use: Callable[[Program], _T]) -> _T:
        """Bind `library` to `inputs` on the board, and return what `use` makes of that program.

        A failure is raised as the code's only if it repeats on a sound board. Any other becomes
        BoardLost.
        """
        with self._calling():
            if not self._sessions:
                self._connect()
            try:
                return use(self._sessions[-1].bind(library, inputs))
            except Exception as error:
                first = error
            if isinstance(first, Skip) and self._sessions[-1].answers():
                raise first
            died = self._check_board(first)
            self._sessions[-1].upload(library, checked=True)
            try:
                use(self._sessions[-1].bind(library, inputs))
            except Exception as second:
                if self._check_board(second) == died:
                    if died:
                        raise CrashedOnBoard from None
                    raise second from None
            raise BoardLost(
                f"A run on the board {self._board.name} failed, and did not fail alike when it was "
                f"repeated: {last_line(first)}. The board may have been lost for a moment."
            )

    def _check_board(self, error: Exception) -> bool:
        """Say whether the session died of `error`. Raises BoardLost unless the board is sound."""
        name = self._board.name
        failed = self._sessions[-1]
        age = failed.age
        if age >= _AT_LIMIT * self._board.session_seconds:
            raise BoardLost(f"The board {name} was still running the model after {age:.0f} s.")
        died = not failed.answers()
        library, inputs, expected = self._sample
        if died:
            try:
                self._connect()
            except BoardLost as lost:
                raise BoardLost(
                    f"The session on the board {name} ended in a run. The board was lost, or the "
                    f"code crashed and the server did not recover.\n{lost}"
                ) from error
            # A link or a watchdog that ends every session of that age is no fault of the code's.
            wait(self._trace, min(1.2 * age, self._board.session_seconds / 2))
        try:
            program = self._sessions[-1].bind(library, inputs)
            # Loosely, as a device may approximate exp. The values lie around 1/32.
            compare_outputs(flatten(_outputs_of(program)), expected, [Tolerance(1e-2, 1e-3)])
            _times_of(program)
        except Exception as fault:
            raise BoardLost(
                f"Not even a known-good model runs on the board {name}: {last_line(fault)}. Check "
                "that `target` fits the board, and that the board's TVM runtime fits this build."
            ) from fault
        return died

    def _connect(self) -> None:
        self._sessions.append(_Session(self._board, self._target, self._trace))

    @contextmanager
    def _calling(self) -> Iterator[None]:
        self._trace.send(BoardCall(self._board.name, under_way=True))
        try:
            yield
        finally:
            self._trace.send(BoardCall(self._board.name, under_way=False))


def _outputs_of(program: Program) -> list[Value]:
    return program.read(program.call())


def _times_of(program: Program) -> list[float]:
    assert program.measure
    return program.measure()
