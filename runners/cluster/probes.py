"""The probes that a worker keeps from one task to the next, which spares each their imports."""

import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from zoowatch.runners.host.supervisor import Probe
from zoowatch.zoo.support.cache import cache_folder
from zoowatch.zoo.support.locks import turn

# A probe, and the leases that keep its environment in the cache.
HeldProbe = tuple[Probe, object]


@dataclass
class ProbePool:
    most: int  # Each takes some hundred MB.
    _kept: dict[Hashable, HeldProbe] = field(default_factory=dict)
    _used_at: float = 0.0

    def get(self, key: Hashable, start: Callable[[], HeldProbe], builds: int = 1) -> Probe:
        """Return the probe for `key`. A new one from `start` displaces the least recently used.

        Work that alternates between several `builds` gets the usual room for each.
        """
        kept = self._kept.pop(key, None)
        if kept is None or not kept[0].alive:
            self._shrink_to(builds * self.most - 1)
            kept = start()
        self._kept[key] = kept
        self._used_at = time.monotonic()
        return kept[0]

    def close_if_idle(self, seconds: float) -> None:
        if time.monotonic() - self._used_at > seconds:
            self._shrink_to(0)

    def _shrink_to(self, size: int) -> None:
        while len(self._kept) > size:
            oldest = next(iter(self._kept))
            probe, _leases = self._kept.pop(oldest)
            probe.close()


COMPILERS = ProbePool(2)
SERVICES = ProbePool(2)


def machine(alone: bool) -> AbstractContextManager[None]:
    """Take a turn on this machine, among all commands that share the cache. Timing is `alone`."""
    return turn(cache_folder() / "machine", write=alone)
