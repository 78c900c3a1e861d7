"""How many results a second one driver takes in: from Ray, through the spool, into DuckDB.

Workers send copies of one real attempt, and do nothing else. An argument is the number of
jobs, by default the limit of one command.
"""

import os
import resource
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from tests.benchmarks.copied_attempts import copy_of
from tests.support.project import ROOT
from zoowatch.runners.cli import terminal
from zoowatch.runners.cli.main import tune_process
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import Config
from zoowatch.zoo.store.packing import pack
from zoowatch.zoo.store.queries import user_query
from zoowatch.zoo.support import limits


def main(store, count):
    workspace = Workspace(Config(), store, terminal)
    plan = workspace.plan(
        JobSelection(["onnx-node:test_softmax_example"]),
        workspace.catalog.expand(["tvm@installed"]),
    )
    (job,), (resolved,) = plan.jobs, plan.builds
    with workspace.sweeping() as sweeper:
        (real,) = sweeper.executor.run_variants([(Variant(job), resolved)])
        replay = partial(copy_of, pack(replace(real, job="JOB", id="ID")))
        jobs = [replace(job, target=str(number)) for number in range(count)]
        with patch("zoowatch.runners.cluster.jobs.run_job", replay):
            wall, cpu = time.monotonic(), time.process_time()
            sweeper.run(jobs, [resolved])
            wall, cpu = time.monotonic() - wall, time.process_time() - cpu
    assert {each.outcome for each in sweeper.results_for(jobs)} == {"pass"}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    stored = user_query(workspace.store, "SELECT count(*) FROM raw.pass_runs")[1]
    assert stored == [(count * len(real.passes),)]
    print(f"{count:,} results, each with {len(real.passes)} pass runs")
    print(f"  {count / wall:.0f} a second")
    print(f"  the driver's CPU: {cpu / count * 1000:.2f} ms for each")
    print(f"  its peak, with reading them back: {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    tune_process()
    os.environ["PYTHONPATH"] = str(ROOT)  # The workers import `copy_of`.
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "results.duckdb"), int(sys.argv[1]) if sys.argv[1:] else limits.JOBS)
