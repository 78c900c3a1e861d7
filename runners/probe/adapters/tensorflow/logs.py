"""Reads the passes of Grappler, MLIR and XLA out of TensorFlow's log. It imports no TensorFlow."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from zoowatch_probe.job.console import LoggedPass, LogLine
from zoowatch_probe.trace import Inspection

# The names of the checkers.
MLIR = "mlir"
HLO = "hlo"

_GRAPH = re.compile(r"Optimize GrapplerItem: item\.id=(\S*)")
_GRAPH_ENDS = re.compile(r"Optimized main graph|Optimized \d+ functions|Optimize function: ")
_TIMED = re.compile(
    r"(?P<name>\w+)(?:\{.*\})?: Graph size after: .* "
    r"time = (?P<ms>\d+(?:\.\d+)?(?:e[-+]?\d{1,2})?) ?ms"
)
_FAILED = re.compile(r"(?P<name>\w+)(?:\{.*\})? failed: (?P<reason>.*)")
_DUMPED = re.compile(
    r"Dumped Graph to (?P<path>.*/(?P<side>before|after)_MetaOptimizer_iteration_\d+_(?P<rest>.*))"
)
_DUMP_NAME = re.compile(r"([A-Za-z]\w*?)(?:\{.*\})?_\d{6,}(?:_\d+)?\.pb(?:txt)?")
_STARTING = re.compile(r"Replace function library with a stub for (\w+)")
_TIMING_ROW = re.compile(
    r"(?: +\d+\.\d+ \( *[\d.]+%\))? +(?P<seconds>\d+\.\d+) \( *[\d.]+%\)   *(?P<name>\S.*)"
)
_HLO_BEGINS = re.compile(r" *HLO pass (\S+)$")
_HLO_ENDS = re.compile(r"HLO pass: (\S+) time: ")
_HLO_PIPELINE = "Running HLO pass pipeline"
_HLO_VERIFIED = re.compile(r" *Invariant checker done (hlo-)?verifier")
_HLO_REFUSED = re.compile(r"Failed after (\S+)")
_MLIR_DUMP = re.compile(
    r"(?P<number>[0-9a-f]+)\.(?:.*\.)?(?P<name>[^.]+)_(?P<side>before|after)\.mlir"
)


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
    """Add to `graph` what `line` tells of it. `previous` is the time of the line before."""
    text = line.text
    failed = _FAILED.match(text) if line.level == "E" else None
    if match := _STARTING.match(text):
        graph.running = match[1]
    elif match := _TIMED.match(text):
        start = line.at - float(match["ms"]) / 1000
        graph.steps.append(OptimizerRun(match["name"], start, line.at))
        graph.running = graph.complaint = None
    elif failed:
        reason = graph.complaint or failed["reason"]
        graph.steps.append(OptimizerRun(failed["name"], previous, line.at, failure=reason))
        graph.running = graph.complaint = None
    elif match := _DUMPED.match(text):
        graph.dumping += max(line.at - previous, 0.0)
        if match["side"] == "before":
            graph.dump = graph.dump or match["path"]
        elif named := _DUMP_NAME.fullmatch(match["rest"]):
            _add_dump(graph, named[1], match["path"], previous)
        graph.running = None
    elif line.level is None and "error: " in text and not text.startswith(" "):
        graph.complaint = graph.complaint or text.partition("error: ")[2]
    elif _GRAPH_ENDS.match(text):
        graph.finished = True


def _add_dump(graph: DumpedGraph, optimizer: str, path: str, at: float) -> None:
    if graph.steps and graph.steps[-1].name == optimizer and not graph.steps[-1].dump:
        graph.steps[-1].dump = path
    else:  # An optimizer that had nothing to do logs no time.
        graph.steps.append(OptimizerRun(optimizer, at, at, dump=path))


def mlir_passes(
    lines: list[LogLine], is_verified: bool = False, unfinished: str | None = None
) -> list[LoggedPass]:
    """Return the passes in MLIR's timing reports, laid end to end, as those have no clock.

    `is_verified` speaks only for the pass manager that reports first, the converter's main one.
    `unfinished` names the pass that failed, if one did.
    """
    passes: list[LoggedPass] = []
    cursor = None  # when the next pass starts; None outside a report
    for line in lines:
        if "Execution time report" in line.text:
            cursor = line.at
            if passes:
                cursor = max(cursor, passes[-1].end or 0.0)
                is_verified = False
            continue
        if cursor is None:
            continue
        row = _TIMING_ROW.fullmatch(line.text)
        if not row:
            continue
        name = row["name"]
        if name == "Total":
            cursor = None
        elif name != "Rest" and not name.startswith(("(A)", "'")):
            end = cursor + float(row["seconds"])
            inspection = Inspection({MLIR: ""} if is_verified else {})
            passes.append(LoggedPass(name, cursor, end, inspection=inspection))
            cursor = end
    if unfinished:  # The report also has the pass that failed, and those around it.
        for logged in passes:
            logged.inspection = Inspection({})
    return passes


def unfinished_mlir_pass(folder: Path) -> str | None:
    """Name the last pass that has a dump in `folder` from before it, and none from after it."""
    dumps = []
    for file in folder.glob("*/*"):
        if dump := _MLIR_DUMP.fullmatch(file.name):
            dumps.append(dump)
    dumps.sort(key=lambda dump: (dump["number"], dump["side"] == "after"))
    running: list[str] = []
    for dump in dumps:
        if dump["side"] == "before":
            running.append(dump["name"])
        elif dump["name"] in running:
            running.remove(dump["name"])
    for name in reversed(running):
        if "Adaptor" not in name:
            return name
    return None


def hlo_passes(
    lines: list[LogLine], is_verified: bool = False, error: str | None = None
) -> list[LoggedPass]:
    """Return XLA's passes in the log `lines`, with those of a pipeline inside it.

    A pipeline that verifies does so as it starts, and after each pass that changes anything.
    `is_verified` says that the verifier is trusted, and `error` is what ended the stage, if
    anything did.
    """
    top: list[LoggedPass] = []
    running: list[LoggedPass] = []
    last: list[LoggedPass] = []  # the last to begin, after those around it
    verifying: dict[int, bool] = {}  # by depth, of the latest pipeline there
    is_starting = False
    for line in lines:
        if line.text.startswith(_HLO_PIPELINE):
            verifying[len(running)] = False
            is_starting = True
        elif is_starting and _HLO_VERIFIED.match(line.text):
            verifying[len(running)] = is_verified
        elif match := _HLO_BEGINS.match(line.text):
            inspection = Inspection({HLO: ""} if verifying.get(len(running)) else {})
            begun = LoggedPass(match[1], line.at, inspection=inspection)
            if running:
                running[-1].inside.append(begun)
            else:
                top.append(begun)
            running.append(begun)
            last = list(running)
            is_starting = False
        elif match := _HLO_ENDS.match(line.text):
            name = match[1]
            if any(logged.name == name for logged in running):
                is_starting = False
                _end_passes(running, name, line.at)
    if error is not None:
        _withdraw_verdicts(last, error if is_verified else "")
    return top


def _end_passes(running: list[LoggedPass], name: str, at: float) -> None:
    """End the innermost of the `running` passes that is called `name`, and all inside it."""
    while running:
        ended = running.pop()
        ended.end = at
        if ended.name == name:
            return


def _withdraw_verdicts(last: list[LoggedPass], error: str) -> None:
    """Take back the verdicts on the `last` passes, and fail the one that `error` names.

    The log is alike whether they failed or not. Only the error can say.
    """
    refused = _HLO_REFUSED.search(error)
    for depth, logged in enumerate(last):
        logged.inspection = Inspection({})
        if refused and refused[1] == logged.name:
            lines = error[: refused.start()].strip().splitlines() or [refused[0]]
            diagnostic = next((line for line in lines if "during context" in line), lines[0])
            logged.inspection = Inspection({HLO: diagnostic})
            for around in last[:depth]:
                around.end = None
