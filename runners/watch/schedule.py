"""Starts a round at each time of a cron expression, and at once for a time that was missed."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta

from cronsim import CronSim, CronSimError

from zoowatch.zoo.support.errors import UserError

_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0"}
_NAP = 30  # seconds; the machine may be suspended, or its clock set
_SUMMER_TIME = timedelta(hours=1)  # When that ends, a right clock goes back so far.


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
    announced = None
    while True:
        now = datetime.now()
        if last_start and last_start > now + _SUMMER_TIME:
            last_start = now  # The clock was fast then, or is slow now. No night goes untested.
        due = next_time(expression, last_start) if last_start else now
        if due <= now:
            last_start = now
            run_round()
            continue
        if due != announced:
            say(f"The next round is at {due:%F %T}.")
            announced = due
        time.sleep(min((due - now).total_seconds(), _NAP))
