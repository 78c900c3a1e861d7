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
    """The outermost first."""
    found = []
    while run.parent is not None:
        run = runs[run.parent]
        found.append(run)
    return found[::-1]


def subtree(runs: Sequence[PassRun], root: PassRun) -> list[PassRun]:
    after = range(root.seq + 1, len(runs))
    end = next((seq for seq in after if runs[seq].depth <= root.depth), len(runs))
    return list(runs[root.seq : end])


def length_of(runs: Sequence[PassRun]) -> float:
    """In ms. A pass that never ended is drawn to a little past all that did."""
    if not runs:
        return 0.0
    length = max(run.start_ms + (run.wall_ms or 0) for run in runs) - runs[0].start_ms
    return length * (1.08 if any(run.wall_ms is None for run in runs) else 1) + 0.01


def blocks_of(runs: Sequence[PassRun], width: float, marked: PassRun | None) -> list[Block]:
    """`width` is in ms. What lies inside a short run is left out, but for the way to `marked`."""
    by_seq, kept = {run.seq: run for run in runs}, set()
    marked = marked and by_seq.get(marked.seq)
    while marked:
        kept.add(marked.seq)
        marked = None if marked.parent is None else by_seq.get(marked.parent)
    zero, last, least = runs[0].start_ms, length_of(runs), _NARROWEST * width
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
            previous.end, previous.runs = end, previous.runs + 1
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
