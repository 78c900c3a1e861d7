"""Runs a Ray head with its job server on loopback. A line of input adds a node with a board."""

import os
import socket
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ray.cluster_utils import Cluster

temporary, port = sys.argv[1], int(sys.argv[2])
os.environ["RAY_TMPDIR"] = temporary  # Ray notes its address there, where a job looks for it.
Path(temporary, "ray").mkdir()
small = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 200 << 20}
AGENTS = ["metrics_agent", "metrics_export", "dashboard_agent_listen", "runtime_env_agent"]


def agent_ports():
    """Left to choose them, a raylet waits for its agents, and on a busy machine gives up."""
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in AGENTS]
        return {f"{name}_port": s.getsockname()[1] for name, s in zip(AGENTS, held, strict=True)}


cluster = Cluster()
try:
    server = {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": port}
    cluster.add_node(temp_dir=f"{temporary}/ray", **agent_ports(), **server, **small)
    print("ready", flush=True)
    for _ in sys.stdin:
        board = partial(cluster.add_node, resources={"board": 1}, **small)
        try:
            board(**agent_ports())
        except Exception:  # Ray gives a node 30 s to start, which a busy machine can miss.
            board(**agent_ports())
finally:
    cluster.shutdown()
