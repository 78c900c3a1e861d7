"""`zoowatch reduce` beside Polygraphy's `debug reduce`, on five real failures of TVM."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

from tests.benchmarks.environments import beside_release
from tests.support import large_networks as networks
from tests.support.models import all_values
from tests.support.project import Project
from zoowatch.runners.cluster.source_links import link_packages
from zoowatch.zoo.suites.graph import Graph

OLD, NEW = "0.25.0.post1", "0.27.0.post1"
# The network, its release and pipeline, its outcome, and words of its error.
FAILURES = [
    (networks.shared_composites, OLD, "composite", "mismatch", ""),
    (networks.ignored_attribute, NEW, "default", "mismatch", ""),
    (networks.integer_exponent, NEW, "default", "ill-typed", "must have the same datatype"),
    (networks.integer_power, NEW, "default", "error", "power only applies to float"),
    (networks.pooling_indices, NEW, "default", "error", "Missing outputs during conversion"),
]
TOOLS = ["polygraphy==0.53.6", "onnx-graphsurgeon==0.6.1", "onnxruntime", "sympy"]


def with_polygraphy(programs, path, failure):
    """Nodes and seconds after bisecting, and after the linear pass that its manual advises."""
    inputs = {"image": Graph("image").draw(1, 8, 8, 8, fan_in=1).astype("float32")}
    np.savez(path.parent / "values.npz", **all_values(onnx.load(path), inputs))
    check = [programs / "python", Path(__file__).with_name("reduce_check.py")]
    check += ["polygraphy_debug.onnx", "values.npz", json.dumps(failure)]
    sources = path.parent / f"{path.stem}-sources"
    link_packages(sources)
    variables = os.environ | {"PYTHONPATH": str(sources)}
    # A check that does not see the failure would leave every node, and flatter zoowatch.
    whole = subprocess.run([*check[:2], path, *check[3:]], cwd=path.parent, env=variables)
    assert whole.returncode == 42, whole
    began = time.monotonic()
    for mode in ("bisect", "linear"):
        source, path = path, path.with_name(f"{mode}.onnx")
        command = [programs / "polygraphy", "debug", "reduce", source, "--mode", mode, "-o", path]
        subprocess.run(
            [*command, "--fail-code", "42", "--check", *check],
            cwd=path.parent,
            env=variables,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        yield len(onnx.load(path).graph.node), time.monotonic() - began


def with_zoowatch(project, path, version, pipeline):
    """Nodes, the seconds until there were so few, and the seconds of the whole command."""
    arguments = [path, "--bad", f"tvm@{version}", "--pipeline", pipeline, "--out", path.stem]
    began, reached = time.monotonic(), {}
    process = project.start("reduce", *arguments, "--json")
    for words in map(str.split, process.stderr):
        if words and words[0].isdigit():
            reached.setdefault(int(words[0]), time.monotonic() - began)
    summary = json.loads(process.communicate()[0])
    assert summary["reproduces"], summary
    nodes = summary["nodes"]["after"]
    return nodes, reached[nodes], time.monotonic() - began


def main(project):
    for build, version, pipeline, outcome, words in FAILURES:
        path = networks.save(project.folder, build)
        (result,) = project.run(path, "--build", f"tvm@{version}", "--pipeline", pipeline).values()
        assert result["outcome"] == outcome and words in result["message"], result
        nodes, early, whole = with_zoowatch(project, path, version, pipeline)
        failure = {"pipeline": pipeline, "outcome": outcome, "words": words}
        bisected, (theirs, slow) = with_polygraphy(
            beside_release(project, version, *TOOLS), path, failure
        )
        print(
            f"{build.__name__}: zoowatch {nodes} nodes after {early:.0f} s, ends after "
            f"{whole:.0f} s; Polygraphy {bisected[0]} after {bisected[1]:.0f} s, {theirs} after "
            f"{slow:.0f} s; ratio {early / slow:.2f}, and {whole / slow:.2f} to the end",
            flush=True,
        )


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        main(Project(Path(scratch)))
