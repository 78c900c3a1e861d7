"""What a session's verbose log tells."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from zoowatch_probe.job.console import LoggedPass, LogLine

_BEGINS = re.compile(r"Applying graph transformer (\S+) on step")
_ENDS = re.compile(r"GraphTransformer (\S+) modified: (\d+) with status: (.*)")
_PLACED = re.compile(r"placed on \[(\w+)\]\. Number of nodes: (\d+)")
# Older releases give no number. For a mixed graph they list each provider's nodes.
_ALL_PLACED = re.compile(r"All nodes have been placed on \[(\w+)\]")
_LISTED = re.compile(r"^ ?Provider: \[(\w+)\]: \[(.*)")


@dataclass
class Transformer(LoggedPass):
    has_changed: bool = False


def transformers_in(lines: list[LogLine], finished: bool) -> list[Transformer]:
    """Return the transformers that `lines` tell of, for a session that `finished` or did not.

    The last has no end if the log shows that it failed.
    Before release 1.32 each is logged only when it ends, so one that throws leaves no line.
    """
    passes: list[Transformer] = []
    previous = 0.0  # the time of the line before
    logs_beginnings = False
    for line in lines:
        if begins := _BEGINS.search(line.text):
            passes.append(Transformer(begins[1], line.at))
            logs_beginnings = True
        elif ends := _ENDS.search(line.text):
            if not passes or passes[-1].end is not None or passes[-1].name != ends[1]:
                passes.append(Transformer(ends[1], previous or line.at))
            passes[-1].has_changed = ends[2] != "0"
            passes[-1].end = line.at if ends[3] == "OK" else None
        previous = line.at
    # After a change it infers all types again, and stops if that fails.
    stopped_among_them = not finished and not is_past_transformers(lines)
    if logs_beginnings and stopped_among_them and passes[-1].has_changed:
        passes[-1].end = None
    ended = [transformer for transformer in passes[:-1] if transformer.end is not None]
    return ended + passes[-1:]


def is_past_transformers(lines: list[LogLine]) -> bool:
    return any("Saving initialized" in line.text for line in lines)


def placements_in(lines: list[LogLine]) -> Counter[str]:
    """Count each provider's nodes in `lines`. A whole graph of unknown size counts as one."""
    placed: Counter[str] = Counter()
    for line in lines:
        if counted := _PLACED.search(line.text):
            placed[counted[1]] += int(counted[2])
        elif whole := _ALL_PLACED.search(line.text):
            placed[whole[1]] += 1
        elif listed := _LISTED.search(line.text):
            placed[listed[1]] += listed[2].count("), ")
    return placed
