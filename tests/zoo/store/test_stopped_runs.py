"""When a run that has stored no end counts as stopped."""

import subprocess
import sys

from zoowatch.zoo.records.results import now
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.recorder import Recorder
from zoowatch.zoo.store.runs import stored_runs

RUN = """
import sys
from pathlib import Path
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.recorder import Recorder

with Recorder(Store(Path(sys.argv[1])), "killed") as recorder:
    recorder.flush()
    print(flush=True)
    input()
"""


def states(store):
    return {run.command: run.state for run in stored_runs(store, 10)}


def test_a_killed_run_is_stopped_at_once_but_one_of_another_host_only_by_its_silence(tmp_path):
    store = Store.create(tmp_path / "results.duckdb")
    store.put({"runs": [{"id": "r", "command": "remote", "host": "far", "started_at": now()}]})
    command = [sys.executable, "-c", RUN, store.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with Recorder(store, "ended"):
            pass
        assert states(store) == {"killed": "running", "ended": "complete", "remote": "running"}
        process.kill()
    assert states(store) == {"killed": "stopped", "ended": "complete", "remote": "running"}
