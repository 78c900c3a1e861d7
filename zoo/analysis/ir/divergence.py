"""Where one job's IR first differs between two builds."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from zoowatch.zoo.analysis.ir.timeline import has_failed
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.results import Attempt, PassRun, Result

Pair = tuple[PassRun | None, PassRun | None]
MERE_DIFFERENCE = "That is only a difference, and need not be the cause of a failure."
_NEAR = 4  # rows
_MOST_FLAT = 1_000  # runs that are matched as one list, which takes quadratic time


def in_order_of_ending(runs: Sequence[PassRun]) -> list[PassRun]:
    """Order `runs` by their outputs, so that a pass comes after the passes inside it."""
    ordered: list[PassRun] = []
    waiting: list[PassRun] = []
    for run in runs:
        while waiting and waiting[-1].depth >= run.depth:
            ordered.append(waiting.pop())
        waiting.append(run)
    return ordered + waiting[::-1]


def aligned(old: Sequence[PassRun], new: Sequence[PassRun]) -> list[tuple[PassRun, PassRun]]:
    """Pair the runs that both builds have, in the order of their outputs."""
    old_by_end = in_order_of_ending(old)
    if max(len(old), len(new)) <= _MOST_FLAT:
        new_by_end = in_order_of_ending(new)
        matches = _same_names(old_by_end, new_by_end)
        return [(old_by_end[in_old], new_by_end[in_new]) for in_old, in_new in matches]
    partners = {old[in_old].seq: new[in_new] for in_old, in_new in _matches(old, new)}
    return [(run, partners[run.seq]) for run in old_by_end if run.seq in partners]


def _same_names(old: Sequence[PassRun], new: Sequence[PassRun]) -> list[tuple[int, int]]:
    """Match the two lists by the runs' names, and return each match's two indexes."""
    old_names = [short_name(run.name) for run in old]
    new_names = [short_name(run.name) for run in new]
    if old_names == new_names:
        return [(index, index) for index in range(len(old))]
    matches = []
    for block in SequenceMatcher(None, old_names, new_names, autojunk=False).get_matching_blocks():
        for offset in range(block.size):
            matches.append((block.a + offset, block.b + offset))
    return matches


def _matches(old: Sequence[PassRun], new: Sequence[PassRun]) -> list[tuple[int, int]]:
    """Return the indexes of the runs that match, in the order of starting.

    Of long lists, the outermost runs are matched first, and then what is inside each match.
    """
    if max(len(old), len(new)) <= _MOST_FLAT or not old or not new:
        return _same_names(old, new)
    old_spans = _outermost_spans(old)
    new_spans = _outermost_spans(new)
    old_outermost = [old[start] for start, _ in old_spans]
    new_outermost = [new[start] for start, _ in new_spans]
    matches = []
    for old_number, new_number in _same_names(old_outermost, new_outermost):
        old_start, old_end = old_spans[old_number]
        new_start, new_end = new_spans[new_number]
        matches.append((old_start, new_start))
        for in_old, in_new in _matches(old[old_start + 1 : old_end], new[new_start + 1 : new_end]):
            matches.append((old_start + 1 + in_old, new_start + 1 + in_new))
    return matches


def _outermost_spans(runs: Sequence[PassRun]) -> list[tuple[int, int]]:
    """Return the index of each outermost run, with the index at which the runs inside it end."""
    starts = [index for index, run in enumerate(runs) if run.depth <= runs[0].depth]
    return list(pairwise([*starts, len(runs)]))


def first_difference(
    old: Sequence[PassRun], new: Sequence[PassRun]
) -> tuple[PassRun, PassRun] | None:
    """Find the first pass whose outputs' fingerprints differ, or that ended on one build only."""
    for before, after in aligned(old, new):
        if (before.wall_ms is None) != (after.wall_ms is None):
            return before, after
        if before.fingerprint and after.fingerprint and before.fingerprint != after.fingerprint:
            return before, after
    return None


def side_by_side(ours: Sequence[PassRun], theirs: Sequence[PassRun]) -> list[Pair]:
    """Lay out every run of both in the order of starting, with those that match in one row."""
    rows: list[Pair] = []
    next_ours = next_theirs = 0
    for in_ours, in_theirs in _matches(ours, theirs):
        rows += _unmatched_rows(ours[next_ours:in_ours], theirs[next_theirs:in_theirs])
        rows.append((ours[in_ours], theirs[in_theirs]))
        next_ours = in_ours + 1
        next_theirs = in_theirs + 1
    return rows + _unmatched_rows(ours[next_ours:], theirs[next_theirs:])


def _unmatched_rows(ours: Sequence[PassRun], theirs: Sequence[PassRun]) -> list[Pair]:
    rows: list[Pair] = [(run, None) for run in ours]
    rows += [(None, run) for run in theirs]
    return rows


def blamed_run(runs: Sequence[PassRun], result: Result | Attempt) -> PassRun | None:
    """Find the run that `result` blames: of those with that name, the failed or the only one."""
    name = result.pass_name or _first_unusual_fault(result)
    named = [run for run in runs if run.name == name]
    for run in named:
        if has_failed(run):
            return run
    return named[0] if len(named) == 1 else None


def _first_unusual_fault(result: Result | Attempt) -> str | None:
    for fault in result.faults:
        if not fault["usual"]:
            return fault["pass_name"]
    return None


def near(rows: Sequence[Pair], marked: Sequence[PassRun]) -> list[Pair]:
    """Return the `rows` that hold a `marked` run, and a few on either side."""
    marked_ids = {id(run) for run in marked}  # Two builds' runs may be equal.
    shown: set[int] = set()
    for index, (ours, theirs) in enumerate(rows):
        if id(ours) in marked_ids or id(theirs) in marked_ids:
            shown.update(range(index - _NEAR, index + _NEAR + 1))
    return [row for index, row in enumerate(rows) if index in shown]


def changing_runs(runs: Sequence[PassRun]) -> list[PassRun]:
    """Return the `runs` that changed the IR, in the order of their outputs.

    A pass that only holds such runs is left out, as its output is its last child's.
    """
    changing = []
    last = None
    for run in in_order_of_ending(runs):
        if run.fingerprint and run.fingerprint != last:
            changing.append(run)
        last = run.fingerprint or last
    return changing
