"""What every kind of job needs to know of its stages."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

from zoowatch_probe.adapter import Adapter, Reach
from zoowatch_probe.facts import Stage
from zoowatch_probe.protocol import Board


def reach_on(adapter: Adapter, board: Board | None) -> Reach:
    """Return the last stage that `adapter` can run, on `board` if the job has one."""
    if board:
        adapter.use_board(board)
    return adapter.reach()


@contextmanager
def watched_stage(adapter: Adapter, stage: Stage) -> Iterator[None]:
    """Record the block as a `stage` in which `adapter`'s compiler may run passes."""
    with adapter.trace.stage(stage), adapter.watching():
        yield
