"""Reads the passes of Grappler, MLIR and XLA out of TensorFlow's log. It imports no TensorFlow."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from zoowatch_probe.job.console import LoggedPass, LogLine
from zoowatch_probe.trace import Inspection

MLIR, HLO = "mlir", "hlo"  # the checkers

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
_HLO_PIPELINE = "Running HLO pass pipeline"
_HLO_VERIFIED = re.compile(r" *Invariant checker done (hlo-)?verifier")
_HLO_REFUSED = re.compile(r"Failed after (\S+)")
_MLIR_DUMP = re.compile(r"([0-9a-f]+)\.(?:.*\.)?([^.]+)_(before|after)\.mlir")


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


def mlir_passes(
    lines: list[LogLine], is_verified: bool = False, unfinished: str | None = None
) -> list[LoggedPass]:
    """From its timing reports, which have no clock: the passes are laid end to end.

    `is_verified` speaks only for the pass manager that reports first, the converter's main one.
    """
    passes: list[LoggedPass] = []
    cursor = None
    for line in lines:
        if "Execution time report" in line.text:
            cursor = max([line.at, *(each.end or 0.0 for each in passes[-1:])])
            is_verified = is_verified and not passes
        elif cursor is not None and (row := _TIMING_ROW.fullmatch(line.text)):
            if row[3] == "Total":
                cursor = None
            elif row[3] != "Rest" and not row[3].startswith(("(A)", "'")):
                seen = Inspection({MLIR: ""} if is_verified else {})
                passes.append(LoggedPass(row[3], cursor, cursor + float(row[1]), None, seen))
                cursor += float(row[1])
    if unfinished:  # The report also has the pass that failed, and those around it.
        for each in passes:
            each.inspection = Inspection({})
    return passes


def unfinished_mlir_pass(folder: Path) -> str | None:
    """The last to have a dump before it and none after."""
    dumps = filter(None, (_MLIR_DUMP.fullmatch(file.name) for file in folder.glob("*/*")))
    running: list[str] = []
    for dump in sorted(dumps, key=lambda dump: (dump[1], dump[3] == "after")):
        if dump[3] == "before":
            running.append(dump[2])
        elif dump[2] in running:
            running.remove(dump[2])
    return next((name for name in reversed(running) if "Adaptor" not in name), None)


def hlo_passes(
    lines: list[LogLine], is_verified: bool = False, error: str | None = None
) -> list[LoggedPass]:
    """A pipeline that verifies does so as it starts, and after each pass that changes anything.

    `error` is what ended the stage, if anything did.
    """
    top: list[LoggedPass] = []
    running: list[LoggedPass] = []
    last: list[LoggedPass] = []  # the last to begin, after those around it
    verifying: dict[int, bool] = {}  # by depth, of the latest pipeline there
    is_starting = False
    for line in lines:
        if line.text.startswith(_HLO_PIPELINE):
            verifying[len(running)], is_starting = False, True
        elif is_starting and _HLO_VERIFIED.match(line.text):
            verifying[len(running)] = is_verified
        elif match := _HLO_BEGINS.match(line.text):
            seen = Inspection({HLO: ""} if verifying.get(len(running)) else {})
            begun = LoggedPass(match[1], line.at, inspection=seen)
            (running[-1].inside if running else top).append(begun)
            running.append(begun)
            last, is_starting = list(running), False
        elif (match := _HLO_ENDS.match(line.text)) and any(match[1] == p.name for p in running):
            is_starting = False
            while running:
                running[-1].end = line.at
                if running.pop().name == match[1]:
                    break
    if error is not None:
        _withdraw_verdicts(last, error if is_verified else "")
    return top


def _withdraw_verdicts(last: list[LoggedPass], error: str) -> None:
    """The log is alike whether these failed or not. Only the error can say."""
    refused = _HLO_REFUSED.search(error)
    for depth, each in enumerate(last):
        each.inspection = Inspection({})
        if refused and refused[1] == each.name:
            said = error[: refused.start()].strip().splitlines() or [refused[0]]
            each.inspection = Inspection(
                {HLO: next((s for s in said if "during context" in s), said[0])}
            )
            for around in last[:depth]:
                around.end = None
