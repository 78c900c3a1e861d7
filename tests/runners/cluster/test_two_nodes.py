"""Nodes that have only Ray, git, uv and a C compiler, and do not see the driver's files."""

import json
import os
import secrets
import shlex
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from runners.builds.packages.uv import uv
from runners.cluster.embedded import _private_folder
from tests.support.history import native_repo, save_models
from tests.support.project import INSTALLED, ROOT, own_mounts, wait_until

OPERATORS = ["Relu", "Tanh", "Sigmoid", "Exp", "Abs", "Neg"]


def hiding(*folders):
    """A command prefix under which these folders are empty."""
    mounts = "".join(f"mount -t tmpfs none {shlex.quote(str(folder))} && " for folder in folders)
    return [*own_mounts(), "sh", "-c", f'{mounts}exec "$@"', "-"]


@pytest.fixture
def cluster(project, cache, tmp_path_factory):
    nodes = tmp_path_factory.mktemp("nodes")
    python = nodes / "ray/bin/python"
    assert not uv("venv", "--python", sys.executable, nodes / "ray").code
    wanted = [f"{name}=={metadata.version(name)}" for name in ("ray", "uv")]
    assert not uv("pip", "install", "--python", python, *wanted).code
    (nodes / "ray_bootstrap_config.yaml").write_text("{}")
    script = nodes / "two_nodes.py"
    script.write_text((ROOT / "tests/support/two_nodes.py").read_text())
    project.env = {
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
    }
    homes = {
        "PYTHONDONTWRITEBYTECODE": "",
        "HOME": str(nodes),
        "ZOOWATCH_REAL_HOME": str(Path.home()),
    }
    env = os.environ | project.env | homes
    del env["UV_CONSTRAINT"]  # The nodes cannot see that file, and get their pins from the driver.
    with (
        _private_folder() as temporary,
        subprocess.Popen(
            [
                *hiding(project.folder, cache, ROOT),
                python,
                script,
                nodes / "one",
                nodes / "two",
                temporary,
            ],
            cwd=nodes,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # The kernel shares the cores out by session.
        ) as process,
    ):
        process.address = next(
            line for line in process.stdout if line.startswith("address")
        ).split()[1]
        process.folder = nodes
        yield process
        process.communicate(timeout=60)


def test_everything_travels_a_commit_is_built_once_and_a_dead_node_costs_no_result(
    project, cluster
):
    log = cluster.folder / "builds.log"
    repo = native_repo(project, log)
    repo.python("tidy")
    save_models(project.folder / "zoo", *OPERATORS)
    # Each job says where it runs, and the second node's third waits there to be killed.
    marker = f"""
        import os, pathlib, time, numpy
        def mark():
            node = pathlib.Path(numpy.__file__).relative_to({str(cluster.folder)!r}).parts[0]
            with open({str(cluster.folder / "ran on")!r}, "a+") as file:
                print(node, file=file, flush=True)
                file.seek(0)
                if node == "two" and file.read().count("two") >= 3:
                    time.sleep(600)
                time.sleep(0 if node == "two" or "two" in open(file.name).read() else 3)
            return lambda module: module
    """
    project.write("marker.py", marker)
    config = project.folder / "zoowatch.toml"
    config.write_text(config.read_text().replace('rewrite"]', 'rewrite", "marker.py:mark"]'))

    builds = ["--build", f"acme@git:{repo.ids['start']}..main", "--build", "tvm@0.27.0.post1"]
    driver = project.start(
        "run", "zoo", "--pipeline", "acme", *builds[:2], "--address", cluster.address, "--json"
    )
    try:
        ran_on = cluster.folder / "ran on"
        wait_until(
            lambda: (
                driver.poll() is not None
                or (ran_on.exists() and ran_on.read_text().count("two") == 3)
            ),
            300,
        )
        print(file=cluster.stdin, flush=True)
        out, err = driver.communicate(timeout=300)
    finally:
        driver.kill()
    assert driver.returncode == 0, out + err
    assert [result["outcome"] for result in json.loads(out)["results"]] == ["pass"] * 12
    assert project.sql("SELECT attempts, count(*) AS jobs FROM results GROUP BY ALL") == [
        {"attempts": 1, "jobs": 12}
    ]
    assert ran_on.read_text().count("two") == 3
    assert len(log.read_text().splitlines()) == 1
    assert all(
        list((cluster.folder / node / "natives").glob("*/out/libacme.so"))
        for node in ("one", "two")
    )

    # A release travels as its pins. An installation cannot, and says so.
    arguments = [
        "zoo/abs.onnx",
        *builds[2:],
        "--build",
        "tvm@installed",
        "--address",
        cluster.address,
    ]
    results = project.run(*arguments, by="build", expect=3, program=INSTALLED)
    assert results["tvm@0.27.0.post1"]["outcome"] == "pass"
    assert "name a release or a commit" in results["tvm@installed"]["message"]
