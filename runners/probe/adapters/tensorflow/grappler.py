"""Grappler: checks of its dumped graphs, the cost of a failed optimizer, and its switches."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Sequence

import tensorflow as tf
from google.protobuf import text_format

from zoowatch_probe.adapters.tensorflow.logs import DumpedGraph
from zoowatch_probe.job.console import LoggedPass
from zoowatch_probe.trace import Inspection, fingerprint_of

_ABOUT_TYPES = re.compile(
    r"[Dd]imension|[Ss]hape must|incompatible with expected|must be rank|not found|[Uu]nknown input"
)
# For each optimizer, as the log names it: the field of RewriterConfig that turns it off, and how.
_SWITCHES = {
    "arithmetic_optimizer": ("arithmetic_optimization", "OFF"),
    "common_subgraph_elimination": ("common_subgraph_elimination", "OFF"),
    "constant_folding": ("constant_folding", "OFF"),
    "dependency_optimizer": ("dependency_optimization", "OFF"),
    "function_optimizer": ("function_optimization", "OFF"),
    "implementation_selector": ("implementation_selector", "OFF"),
    "layout": ("layout_optimizer", "OFF"),
    "loop_optimizer": ("loop_optimization", "OFF"),
    "memory_optimizer": ("memory_optimization", "NO_MEM_OPT"),
    "model_pruner": ("disable_model_pruning", True),
    "remapper": ("remapping", "OFF"),
    "shape_optimizer": ("shape_optimization", "OFF"),
    "tfg_optimizer": ("disable_tfg_optimizer", True),
}


def switches_against(optimizers: Sequence[str]) -> dict[str, Any] | None:
    """Return the RewriterConfig's fields that turn `optimizers` off, or None if it lacks one."""
    fields = tf.compat.v1.GraphOptions().rewrite_options.DESCRIPTOR.fields_by_name
    switches = {}
    for name in optimizers:
        field, value = _SWITCHES.get(name, (None, None))
        if field is None or field not in fields:
            return None
        switches[field] = value
    return switches


def diagnose(graph: Any) -> str | None:
    """Return what is wrong with the shapes and dtypes of `graph`, or "" if nothing is.

    Importing a graph infers them. Returns None if the import fails for another reason.
    """
    for node in graph.node:
        node.device = ""
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(graph, name="")
    except Exception as error:
        if _ABOUT_TYPES.search(str(error)):
            return str(error)[:2000]
        return None
    return ""


@lru_cache(maxsize=None)
def is_trusted() -> bool:
    """Say whether `diagnose` accepts a known-good graph and rejects a known-bad one."""

    def sample(size: int) -> Any:
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, [2], "x")
            y = tf.compat.v1.placeholder(tf.float32, [2], "y")
            tf.add(x, y)
        definition = graph.as_graph_def()
        definition.node[0].attr["shape"].shape.dim[0].size = size
        return definition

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
        messages = [*graph.node, *graph.library.function]
        parts = sorted(message.SerializeToString(deterministic=True) for message in messages)
        fingerprint = fingerprint_of(b"".join(parts))
        if fingerprint not in self._known:
            self._known[fingerprint] = diagnose(graph) if is_trusted() else None
        return Inspection({"graph": self._known[fingerprint]}, fingerprint, graph)


def as_pass(
    graph: DumpedGraph,
    inspect: Callable[[str | None], Inspection],
    usual_order: Callable[[], list[str]],
    is_open: bool,
) -> LoggedPass:
    """Return Grappler's work on `graph` as one pass, with its optimizers inside.

    `inspect` checks a dump, and `usual_order` gives the optimizers of a healthy graph. `is_open`
    says that the log ends here with the process's death.
    """
    before = inspect(graph.dump)
    # A graph that our check cannot take even before any pass says nothing about the passes.
    checkable = before.checks == {"graph": ""}
    whole = LoggedPass("MetaOptimizer", graph.start, graph.start)
    for index, step in enumerate(graph.steps):
        after = inspect(step.dump)
        if not checkable:
            after = after._replace(checks={})
        logged = LoggedPass(
            step.name, step.start, step.end, inspection=after, before=whole.inspection
        )
        if step.failure:
            went_on = graph.finished or index + 1 < len(graph.steps)
            logged.swallowed = _explained(graph, step.name, step.failure, went_on, usual_order)
        else:
            whole.inspection = after
        whole.inside.append(logged)
    # Take off the time of our dumps, or it would count as Grappler's own.
    whole.end = max([graph.start, *(step.end - graph.dumping for step in graph.steps)])
    if is_open and not graph.finished:
        whole.end = None
        if graph.running:
            whole.inside.append(LoggedPass(graph.running, graph.start))
    elif graph.complaint and not graph.finished and graph.steps:
        # A repeated failure is not logged by name, but it is the next one's.
        later = _after(graph.steps[-1].name, usual_order())
        name = later[0] if later else "an optimizer"
        message = _explained(graph, name, graph.complaint, went_on=False, usual_order=usual_order)
        whole.inside.append(LoggedPass(name, graph.steps[-1].end, swallowed=message))
    return whole


def _after(name: str, order: list[str]) -> list[str]:
    if name not in order:
        return []
    return order[order.index(name) + 1 :]


def _explained(
    graph: DumpedGraph, name: str, failure: str, went_on: bool, usual_order: Callable[[], list[str]]
) -> str:
    if went_on:
        return f"{failure}\nGrappler went on with its other passes for {graph.name}."
    skipped = ", ".join(_after(name, usual_order())) or "all later passes"
    return f"{failure}\nSkipped because of it, for {graph.name}: {skipped}."
