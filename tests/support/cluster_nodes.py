"""Runs a Ray cluster on loopback. It is run by path, and needs only Ray.

It prints its address. Each line of input is a call of a function here, as [NAME, OPTIONS], and is
answered with a line. The end of input stops it all.
"""

import json
import os
import select
import socket
import sys
import time
from pathlib import Path

import ray
from ray._private import services
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.cluster_utils import Cluster

folder, temporary, head = Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
os.environ["RAY_TMPDIR"] = temporary  # Ray notes its address there, where a job looks for it.
Path(temporary, "ray").mkdir()
cluster, nodes, kinds, actors, requests = Cluster(), {}, {}, [], []
start_process = services.start_ray_process


def start_lightly(command, kind, *rest, **options):
    """A raylet waits for the ports of its agents, and on a busy machine gives up. So tell it."""
    if kind == "raylet":
        command = [*command, "--dashboard_agent_listen_port=-1"]
        if nodes or "dashboard_port" not in head:  # Only a job server needs this agent.
            command += ["--dashboard_agent_command=/bin/sh -c cat", "--metrics-agent-port=-1"]
    if kind == "dashboard" and "dashboard_port" in head:
        command = [*command, "--modules-to-load=JobHead,NodeHead"]
    return start_process(command, kind, *rest, **options)


def add(name, **options):
    """Its cache is the folder of that name."""
    os.environ["ZOOWATCH_CACHE"] = str(folder / name)
    agents = ["metrics_agent", "metrics_export", "dashboard_agent_listen", "runtime_env_agent"]
    held = {agent: socket.create_server(("127.0.0.1", 0)) for agent in agents}
    ports = {f"{agent}_port": each.getsockname()[1] for agent, each in held.items()}
    for each in held.values():
        each.close()
    # Else a worker that unpacks a job's folder would delete the head's copy, where the job runs.
    if nodes:
        options["runtime_env_dir_name"] = f"runtime-{name}"
    nodes[name] = cluster.add_node(object_store_memory=200 << 20, **ports, **options)
    # The job server gives its agent only ten seconds.
    deadline = time.monotonic() + 300
    while "dashboard_port" in options and not is_open(ports["dashboard_agent_listen_port"]):
        assert time.monotonic() < deadline, "the head's agent did not start"
        time.sleep(0.2)


def is_open(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def kill(name):
    cluster.remove_node(nodes.pop(name), allow_graceful=False)


def autoscale(**wanted):
    """From now on, one node of each kind is started once it is asked for."""
    kinds.update(wanted)


def grow():
    """Reads the requests that Ray tells its autoscaler of."""

    def fits(asked, options):
        has = {"CPU": options["num_cpus"], "memory": 1 << 30, **options.get("resources", {})}
        return all(has.get(name, 0) >= amount for name, amount in asked.items())

    client = ray._raylet.GcsClient(address=cluster.address)
    for each in get_cluster_resource_state(client).pending_resource_requests:
        asked = dict(each.request.resources_bundle)
        name = next((name for name in kinds if fits(asked, kinds[name])), None)
        if name and name not in nodes:
            requests.append(asked)
            add(name, **kinds[name])


def commands():
    while True:
        while kinds.keys() - nodes.keys() and not select.select([sys.stdin], [], [], 0.5)[0]:
            grow()
        if not (line := sys.stdin.readline()):
            return
        yield json.loads(line)


def asked_for():
    return requests


def hold(cpus, labels):
    """As another user's actor does."""
    ray.init(cluster.address, log_to_driver=False, ignore_reinit_error=True)
    kind = ray.remote(num_cpus=cpus, label_selector=labels)(type("Other", (), {}))
    actors.append(kind.remote())
    ready = actors[-1].__ray_ready__.remote()
    while not ray.wait([ready], timeout=0.5)[0]:
        grow()


services.start_ray_process = start_lightly
try:
    add(**head, temp_dir=f"{temporary}/ray")
    print("answer", json.dumps(cluster.address), flush=True)
    for name, options in commands():
        print("answer", json.dumps(globals()[name](**options)), flush=True)
finally:
    ray.shutdown()
    cluster.shutdown()
