"""A real Ray cluster with token auth, whose nodes each have a cache of their own."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from zoowatch.runners.cluster.embedded import _private_folder


class LocalCluster(ExitStack):
    def __init__(self, folder, head, python=(sys.executable,), without=()):
        """`without` names variables that the nodes do not get."""
        super().__init__()
        self.folder = folder
        self.env = {  # for whoever uses it
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
        }
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        own = {"HOME": str(folder), "ZOOWATCH_REAL_HOME": str(Path.home())}
        own["RAY_worker_niceness"] = "0"  # Else other tests would starve the workers.
        own["RAY_agent_register_timeout_ms"] = "300000"
        own["RAY_worker_register_timeout_seconds"] = "300"
        env = {name: value for name, value in os.environ.items() if name not in without}
        script = shutil.copy(Path(__file__).with_name("cluster_nodes.py"), folder)
        temporary = self.enter_context(_private_folder())
        self._process = subprocess.Popen(
            [*python, script, folder, temporary, json.dumps(head)],
            cwd=folder,
            env=env | self.env | own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # The kernel shares the cores out by session.
        )
        self.enter_context(self._process)
        self.callback(self._process.communicate, timeout=120)
        self.address = self._answer()

    def call(self, function, **options):
        """One of cluster_nodes.py."""
        print(json.dumps([function, options]), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self):
        line = next((each for each in self._process.stdout if each.startswith("answer ")), None)
        assert line, "the cluster has ended"
        return json.loads(line.removeprefix("answer "))
