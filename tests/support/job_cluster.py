"""Runs a Ray head with its job server on loopback. A line of input adds a node with a board."""

import os
import sys
from functools import partial
from pathlib import Path

from ray.cluster_utils import Cluster

temporary, port = sys.argv[1], int(sys.argv[2])
os.environ["RAY_TMPDIR"] = temporary  # Ray notes its address there, where a job looks for it.
Path(temporary, "ray").mkdir()
small = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 200 << 20}
cluster = Cluster()
try:
    server = {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": port}
    cluster.add_node(temp_dir=f"{temporary}/ray", dashboard_agent_listen_port=0, **server, **small)
    print("ready", flush=True)
    for _ in sys.stdin:
        board = partial(cluster.add_node, resources={"board": 1}, dashboard_agent_listen_port=0)
        try:
            board(**small)
        except Exception:  # Ray gives a node 30 s to start, which a busy machine can miss.
            board(**small)
finally:
    cluster.shutdown()
