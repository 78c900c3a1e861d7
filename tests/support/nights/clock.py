"""The clock of a simulated machine, which can be moved by whole days."""

import time
from datetime import UTC, datetime, timedelta

from zoowatch.zoo.analysis.triage import known

_DAY = 86_400
_time_ns = time.time_ns


class Clock:
    """Day 0 is today. The clock shows day `day + error`."""

    def __init__(self):
        self.day, self.error = 0, 0
        self._first_date = datetime.now(UTC).date()
        self._latest_shown = 0

    def set(self, day, error=0):
        self.day, self.error = day, error
        self._latest_shown = max(self._latest_shown, day + error)

    def date(self, day):
        return self._first_date + timedelta(day)

    def is_surely_before(self, day):
        """Whether `day` has not come, and no clock has ever said that it has."""
        return max(self.day, self._latest_shown) < day

    def has_surely_reached(self, day):
        return min(self.day, self.day + self.error) >= day

    def patches(self):
        clock = self

        class Moved(datetime):
            @classmethod
            def now(cls, tz=None):
                # So a history that runs over midnight stays on its day.
                date = clock.date(clock.day + clock.error)
                return datetime.combine(date, datetime.now(tz).timetz())

        return [
            (time, "time_ns", self._time_ns),
            (time, "time", lambda: self._time_ns() / 1e9),
            (known, "datetime", Moved),
        ]

    def _time_ns(self):
        return _time_ns() + (self.day + self.error) * _DAY * 10**9
