"""Seeded histories through the real round, diff, gate and store. `make soak` plays 1,000."""

from collections import Counter

import pytest

from tests.support.nights.play import play

pytestmark = pytest.mark.long

# In these, a search on one target once settled another's failure, and a flaky job went untold.
ONCE_FAILED = (36, 49)


def test_no_round_is_green_over_a_break_and_each_is_told_once_with_its_commit():
    counts = sum((Counter(play(seed)) for seed in [*range(20), *ONCE_FAILED]), Counter())
    # Else the oracle would have had little to hold.
    assert min(counts[what] for what in ("regressions", "fixes", "lists of candidates")) >= 15
    assert all(counts[f"rounds that exit {status}"] >= 10 for status in (0, 1, 3))
