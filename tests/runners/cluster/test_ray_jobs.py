"""A round as a Ray job, on a cluster with token auth that a node joins meanwhile."""

import os
import secrets
import subprocess
import sys
import threading
from pathlib import Path

from runners.cluster.embedded import _private_folder
from tests.support.history import Repo, python_config, save_models
from tests.support.network import free_port
from tests.support.project import ROOT, ZOOWATCH, wait_until

NEEDS = """
    cluster.wait = 90
    models.tanh.resources = { board = 1, memory = "100MiB" }
    models.abs.resources.gpu = 1
"""


def test_a_round_as_a_job_waits_for_a_board_and_reports_what_no_node_can_take(project):
    repo = Repo(project.folder / "acme")
    repo.python("start")
    project.write("job/zoowatch.toml", python_config(repo.folder) + NEEDS)
    save_models(project.folder / "job/zoo", "Tanh", "Exp", "Abs")
    project.write("ray_bootstrap_config.yaml", "{}")
    env = os.environ | {
        "HOME": str(project.folder),
        "ZOOWATCH_REAL_HOME": str(Path.home()),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
    }
    port = free_port()
    with _private_folder() as temporary:
        head = [sys.executable, ROOT / "tests/support/job_cluster.py", temporary, str(port)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        pipes["start_new_session"] = True  # The kernel shares the cores out by session.
        with subprocess.Popen(head, env=env, cwd=project.folder, **pipes) as cluster:
            assert any(line.startswith("ready") for line in cluster.stdout)

            def add_the_board():
                wait_until(
                    lambda: project.store.exists() and list(project.store.parent.glob("*.round"))
                )
                print(file=cluster.stdin, flush=True)

            threading.Thread(target=add_the_board, daemon=True).start()
            command = [
                Path(sys.executable).with_name("ray"),
                "job",
                "submit",
                "--address",
                f"http://127.0.0.1:{port}",
                "--working-dir",
                project.folder / "job",
                "--",
                ZOOWATCH,
                "watch",
                "zoo",
                "--once",
                "--follow",
                "acme@git:main",
                "--store",
                project.store,
            ]
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=400)
    assert "No verdict: 1 job untested" in done.stdout, done.stdout + done.stderr
    results = {row["model"]: row for row in project.sql("FROM results")}
    assert [results[name]["outcome"] for name in ("exp", "tanh", "abs")] == [
        "pass",
        "pass",
        "untested",
    ]
    assert "GPU 1 (at most 0)" in results["abs"]["message"]
    assert project.sql("SELECT state FROM rounds") == [{"state": "partial"}]
