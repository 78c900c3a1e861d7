"""A board from the config, as a probe needs it."""

import math

from zoowatch.zoo.config import TargetSettings
from zoowatch_probe.protocol import Board


def board_of(name: str, settings: TargetSettings | None, timeout: float) -> Board | None:
    if not (settings and settings.address):
        return None
    return Board(
        name=name,
        address=settings.address,
        is_tracker=bool(settings.tracker),
        key=settings.key or "",
        cross_compiler=settings.cross_command,
        wait=settings.wait,
        session_seconds=math.ceil(timeout),
    )
