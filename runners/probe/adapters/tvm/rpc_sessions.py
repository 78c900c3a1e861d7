"""Waits for a session on a board. An RPC server serves one at a time, so jobs take turns here."""

from __future__ import annotations

import hashlib
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

from zoowatch_probe.adapter import BoardLost
from zoowatch_probe.adapters.tvm.errors import last_line
from zoowatch_probe.adapters.tvm.moved_names import find
from zoowatch_probe.protocol import Board, Waited
from zoowatch_probe.trace import Trace

# Once a job has waited in vain, later ones wait only briefly, or a lost board would cost each of
# a zoo's jobs the whole wait. That holds for so many waits, or until the board is back.
_BRIEF_SECONDS = 3.0
_BRIEF_FOR_WAITS = 10
_RETRY_SECONDS = 0.25
_POLL_SECONDS = 0.02


def open_session(board: Board, trace: Trace) -> Any:
    """Wait for a session on `board`, and return it. Raises BoardLost if none comes."""
    digest = hashlib.sha256(f"{board.address} {board.key}".encode()).hexdigest()
    note = Path(f"lost-{digest}")  # In the probe's folder, which outlives the job.
    was_lost = note.exists() and time.time() - note.stat().st_mtime < _BRIEF_FOR_WAITS * board.wait
    seconds = min(board.wait, _BRIEF_SECONDS) if was_lost else board.wait
    request = _SessionRequest(board)
    request.start()
    wait(trace, seconds, until=lambda: request.session is not None)
    if request.session is not None:
        note.unlink(missing_ok=True)
        return request.session
    if not was_lost:
        note.touch()
    brief = ", after an earlier job had waited in vain" if seconds < board.wait else ""
    raise BoardLost(
        f"The board {board.name} gave no session within {seconds:g} s{brief}. {request.obstacle} "
        f"Check the board and [targets.{board.name}], or raise `wait` there."
    )


def wait(trace: Trace, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
    """Sleep for `seconds`, or `until` that holds. It counts towards no time or limit of the job."""
    with trace.untimed():
        last = time.monotonic()
        deadline = last + seconds
        while last < deadline and not until():
            time.sleep(_POLL_SECONDS)
            now = time.monotonic()
            trace.send(Waited(now - last))
            last = now


class _SessionRequest(threading.Thread):
    """Asks for a session in a thread, as TVM's client has no time limit. It ends with the job."""

    def __init__(self, board: Board) -> None:
        super().__init__(daemon=True)
        self._board = board
        self.session: Any = None
        if board.is_tracker:
            self.obstacle = "Its tracker does not answer."
        else:
            self.obstacle = "Its server is busy, hangs, or is out of reach."

    def run(self) -> None:
        while self.session is None:
            try:
                self.session = self._connect()
            except Exception as error:
                if "matches key" in str(error):
                    self.obstacle = f"Its server refuses the `key` {self._board.key!r}."
                else:
                    self.obstacle = f"The last try ended with: {last_line(error)}."
                time.sleep(_RETRY_SECONDS)

    def _connect(self) -> Any:
        board = self._board
        rpc = find("rpc")
        host, _, port = board.address.rpartition(":")
        host = host.strip("[]")
        # With a limit, the server ends code that hangs, and so is free for the next job.
        if not board.is_tracker:
            return rpc.connect(host, int(port), board.key, session_timeout=board.session_seconds)
        tracker = rpc.connect_tracker(host, int(port))
        self.obstacle = f"The tracker's boards with the key {board.key} are busy."
        with suppress(Exception):
            keys = {server["key"].partition(":")[2] for server in tracker.summary()["server_info"]}
            if board.key not in keys:
                known = ", ".join(sorted(keys)) or "none"
                self.obstacle = f"The tracker has no board with the key {board.key}, but: {known}."
        return tracker.request(board.key, session_timeout=board.session_seconds, max_retry=1)
