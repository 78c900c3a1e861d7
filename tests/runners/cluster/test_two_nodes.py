"""Nodes that have only Ray, git, uv and a C compiler, and do not see the driver's files."""

import json
import shlex
import sys
from importlib import metadata

import pytest

from tests.support.cluster import LocalCluster
from tests.support.history import native_repo, save_models
from tests.support.project import INSTALLED, ROOT, own_mounts, wait_until
from zoowatch.runners.builds.packages.bytecode import link_known_bytecode
from zoowatch.runners.builds.packages.uv import uv

pytestmark = [
    pytest.mark.probe,
    pytest.mark.ray,
    pytest.mark.index,
    pytest.mark.system,
    pytest.mark.two_jobs,
    pytest.mark.long,
]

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
    link_known_bytecode(nodes / "ray")
    head = {"name": "one", "num_cpus": 1, "include_dashboard": False}
    hidden = [*hiding(project.folder, cache, ROOT), python]
    # The nodes cannot see the file of constraints, and get their pins from the driver.
    with LocalCluster(nodes, head, hidden, without=["UV_CONSTRAINT"]) as made:
        made.call("add", name="two", num_cpus=1)
        project.env = made.env
        yield made


def test_everything_travels_a_commit_is_built_once_and_a_dead_node_costs_no_result(
    project, cluster
):
    log = cluster.folder / "builds.log"
    repo = native_repo(project, log)
    repo.python("tidy")
    save_models(project.folder / "zoo", *OPERATORS)
    # Each job says where it runs, and the second node's third waits there to be killed.
    # The first node's wait for that, so that Ray has to give the second some.
    marker = f"""
        import os, pathlib, time, numpy
        def mark():
            node = pathlib.Path(numpy.__file__).relative_to({str(cluster.folder)!r}).parts[0]
            with open({str(cluster.folder / "ran on")!r}, "a+") as file:
                print(node, file=file, flush=True)
                file.seek(0)
                if node == "two" and file.read().count("two") >= 3:
                    time.sleep(600)
                while node == "one" and open(file.name).read().count("two") < 3:
                    time.sleep(0.2)
            return lambda module: module
    """
    project.write("marker.py", marker)
    config = project.folder / "zoowatch.toml"
    config.write_text(config.read_text().replace('rewrite"]', 'rewrite", "marker.py:mark"]'))

    builds = ["--build", f"acme@git:{repo.ids['start']}..main", "--build", "tvm@0.25.0.post1"]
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
        cluster.call("kill", name="two")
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

    # A release travels as its pins; this one has failed checks for the node to judge.
    # An installation cannot travel, and says so.
    arguments = [
        "zoo/abs.onnx",
        *builds[2:],
        "--build",
        "tvm@installed",
        "--address",
        cluster.address,
    ]
    results = project.run(*arguments, by="build", expect=3, program=INSTALLED)
    assert results["tvm@0.25.0.post1"]["outcome"] == "pass"
    assert "name a commit or a release" in results["tvm@installed"]["message"]
