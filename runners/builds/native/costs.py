"""Estimates how long a build will take, from the measured builds of its tree."""

import math
import statistics
from collections.abc import Iterable, Sequence

from zoowatch.runners.builds.native.inputs import ABSENT, BuildInputs, Differences, is_compiled

_LINKING = 0.05  # the part of a clean build that every build costs, until that is measured


class BuildCosts:
    def __init__(self, builds: Sequence[BuildInputs]) -> None:
        """`builds` are oldest first. The last has left the tree as it is."""
        self._last = builds[-1]
        self._whole = self._last.clean_seconds
        # The header that is opened most is in about every file that is compiled.
        self._most = max(self._last.opened.values(), default=1)
        shares = [(b.seconds, self._share(b.edited)) for b in builds if b.edited is not None]
        fixed = [(took - part * self._whole) / (1 - part) for took, part in shares if part < 0.5]
        self._fixed = max(statistics.median(fixed), 0.0) if fixed else _LINKING * self._whole

    def seconds(self, differences: Differences) -> float:
        """For a step between two commits that differ so."""
        is_clean = any(
            path in self._last.opened and (new == ABSENT or not _is_followed(path))
            for path, (_, new) in differences.items()
        )
        share = 1.0 if is_clean else self._share(differences)
        return self._fixed + share * max(self._whole - self._fixed, 0.0)

    def _share(self, paths: Iterable[str]) -> float:
        """Of the compiled files, those that include any of `paths`."""
        return 1 - math.prod(1 - self._last.opened.get(path, 0) / self._most for path in paths)


def _is_followed(path: str) -> bool:
    return is_compiled(path) or path.endswith(".py")
