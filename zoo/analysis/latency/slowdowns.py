"""Confirmed timings as changes of jobs, so that they are grouped and reported like failures."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from zoowatch.zoo.analysis.verdicts.rules import Change, Direction
from zoowatch.zoo.analysis.verdicts.signatures import Signature
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.timings import COMPILE, MEMORY, OUTSIDE_PASSES, RUN, Share, Timing, sizes

_OPPOSITES: dict[str, Literal["slower", "faster"]] = {"slower": "faster", "faster": "slower"}
_WHAT = {COMPILE: "as long to compile", RUN: "as long to run", MEMORY: "as much memory"}


def standing(timings: Sequence[Timing]) -> list[Timing]:
    """The latest of each. The whole zoo has one, though its sample changes as it grows."""
    ordered = sorted(timings, key=lambda each: each.measured_at)
    return list(
        {(t.old_id, t.new_id, t.kind if t.is_broad else t.key): t for t in ordered}.values()
    )


def turned(timing: Timing) -> Timing:
    """As if the two builds had been named the other way round."""
    return replace(
        timing,
        old=timing.new, new=timing.old, old_id=timing.new_id, new_id=timing.old_id,
        status=_OPPOSITES.get(timing.status, timing.status),
        ratio=1 / timing.ratio, low=1 / timing.high, high=1 / timing.low,
        old_value=timing.new_value, new_value=timing.old_value,
        passes=[Share(name=each["name"], ms=-each["ms"]) for each in timing.passes],
    )  # fmt: skip


def timing_changes(
    timings: Sequence[Timing], passing: Sequence[tuple[Result, Result]]
) -> list[Change]:
    """`timings` are of one pair of builds; `passing` are the jobs that pass on both.

    A broad slowdown takes in the single jobs and passes that are slower too.
    """
    pairs = defaultdict(list)
    for pair in passing:
        pairs[pair[1].pairing].append(pair)
    confirmed = [t for t in timings if t.is_confirmed and pairs.keys() & set(t.affected)]
    confirmed.sort(key=lambda t: (not t.is_broad, bool(t.pass_name), -t.factor))
    changes: dict[object, Change] = {}
    for timing in confirmed:
        alike = [t for t in confirmed if (t.kind, t.status) == (timing.kind, timing.status)]
        named = (t for t in alike if timing.pass_name in {share["name"] for share in t.passes})
        leader = alike[0] if alike[0].is_broad else next(named, timing)
        message = describe(leader, pairs)
        worst = [t for t in alike if not t.pass_name and t.factor > 1.25 * leader.factor]
        if leader.is_broad:
            message += "".join(f"\n{describe(each, pairs)}" for each in worst[:3])
        direction: Direction = "regression" if timing.status == "slower" else "fix"
        signature = Signature(
            timing.kind, None, leading_pass(leader), "broad" if leader.is_broad else ""
        )
        for old, new in (pair for key in timing.affected for pair in pairs.get(key, ())):
            change = Change(direction, signature, signature.pass_name, message, old, new, leader)
            changes.setdefault((timing.kind, direction, new.case), change)
    return list(changes.values())


def leading_pass(timing: Timing) -> str | None:
    first = next((share["name"] for share in timing.pass_shares), timing.pass_name)
    return None if first == OUTSIDE_PASSES else first


def effect(timing: Timing) -> str:
    """Such as "1.62× (95% interval 1.58–1.66)"."""
    return f"{timing.ratio:.2f}× (95% interval {timing.low:.2f}–{timing.high:.2f})"


def loaded_note(timings: Sequence[Timing]) -> str | None:
    """`timings` are of one pair of builds."""
    growths = [each.loaded_growth for each in timings if each.loaded_growth]
    if not growths:
        return None
    growth = statistics.median(growths)
    return (
        f"The loaded compiler takes {abs(growth):,.0f} MiB {'more' if growth > 0 else 'less'} "
        "memory, in every job alike."
    )


def describe(timing: Timing, pairs: Mapping[str, Sequence[tuple[Result, Result]]]) -> str:
    job = pairs.get(timing.subject)
    who = timing.pass_name or (job[0][1].model if job else "The typical model")
    what = "as long" if timing.pass_name else _WHAT[timing.kind]
    figures = sizes(timing.kind, timing.old_value, timing.new_value)
    text = f"{who} takes {effect(timing)} {what}: {figures}."
    shares = ", ".join(f"{share['name']} {share['ms']:+,.0f} ms" for share in timing.pass_shares)
    text += f" Mostly: {shares}." if shares and timing.is_confirmed else ""
    if timing.loaded_growth:
        text += f" These figures leave out {timing.loaded_growth:+,.0f} MiB of the loaded compiler."
    return f"{text} This measurement could detect a slowdown of {timing.detectable - 1:.0%}."
