"""Checks the graphs that Grappler dumped, and says what a failed optimizer cost."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable

import tensorflow as tf
from google.protobuf import text_format

from zoowatch_probe.adapters.tensorflow.logs import DumpedGraph
from zoowatch_probe.job.console import LoggedPass
from zoowatch_probe.trace import Inspection, fingerprint_of

_ABOUT_TYPES = re.compile(
    r"[Dd]imension|[Ss]hape must|incompatible with expected|must be rank|not found|[Uu]nknown input"
)


def diagnose(graph: Any) -> str | None:
    """Importing a graph infers its shapes and dtypes. None where it fails for another reason."""
    for node in graph.node:
        node.device = ""
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(graph, name="")
    except Exception as error:
        return str(error)[:2000] if _ABOUT_TYPES.search(str(error)) else None
    return ""


@lru_cache(maxsize=None)
def is_trusted() -> bool:
    def sample(size: int) -> Any:
        with tf.Graph().as_default() as graph:
            tf.add(*(tf.compat.v1.placeholder(tf.float32, [2], name) for name in "xy"))
        made = graph.as_graph_def()
        made.node[0].attr["shape"].shape.dim[0].size = size
        return made

    return diagnose(sample(2)) == "" and bool(diagnose(sample(3)))


class GraphInspector:
    def __init__(self) -> None:
        self._known: dict[str, str | None] = {}  # by fingerprint: most passes change nothing

    def inspect(self, dump: str | None) -> Inspection:
        graph = tf.compat.v1.GraphDef()
        try:
            content = Path(str(dump)).read_bytes()
            if str(dump).endswith(".pb"):
                graph.ParseFromString(content)
            else:
                text_format.Parse(content, graph)
        except Exception:
            return Inspection({})
        parts = sorted(
            p.SerializeToString(deterministic=True) for p in [*graph.node, *graph.library.function]
        )
        mark = fingerprint_of(b"".join(parts))
        if mark not in self._known:
            self._known[mark] = diagnose(graph) if is_trusted() else None
        return Inspection({"graph": self._known[mark]}, mark, graph)


def as_pass(
    graph: DumpedGraph,
    inspect: Callable[[str | None], Inspection],
    usual_order: Callable[[], list[str]],
    is_open: bool,
) -> LoggedPass:
    """`is_open`: the process died here. `usual_order` gives the optimizers of a healthy graph."""
    before = inspect(graph.dump)
    # A graph that our check cannot take even before any pass says nothing about the passes.
    checkable = before.checks == {"graph": ""}
    whole = LoggedPass("MetaOptimizer", graph.start, graph.start)
    for index, step in enumerate(graph.steps):
        seen = inspect(step.dump)
        seen = seen if checkable else seen._replace(checks={})
        done = LoggedPass(step.name, step.start, step.end, None, seen, whole.inspection)
        if step.failure:
            went_on = graph.finished or bool(graph.steps[index + 1 :])
            done.swallowed = _explained(graph, step.name, step.failure, went_on, usual_order)
        else:
            whole.inspection = seen
        whole.inside.append(done)
    # Less our dumps, or they would be its own time.
    whole.end = max([graph.start, *(step.end - graph.dumping for step in graph.steps)])
    if is_open and not graph.finished:
        whole.end = None
        whole.inside += [LoggedPass(name, graph.start) for name in filter(None, [graph.running])]
    elif graph.complaint and not graph.finished and graph.steps:
        # A repeated failure is not logged by name, but it is the next one's.
        name = next(iter(_after(graph.steps[-1].name, usual_order())), "an optimizer")
        message = _explained(graph, name, graph.complaint, False, usual_order)
        whole.inside.append(LoggedPass(name, graph.steps[-1].end, swallowed=message))
    return whole


def _after(name: str, order: list[str]) -> list[str]:
    return order[order.index(name) + 1 :] if name in order else []


def _explained(
    graph: DumpedGraph, name: str, failure: str, went_on: bool, usual_order: Callable[[], list[str]]
) -> str:
    if went_on:
        return f"{failure}\nGrappler went on with its other passes for {graph.name}."
    skipped = ", ".join(_after(name, usual_order())) or "all later passes"
    return f"{failure}\nSkipped because of it, for {graph.name}: {skipped}."
