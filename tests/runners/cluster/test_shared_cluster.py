"""A cluster as companies run one: a head with no CPU, workers on demand, and other users."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.support.cluster import LocalCluster
from tests.support.history import Repo, python_config, save_models
from tests.support.network import free_port
from tests.support.project import INSTALLED, ZOOWATCH, Project, wait_until

pytestmark = [pytest.mark.probe, pytest.mark.ray, pytest.mark.two_jobs, pytest.mark.long]

KERAS = """
    import keras

    def make():
        return keras.Sequential([keras.Input((4,), batch_size=1), keras.layers.Dense(3)])
"""


@pytest.fixture
def cluster(tmp_path_factory):
    port = free_port()
    server = {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": port}
    head = {"name": "head", "num_cpus": 0, **server}
    with LocalCluster(tmp_path_factory.mktemp("nodes"), head) as made:
        made.job_server = f"http://127.0.0.1:{port}"
        made.call(
            "autoscale",
            worker={"num_cpus": 2, "labels": {"pool": "compilers"}},
            bench={"num_cpus": 1, "resources": {"board": 1}, "labels": {"pool": "lab"}},
        )
        yield made


@pytest.fixture
def project(tmp_path, cluster):
    made = Project(tmp_path)
    made.env = cluster.env | {"ZOOWATCH_CACHE": str(cluster.folder / "head")}
    return made


def test_workers_that_join_on_demand_generate_convert_and_compute_references(project, cluster):
    project.write("nets.py", KERAS)
    save_models(project.folder / "zoo", "Tanh")
    project.write("zoowatch.toml", 'models.dense.builder = "nets.py:make"')
    arguments = ["dense", "zoo", "relay-prelude", "--address", cluster.address]
    results = project.run(*arguments, program=INSTALLED)
    assert [results[name]["outcome"] for name in ("dense", "tanh")] == ["pass", "pass"]
    assert len(results) > 2
    assert cluster.call("asked_for")[0] == {"CPU": 1}
    for made in ("suites/*/settings.json", "conversions/*/model.tflite"):
        (there,), (here,) = ((cluster.folder / node).glob(made) for node in ("worker", "head"))
        assert there.read_bytes() == here.read_bytes()

    # Its case is known, so only the job has to find a node.
    project.write("zoowatch.toml", "cluster.wait = 1\nmodels.tanh.resources.gpu = 1")
    arguments = ["zoo", "--rerun", "--address", cluster.address, "--store", "other.duckdb"]
    (result,) = project.run(*arguments, expect=3, program=INSTALLED).values()
    assert result["outcome"] == "untested" and "GPU 1 (at most 0)" in result["message"]


@pytest.mark.index
def test_a_round_as_a_ray_job_gets_a_board_and_times_beside_another_users_actor(project, cluster):
    cluster.call("hold", cpus=0.1, labels={"pool": "compilers"})
    repo = Repo(project.folder / "acme")
    repo.python("fast")
    repo.python("slow", tanh="import time; time.sleep(0.7)")
    needs = """
        latency.threshold = 0.3
        cluster.labels.pool = "in(compilers, lab)"
        models.abs.resources = { board = 1, memory = "100MiB" }
    """
    project.write("job/zoowatch.toml", python_config(repo.folder) + needs)
    save_models(project.folder / "job/zoo", "Tanh", "Abs")
    ray = [Path(sys.executable).with_name("ray"), "job", "submit", "--address", cluster.job_server]
    watch = [ZOOWATCH, "watch", "zoo", "--once", "--confirm", "--follow", "acme@git:main"]
    watch += ["--since", repo.spec("fast"), "--pipeline", "acme", "--store", project.store]
    status = project.folder / "status"
    # Not by `ray job logs`, which may end before the job does.
    script = f"{shlex.join(map(str, watch))} >{project.folder}/said 2>&1; echo $? >{status}"
    project.zoowatch("--no-wait", "--working-dir", "job", "--", "sh", "-c", script, program=ray)
    code = wait_until(lambda: status.exists() and status.read_text(), 600)
    said = (project.folder / "said").read_text()
    assert int(code) == 1, said
    outcomes = project.sql("SELECT outcome, count(*) AS jobs FROM results GROUP BY ALL")
    assert outcomes == [{"outcome": "pass", "jobs": 4}], said
    assert any("board" in each for each in cluster.call("asked_for"))
    assert "PR 101 made 1 model compile" in said and "Could not time" not in said, said
