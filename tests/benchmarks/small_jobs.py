"""`run generated` on ONNX Runtime, whose jobs take milliseconds, beside a bare fork loop.

An argument names other models, such as `generated-core`.
"""

import os
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.sweep_time import quietly, seconds
from tests.support.project import ROOT, Project
from zoowatch.runners.cli import terminal
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.references import case_file
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import Config

BUILD = "onnxruntime@installed"


def main(project, suite="generated"):
    def sweep(store, *flags):
        project.zoowatch("run", suite, "--build", BUILD, "--store", store, *flags)

    # ONNX Runtime lacks this pipeline and every job is skipped, so it only fills the caches.
    sweep("skipped.duckdb", "--pipeline", "xla")
    workspace = Workspace(Config(), project.folder / "skipped.duckdb", terminal)
    models = workspace.plan(
        JobSelection([suite]), workspace.catalog.expand([BUILD])
    ).selection.models
    listed = project.write("jobs.txt", "\n".join(f"{m.path}\t{case_file(m)}" for m in models))

    ours = seconds(sweep, project.store)
    loop = [sys.executable, "-m", "tests.benchmarks.bare_onnxruntime_loop", listed]
    bare = seconds(quietly, loop, ROOT)
    (counts,) = project.sql("SELECT count(*) FILTER (outcome = 'pass') AS passed FROM results")
    print(f"{len(models):,} jobs, of which {counts['passed']:,} pass: zoowatch {ours:.0f} s")
    print(f"  the floor {bare:.0f} s: {ours / bare:.2f}×")


if __name__ == "__main__":
    os.environ["ZOOWATCH_CONFIRM"] = "no"
    with tempfile.TemporaryDirectory() as scratch:
        main(Project(Path(scratch)), *sys.argv[1:])
