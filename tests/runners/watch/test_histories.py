"""Seeded histories through the real round, diff, gate and store. `make soak` plays 1,000."""

from collections import Counter

import pytest

from tests.support.nights.play import play

pytestmark = pytest.mark.long

# Rare cases: a search on one target beside another's failure, a flaky job, a new limit beside a
# change of the machine, a lapse before two rounds, a change of the machine that a search finds, and
# a force-push back to an older wrong answer.
RARE = (36, 49, 246, 199, 906, 672)
# Each of these must have the event that is named.
TROUBLED = {
    3: "lapses",
    21: "jumps of the clock",
    22: "findings of a changed machine",
    51: "acks beside another's fault",
}


def test_no_round_is_green_over_a_break_and_each_is_told_once_with_its_commit():
    played = {seed: play(seed) for seed in [0, 1, 4, 5, 6, 8, 12, 13, 15, *RARE, *TROUBLED]}
    # Else the oracle would have had little to hold.
    assert all(played[seed][event] for seed, event in TROUBLED.items())
    counts = sum(map(Counter, played.values()), Counter())
    assert min(counts[what] for what in ("regressions", "fixes", "lists of candidates")) >= 15
    assert all(counts[f"rounds that exit {status}"] >= 10 for status in (0, 1, 3))


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.system
@pytest.mark.parametrize(
    ("seed", "event"),
    [
        (428, "real breaks: unlisted header"),
        (98, "real toolchains broken"),
        (527, "real breaks: lost parameter"),
        (725, "real breaks: conftest"),  # It also adds a test, which is no fix.
    ],
)
def test_real_builds_and_suites_get_the_verdicts_of_the_plain_path(seed, event):
    assert play(seed)[event]
