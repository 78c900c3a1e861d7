"""How one job's result differs between two builds."""

from dataclasses import dataclass, replace
from typing import Literal

from zoo.analysis.signatures import Signature, gist, short_name, signature_of
from zoo.outcomes import DEATHS, RANK, STAGES, Outcome
from zoo.results import Fault, Result
from zoo.timings import Timing

Direction = Literal["regression", "fix", "changed"]


@dataclass(frozen=True)
class Change:
    """`signature`, `pass_name` and `message` describe the worse side; else the new one."""

    direction: Direction
    signature: Signature
    pass_name: str | None
    message: str
    old: Result
    new: Result
    timing: Timing | None = None  # for a change in time or memory

    @property
    def kind(self) -> str:
        return self.signature.outcome


def changes_between(old: Result, new: Result) -> list[Change]:
    unsure = (Outcome.UNTESTED, Outcome.FLAKY)
    if old.outcome in unsure or new.outcome in unsure:
        return []
    goal = min(old.goal, new.goal, key=STAGES.index)
    old, new = _up_to(old, goal), _up_to(new, goal)
    changes = _outcome_change(old, new)
    if old.outcome not in RANK or new.outcome not in RANK:
        return changes
    directions: list[tuple[Direction, Result, Result]] = [
        ("regression", old, new),
        ("fix", new, old),
    ]
    for direction, better, worse in directions:
        # A job that stopped early had no chance to fail a later check.
        if better.outcome == Outcome.PASS or (better.outcome, better.stage) == (
            worse.outcome,
            worse.stage,
        ):
            for fault in _new_faults(better, worse, goal):
                name, text = fault["pass_name"], fault["diagnostic"]
                signature = Signature("type-check", None, short_name(name), gist(text))
                changes.append(Change(direction, signature, name, text, old, new))
        for pattern, had, has in _lost_composites(better, worse):
            before, after = (had, has) if direction == "regression" else (has, had)
            text = f"matches of the pattern {pattern} went from {before} to {after}"
            signature = Signature("composites", "transform", None, pattern)
            changes.append(Change(direction, signature, None, text, old, new))
    return changes


def _up_to(result: Result, goal: str) -> Result:
    """The result as it would be, had the job been set to stop after `goal`."""
    beyond = result.stage is not None and STAGES.index(result.stage) > STAGES.index(goal)
    if beyond and result.outcome != Outcome.INVALID:
        return replace(result, outcome=Outcome.PASS, stage=None, pass_name=None, message=None)
    return result


def _outcome_change(old: Result, new: Result) -> list[Change]:
    before, after = _rank(old, new), _rank(new, old)
    direction: Direction
    if before is not None and after is not None and before != after:
        direction = "regression" if after > before else "fix"
    elif old.outcome != new.outcome or (before and signature_of(old) != signature_of(new)):
        direction = "changed"
    else:
        return []
    shown = old if direction == "fix" else new
    return [Change(direction, signature_of(shown), shown.pass_name, shown.message or "", old, new)]


def _rank(result: Result, other: Result) -> int | None:
    # The model is at fault, but a compiler that used to refuse it and now dies got worse.
    if result.outcome == Outcome.INVALID and other.outcome in DEATHS:
        return RANK[Outcome.PASS]
    # Feeding comes last: a job that we could not feed had been compiled.
    if result.outcome == Outcome.SKIPPED and result.stage == "run" and other.outcome in RANK:
        stopped_sooner = other.stage in STAGES[: STAGES.index("run")]
        return RANK[Outcome.PASS] if stopped_sooner else None
    return RANK.get(result.outcome)


def _new_faults(better: Result, worse: Result, goal: str) -> list[Fault]:
    """Verdicts that turned from ok to failed, but for the one that the outcome already reports."""
    passes = {(short_name(f["pass_name"]), f["checker"]) for f in better.faults}
    gists = {gist(fault["diagnostic"]) for fault in better.faults}
    return [
        fault
        for fault in worse.faults
        if fault["checker"] in better.checkers
        and STAGES.index(fault["stage"] or goal) <= STAGES.index(goal)
        and (short_name(fault["pass_name"]), fault["checker"]) not in passes
        and gist(fault["diagnostic"]) not in gists
        and not (worse.outcome == Outcome.ILL_TYPED and worse.pass_name == fault["pass_name"])
    ]


def _lost_composites(better: Result, worse: Result) -> list[tuple[str, int, int]]:
    if better.composites is None or worse.composites is None:
        return []
    counts = [(name, had, worse.composites.get(name, 0)) for name, had in better.composites.items()]
    return [(name, had, has) for name, had, has in counts if has < had]
