"""One job's pass runs in a size that can be read, however many thousands they are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.results import PassRun

_NARROWEST = 0.004  # of the whole width


@dataclass
class Block:
    run: PassRun  # the first of them
    start: float  # and `end`: ms since the first run that is shown began
    end: float
    depth: int
    is_leaf: bool
    runs: int = 1  # Short neighbours share a block.


def has_failed(run: PassRun) -> bool:
    return run.wall_ms is None or run.verdict == "failed"


def ancestors(runs: Sequence[PassRun], run: PassRun) -> list[PassRun]:
    """Return the runs that `run` is inside, the outermost first."""
    parents = []
    while run.parent is not None:
        run = runs[run.parent]
        parents.append(run)
    return parents[::-1]


def subtree(runs: Sequence[PassRun], root: PassRun) -> list[PassRun]:
    """Return `root` and all the runs inside it."""
    end = root.seq + 1
    while end < len(runs) and runs[end].depth > root.depth:
        end += 1
    return list(runs[root.seq : end])


def length_of(runs: Sequence[PassRun]) -> float:
    """Return the ms that `runs` span. A pass that never ended is drawn a little past the rest."""
    if not runs:
        return 0.0
    length = max(run.start_ms + (run.wall_ms or 0) for run in runs) - runs[0].start_ms
    if any(run.wall_ms is None for run in runs):
        length *= 1.08
    return length + 0.01


def blocks_of(runs: Sequence[PassRun], width: float, marked: PassRun | None) -> list[Block]:
    """Lay `runs` out as blocks, for a timeline that is `width` ms wide.

    What lies inside a short run is left out, except for `marked` and the runs that hold it.
    """
    kept = _way_to(marked, runs)
    zero = runs[0].start_ms
    last = length_of(runs)
    least = _NARROWEST * width
    blocks: list[Block] = []
    opened: dict[int | None, Block] = {}
    joinable: dict[int | None, Block] = {}  # by parent: its last child, if that is short
    for run in runs:
        depth = run.depth - runs[0].depth
        if depth and run.parent not in opened:
            continue
        start = run.start_ms - zero
        end = last if run.wall_ms is None else start + run.wall_ms
        is_short = end - start < least and run.seq not in kept
        previous = joinable.pop(run.parent, None)
        if is_short and previous and _may_share(previous, run, start, least):
            previous.end = end
            previous.runs += 1
            joinable[run.parent] = previous
            continue
        block = Block(run, start, end, depth, is_leaf=True)
        blocks.append(block)
        if run.parent in opened:
            opened[run.parent].is_leaf = False
        if is_short:
            joinable[run.parent] = block
        else:
            opened[run.seq] = block
    return blocks


def _way_to(marked: PassRun | None, runs: Sequence[PassRun]) -> set[int]:
    """Return the `seq` of `marked` and of its ancestors, as far as they are among `runs`."""
    parents = {run.seq: run.parent for run in runs}
    way = set()
    seq = marked.seq if marked else None
    while seq is not None and seq in parents:
        way.add(seq)
        seq = parents[seq]
    return way


def _may_share(block: Block, run: PassRun, start: float, least: float) -> bool:
    return start - block.end < least and block.run.verdict == run.verdict


@dataclass
class Total:
    runs: int = 0
    self_cpu_ms: float = 0.0
    failed: int = 0


def totals_by_name(runs: Sequence[PassRun]) -> dict[str, Total]:
    totals: dict[str, Total] = defaultdict(Total)
    for run in runs:
        total = totals[short_name(run.name) or ""]
        total.runs += 1
        total.self_cpu_ms += run.self_cpu_ms or 0.0
        total.failed += has_failed(run)
    return dict(totals)
