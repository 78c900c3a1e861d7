"""How many results a second one driver takes in: from Ray, through the spool, into DuckDB.

Workers send copies of one real attempt, and do nothing else.
"""

import tempfile
import time
import uuid
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from runners.cli import terminal
from runners.sweep.executor import Variant
from runners.sweep.plan import JobSelection
from runners.sweep.workspace import Workspace
from zoo.config import Config
from zoo.store.queries import user_query

RESULTS = 10_000


def main(store):
    workspace = Workspace(Config(), store, terminal)
    plan = workspace.plan(
        JobSelection(["onnx-node:test_softmax_example"]),
        workspace.catalog.expand(["tvm@installed"]),
    )
    (job,), (resolved,) = plan.jobs, plan.builds
    with workspace.sweeping() as sweeper:
        request = sweeper.executor.request_for(Variant(job), resolved)
        ((real,),) = sweeper.executor.run_requests([(resolved, [request])])

        def replay(_, requests):
            for each in requests:
                yield [replace(real, job=each.key, id=uuid.uuid4().hex)]

        jobs = [replace(job, target=str(number)) for number in range(RESULTS)]
        with patch("runners.cluster.scheduler.run_batch", replay):
            wall, cpu = time.monotonic(), time.process_time()
            sweeper.run(jobs, [resolved])
            wall, cpu = time.monotonic() - wall, time.process_time() - cpu
    stored = user_query(workspace.store, "SELECT count(*) FROM passes")[1]
    assert stored == [(RESULTS * len(real.passes),)]
    print(f"{RESULTS / wall:.0f} results a second, each with {len(real.passes)} pass runs")
    print(f"the driver's CPU: {cpu / RESULTS * 1000:.1f} ms for each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "results.duckdb"))
