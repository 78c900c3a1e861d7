"""The kinds of regression that no result shows by itself, but only beside another build's."""

from zoowatch.zoo.analysis.verdicts import static_shapes
from zoowatch.zoo.analysis.verdicts.changes import Change, Direction, Presence
from zoowatch.zoo.analysis.verdicts.failures import (
    COMPOSITES,
    COUNTED,
    FALLBACKS,
    MOVED,
    SHAPES,
    Failure,
    counts_in,
)
from zoowatch.zoo.analysis.verdicts.signatures import Signature, short_name
from zoowatch.zoo.analysis.verdicts.unreferenced import how_outputs_moved
from zoowatch.zoo.records.results import Result
from zoowatch_probe.facts import Stage
from zoowatch_probe.static_types import includes

# For each counted kind, the stage that counts it, and what a message calls the count.
_COUNTS = {
    COMPOSITES: (Stage.TRANSFORM, "matches of the pattern"),
    FALLBACKS: (Stage.CODEGEN, "fallbacks for"),
}
RELATIVE = (*COUNTED, SHAPES, MOVED)


def relative_changes(old: Result, new: Result) -> list[Change]:
    """Return the changes of these kinds between one job's `old` and `new` results."""
    changes = []
    for kind in COUNTED:
        changes += count_changes(old, new, kind)
    losses = [lost_shapes("regression", old, new), lost_shapes("fix", new, old)]
    changes += filter(None, [*losses, moved_outputs(old, new)])
    return changes


def relative_presence(change: Change, result: Result) -> Presence:
    """Decide whether `result` is as much worse than the better side of `change`."""
    if change.kind == SHAPES:
        return _presence_of_lost_shapes(change, result)
    if change.kind == MOVED:
        return _presence_of_move(change, result)
    return _presence_of_count(change, result)


def count_changes(old: Result, new: Result, kind: str) -> list[Change]:
    """Return a change for each name whose count of that `kind` differs from `old` to `new`."""
    old_counts = counts_in(old, kind)
    new_counts = counts_in(new, kind)
    if old_counts is None or new_counts is None:
        return []
    stage, counted = _COUNTS[kind]
    changes = []
    for name in sorted(old_counts.keys() | new_counts.keys()):
        old_count = old_counts.get(name, 0)
        new_count = new_counts.get(name, 0)
        if old_count == new_count:
            continue
        change = Change(
            direction="regression" if _is_worse(kind, new_count, old_count) else "fix",
            signature=Signature(kind, stage, None, name),
            pass_name=None,
            message=f"{counted} {name} went from {old_count} to {new_count}",
            old=old,
            new=new,
        )
        changes.append(change)
    return changes


def _is_worse(kind: str, count: int, other: int) -> bool:
    if kind == COMPOSITES:
        return count < other
    return count > other


def _presence_of_count(change: Change, result: Result) -> Presence:
    counts = counts_in(result, change.kind)
    if counts is None:
        return Presence.MASKED
    name = change.signature.gist
    better_counts = counts_in(change.better, change.kind) or {}
    if _is_worse(change.kind, counts.get(name, 0), better_counts.get(name, 0)):
        return Presence.PRESENT
    return Presence.ABSENT


def lost_shapes(direction: Direction, better: Result, worse: Result) -> Change | None:
    """Return the change between `better` and `worse`, if that lacks types which `better` knew."""
    lost = static_shapes.lost_types(better, worse)
    if not lost:
        return None
    pass_name = static_shapes.losing_pass(better, lost[0])
    signature = Signature(SHAPES, None, short_name(pass_name), lost[0]["operator"])
    failure = Failure(signature, pass_name, static_shapes.message_on(lost), worse)
    return Change.of(direction, failure, better)


def _presence_of_lost_shapes(change: Change, result: Result) -> Presence:
    lost = static_shapes.lost_types(change.better, change.failure.result)
    for unknown in static_shapes.lost_types(change.better, result):
        if any(includes(unknown, other) or includes(other, unknown) for other in lost):
            return Presence.PRESENT
    if static_shapes.vouches(result) and all(static_shapes.knows(result, part) for part in lost):
        return Presence.ABSENT
    return Presence.MASKED


def moved_outputs(old: Result, new: Result) -> Change | None:
    """Return the change of a job with no reference, if its outputs moved from `old` to `new`."""
    how = how_outputs_moved(old, new)
    if how is None:
        return None
    message = f"With no reference, its outputs are compared with the old build's. {how}"
    return Change("regression", Signature(MOVED, Stage.COMPARE, None, ""), None, message, old, new)


def _presence_of_move(change: Change, result: Result) -> Presence:
    if result.checksums is None:
        return Presence.MASKED
    return Presence.PRESENT if how_outputs_moved(change.better, result) else Presence.ABSENT
