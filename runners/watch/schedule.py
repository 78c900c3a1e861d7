"""Starts a round at each time of a cron expression, and at once for a time that was missed."""

import time
from collections.abc import Callable
from datetime import datetime

from cronsim import CronSim, CronSimError

from zoowatch.zoo.support.errors import UserError

_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0"}
_NAP = 30  # seconds; the machine may be suspended, or its clock set


def next_time(expression: str, after: datetime) -> datetime:
    """Return the first time later than `after` that the cron `expression` names."""
    try:
        return next(CronSim(_SHORTHANDS.get(expression, expression), after))
    except (CronSimError, StopIteration) as error:
        raise UserError(
            f"The cron expression {expression!r} is invalid, or names no time that will come: "
            f'{error}. For 02:30 every night, write "30 2 * * *".'
        ) from error


def keep_schedule(
    expression: str,
    last_start: datetime | None,
    run_round: Callable[[], None],
    say: Callable[[str], None],
) -> None:
    """Call `run_round` at each time of `expression`, for ever. Many missed times make one round.

    `last_start` is when the last finished round began.
    """
    while True:
        due = next_time(expression, last_start) if last_start else datetime.now()
        if due > datetime.now():
            say(f"The next round is at {due:%F %T}.")
        while (seconds_left := (due - datetime.now()).total_seconds()) > 0:
            time.sleep(min(seconds_left, _NAP))
        last_start = datetime.now()
        run_round()
