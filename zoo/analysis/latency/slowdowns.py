"""Confirmed timings as changes of jobs, so that they are grouped and reported like failures."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from zoowatch.zoo.analysis.verdicts.changes import Change, Direction
from zoowatch.zoo.analysis.verdicts.signatures import Signature
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.timings import (
    COMPILE,
    MEMORY,
    OUTSIDE_PASSES,
    RUN,
    Share,
    Timing,
    TimingStatus,
    sizes,
)

_OPPOSITES: dict[str, TimingStatus] = {"slower": "faster", "faster": "slower"}
_WHAT = {COMPILE: "as long to compile", RUN: "as long to run", MEMORY: "as much memory"}
_FAR_WORSE = 1.25  # than the typical model
_MOST_OUTLIERS = 3
_SLIGHT_MS = 100  # of compile time, in a single model

_Pairs = Mapping[str, Sequence[tuple[Result, Result]]]  # by pairing


def standing(timings: Sequence[Timing]) -> list[Timing]:
    """Keep the last of `timings` for each question about each pair of builds."""
    latest = {(timing.old_id, timing.new_id, timing.question): timing for timing in timings}
    return list(latest.values())


def turned(timing: Timing) -> Timing:
    """Return `timing` as if its two builds had been named the other way round."""
    return replace(
        timing,
        old=timing.new,
        new=timing.old,
        old_id=timing.new_id,
        new_id=timing.old_id,
        status=_OPPOSITES.get(timing.status, timing.status),
        ratio=1 / timing.ratio,
        low=1 / timing.high,
        high=1 / timing.low,
        old_value=timing.new_value,
        new_value=timing.old_value,
        passes=[Share(name=share["name"], ms=-share["ms"]) for share in timing.passes],
    )


def timing_changes(
    timings: Sequence[Timing], passing: Sequence[tuple[Result, Result]]
) -> list[Change]:
    """Make a change for each of the `passing` pairs that a confirmed timing is about.

    `timings` are of one pair of builds. A broad slowdown takes in the single jobs and passes that
    are slower too. One that is only `slight` makes no change.
    """
    unimportant = slight(timings)
    timings = [timing for timing in timings if timing not in unimportant]
    pairs = defaultdict(list)
    for old, new in passing:
        pairs[new.pairing].append((old, new))
    confirmed = []
    for timing in timings:
        if timing.is_confirmed and not pairs.keys().isdisjoint(timing.affected):
            confirmed.append(timing)
    confirmed.sort(key=lambda timing: (not timing.is_broad, bool(timing.pass_name), -timing.factor))
    by_turn = defaultdict(list)
    for timing in confirmed:
        by_turn[timing.kind, timing.status].append(timing)

    changes: dict[object, Change] = {}
    for timing in confirmed:
        alike = by_turn[timing.kind, timing.status]
        leader = _leader(timing, alike)
        outliers = _outliers(leader, alike)
        message = "\n".join(_describe(shown, pairs) for shown in [leader, *outliers])
        direction: Direction = "regression" if timing.status == "slower" else "fix"
        pass_name = leading_pass(leader)
        signature = Signature(timing.kind, None, pass_name, "broad" if leader.is_broad else "")
        for pairing in timing.affected:
            for old, new in pairs.get(pairing, ()):
                change = Change(
                    direction, signature, pass_name, message, old, new, leader,
                    outliers=len(outliers),
                )  # fmt: skip
                changes.setdefault((timing.kind, direction, new.case), change)
    return list(changes.values())


def slight(timings: Sequence[Timing]) -> list[Timing]:
    """Return the confirmed slowdowns that cost just one job a few ms of compile time.

    A tiny model's ratio can be large where nobody would notice. It counts once the same pass is
    behind another job's slowdown too, or the typical model is slower.
    """
    slower = [timing for timing in timings if timing.kind == COMPILE and timing.status == "slower"]
    if any(timing.is_broad for timing in slower):
        return []
    by_pass = defaultdict(list)
    for timing in slower:
        by_pass[leading_pass(timing)].append(timing)
    unimportant = []
    for alike in by_pass.values():
        jobs = {pairing for timing in alike for pairing in timing.affected}
        added = max(timing.new_value - timing.old_value for timing in alike)
        if len(jobs) == 1 and added < _SLIGHT_MS:
            unimportant += alike
    return unimportant


def _leader(timing: Timing, alike: Sequence[Timing]) -> Timing:
    """Choose the timing that speaks for `timing`, among those `alike` in kind and direction."""
    if alike[0].is_broad:
        return alike[0]
    if timing.pass_name:
        for other in alike:
            if any(share["name"] == timing.pass_name for share in other.passes):
                return other
    return timing


def _outliers(leader: Timing, alike: Sequence[Timing]) -> list[Timing]:
    """Return the single jobs that are far worse than the typical model of a broad `leader`."""
    if not leader.is_broad:
        return []
    least = _FAR_WORSE * leader.factor
    worst = [timing for timing in alike if not timing.pass_name and timing.factor > least]
    return worst[:_MOST_OUTLIERS]


def leading_pass(timing: Timing) -> str | None:
    shares = timing.pass_shares
    first = shares[0]["name"] if shares else timing.pass_name
    return None if first == OUTSIDE_PASSES else first


def effect(timing: Timing) -> str:
    """Give the size of a change, as in "1.62× (95% interval 1.58–1.66)"."""
    return f"{timing.ratio:.2f}× (95% interval {timing.low:.2f}–{timing.high:.2f})"


def loaded_note(timings: Sequence[Timing]) -> str | None:
    """Say how the loaded compiler's memory changed, by the `timings` of one pair of builds."""
    growths = [timing.loaded_growth for timing in timings if timing.loaded_growth]
    if not growths:
        return None
    growth = statistics.median(growths)
    return (
        f"The loaded compiler takes {abs(growth):,.0f} MiB {'more' if growth > 0 else 'less'} "
        "memory, in every job alike."
    )


def _describe(timing: Timing, pairs: _Pairs) -> str:
    who, what = "The typical model", _WHAT[timing.kind]
    if timing.pass_name:
        who, what = timing.pass_name, "as long"
    elif timing.subject in pairs:
        _, new = pairs[timing.subject][0]
        who = new.model
    figures = sizes(timing.kind, timing.old_value, timing.new_value)
    text = f"{who} takes {effect(timing)} {what}: {figures}."
    if timing.pass_shares and timing.is_confirmed:
        shares = [f"{share['name']} {share['ms']:+,.0f} ms" for share in timing.pass_shares]
        text += f" Mostly: {', '.join(shares)}."
    if timing.loaded_growth:
        text += f" These figures leave out {timing.loaded_growth:+,.0f} MiB of the loaded compiler."
    return f"{text} This measurement could detect a slowdown of {timing.detectable - 1:.0%}."
