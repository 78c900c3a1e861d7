"""Reads the passes of Grappler, MLIR and XLA out of TensorFlow's log. It imports no TensorFlow."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ...console import LoggedPass, LogLine

_GRAPH = re.compile(r"Optimize GrapplerItem: item\.id=(\S*)")
_GRAPH_ENDS = re.compile(r"Optimized main graph|Optimized \d+ functions|Optimize function: ")
_TIMED = re.compile(
    r"(\w+)(?:\{.*\})?: Graph size after: .* time = (\d+(?:\.\d+)?(?:e[-+]?\d{1,2})?) ?ms"
)
_FAILED = re.compile(r"(\w+)(?:\{.*\})? failed: (.*)")
_DUMPED = re.compile(r"Dumped Graph to (.*/(before|after)_MetaOptimizer_iteration_(\d+)_(.*))")
_DUMP_NAME = re.compile(r"([A-Za-z]\w*?)(?:\{.*\})?_\d{6,}(?:_\d+)?\.pb(?:txt)?")
_STARTING = re.compile(r"Replace function library with a stub for (\w+)")
_TIMING_ROW = re.compile(r"(?: +\d+\.\d+ \( *[\d.]+%\))? +(\d+\.\d+) \( *[\d.]+%\)  ( *)(\S.*)")
_HLO_BEGINS = re.compile(r" *HLO pass (\S+)$")
_HLO_ENDS = re.compile(r"HLO pass: (\S+) time: ")


@dataclass
class OptimizerRun:
    """One optimizer on one graph."""

    name: str
    start: float
    end: float
    dump: str | None = None
    failure: str | None = None


@dataclass
class DumpedGraph:
    """One graph or function that Grappler set about."""

    name: str
    start: float
    dump: str | None = None  # before any pass
    steps: list[OptimizerRun] = field(default_factory=list)
    finished: bool = False
    running: str | None = None  # the optimizer last seen to start, and not to end
    complaint: str | None = None  # MLIR's, since the last pass
    dumping: float = 0.0  # seconds that went into dumps for us


def grappler_graphs(lines: list[LogLine]) -> list[DumpedGraph]:
    graphs: list[DumpedGraph] = []
    previous = 0.0
    for line in lines:
        if match := _GRAPH.match(line.text):
            graphs.append(DumpedGraph(match[1], line.at))
        elif graphs and not graphs[-1].finished:
            _follow(graphs[-1], line, previous)
        previous = line.at
    return graphs


def _follow(graph: DumpedGraph, line: LogLine, previous: float) -> None:
    text, last = line.text, graph.steps[-1] if graph.steps else None
    if match := _STARTING.match(text):
        graph.running = match[1]
    elif match := _TIMED.match(text):
        graph.steps.append(OptimizerRun(match[1], line.at - float(match[2]) / 1000, line.at))
        graph.running = graph.complaint = None
    elif line.level == "E" and (match := _FAILED.match(text)):
        graph.steps.append(
            OptimizerRun(match[1], previous, line.at, failure=graph.complaint or match[2])
        )
        graph.running = graph.complaint = None
    elif match := _DUMPED.match(text):
        graph.dumping += max(line.at - previous, 0.0)
        named = _DUMP_NAME.fullmatch(match[4])
        if match[2] == "before":
            graph.dump = graph.dump or match[1]
        elif named and last and last.name == named[1] and not last.dump:
            last.dump = match[1]
        elif named:  # One that had nothing to do logs no time.
            graph.steps.append(OptimizerRun(named[1], previous, previous, match[1]))
        graph.running = None
    elif line.level is None and "error: " in text and not text.startswith(" "):
        graph.complaint = graph.complaint or text.partition("error: ")[2]
    elif _GRAPH_ENDS.match(text):
        graph.finished = True


def mlir_passes(lines: list[LogLine]) -> list[LoggedPass]:
    """From its timing reports, which have no clock: the passes are laid end to end."""
    passes: list[LoggedPass] = []
    cursor = None
    for line in lines:
        if "Execution time report" in line.text:
            cursor = max([line.at, *(each.end or 0.0 for each in passes[-1:])])
        elif cursor is not None and (row := _TIMING_ROW.fullmatch(line.text)):
            if row[3] == "Total":
                cursor = None
            elif row[3] != "Rest" and not row[3].startswith(("(A)", "'")):
                passes.append(LoggedPass(row[3], cursor, cursor + float(row[1])))
                cursor += float(row[1])
    return passes


def hlo_passes(lines: list[LogLine]) -> list[LoggedPass]:
    top: list[LoggedPass] = []
    running: list[LoggedPass] = []
    for line in lines:
        if match := _HLO_BEGINS.match(line.text):
            begun = LoggedPass(match[1], line.at)
            (running[-1].inside if running else top).append(begun)
            running.append(begun)
        elif (match := _HLO_ENDS.match(line.text)) and any(match[1] == p.name for p in running):
            while running:
                running[-1].end = line.at
                if running.pop().name == match[1]:
                    break
    return top
