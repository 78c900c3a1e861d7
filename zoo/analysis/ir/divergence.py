"""Where one job's IR first differs between two builds."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from zoowatch.zoo.analysis.ir.timeline import has_failed
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.results import Attempt, PassRun, Result

Pair = tuple[PassRun | None, PassRun | None]
_NEAR = 4  # rows
_MOST_FLAT = 1_000  # runs that are matched as one list, which takes quadratic time


def in_order_of_ending(runs: Sequence[PassRun]) -> list[PassRun]:
    """A pass's output comes after that of the passes inside it."""
    ordered: list[PassRun] = []
    waiting: list[PassRun] = []
    for run in runs:
        while waiting and waiting[-1].depth >= run.depth:
            ordered.append(waiting.pop())
        waiting.append(run)
    return ordered + waiting[::-1]


def aligned(old: Sequence[PassRun], new: Sequence[PassRun]) -> list[tuple[PassRun, PassRun]]:
    """The runs that both builds have, in the order of their outputs."""
    sides = in_order_of_ending(old), in_order_of_ending(new)
    if max(len(old), len(new)) <= _MOST_FLAT:
        return [(sides[0][a], sides[1][b]) for a, b in _same_names(*sides)]
    partners = {old[a].seq: new[b] for a, b in _matches(old, new)}
    return [(run, partners[run.seq]) for run in sides[0] if run.seq in partners]


def _same_names(old: Sequence[PassRun], new: Sequence[PassRun]) -> list[tuple[int, int]]:
    names = [[short_name(run.name) for run in side] for side in (old, new)]
    if names[0] == names[1]:
        return [(index, index) for index in range(len(old))]
    blocks = SequenceMatcher(None, names[0], names[1], autojunk=False).get_matching_blocks()
    return [(a + i, b + i) for a, b, size in blocks for i in range(size)]


def _matches(old: Sequence[PassRun], new: Sequence[PassRun]) -> list[tuple[int, int]]:
    """Indexes, in the order of starting. Of long lists, the outermost runs are matched first."""
    if max(len(old), len(new)) <= _MOST_FLAT or not old or not new:
        return _same_names(old, new)
    ours, theirs = (
        [*(i for i, run in enumerate(side) if run.depth <= side[0].depth), len(side)]
        for side in (old, new)
    )
    found = []
    for a, b in _same_names([old[i] for i in ours[:-1]], [new[i] for i in theirs[:-1]]):
        one, other = ours[a] + 1, theirs[b] + 1
        inside = _matches(old[one : ours[a + 1]], new[other : theirs[b + 1]])
        found += [(ours[a], theirs[b]), *((one + i, other + j) for i, j in inside)]
    return found


def first_difference(
    old: Sequence[PassRun], new: Sequence[PassRun]
) -> tuple[PassRun, PassRun] | None:
    """The first pass whose outputs have other fingerprints, or that ended on one build only."""
    pairs = aligned(old, new)
    for before, after in pairs:
        comparable = before.fingerprint and after.fingerprint
        if (before.wall_ms is None) != (after.wall_ms is None) or (
            comparable and before.fingerprint != after.fingerprint
        ):
            return before, after
    return None


def side_by_side(ours: Sequence[PassRun], theirs: Sequence[PassRun]) -> list[Pair]:
    """Every run of both, in the order of starting, with those of one name in one row."""
    rows: list[Pair] = []
    a = b = 0
    for c, d in [*_matches(ours, theirs), (len(ours), len(theirs))]:
        rows += [(run, None) for run in ours[a:c]] + [(None, run) for run in theirs[b:d]]
        rows += zip(ours[c : c + 1], theirs[d : d + 1], strict=True)
        a, b = c + 1, d + 1
    return rows


def blamed_run(runs: Sequence[PassRun], result: Result | Attempt) -> PassRun | None:
    """Of the runs with the name that a result blames, the one that failed."""
    own = (fault["pass_name"] for fault in result.faults if not fault["usual"])
    name = result.pass_name or next(own, None)
    named = [run for run in runs if run.name == name]
    return next(filter(has_failed, named), named[0] if len(named) == 1 else None)


def near(rows: Sequence[Pair], marked: Sequence[PassRun]) -> list[Pair]:
    places = [i for i, row in enumerate(rows) if any(run is each for run in row for each in marked)]
    return [row for i, row in enumerate(rows) if any(abs(i - at) <= _NEAR for at in places)]


def changing_runs(runs: Sequence[PassRun]) -> list[PassRun]:
    """Those whose output is new, in the order of their outputs. What only holds them is not."""
    changing, last = [], None
    for run in in_order_of_ending(runs):
        if run.fingerprint and run.fingerprint != last:
            changing.append(run)
        last = run.fingerprint or last
    return changing
