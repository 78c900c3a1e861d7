"""Runs a two-node Ray cluster on loopback, under an interpreter that has only Ray.

Prints its address. Each line of input kills the second node; the end of input stops it all.
"""

import os
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

caches, temporary = sys.argv[1:3], sys.argv[3]
os.environ["RAY_TMPDIR"] = temporary  # Ray notes its address there.
Path(temporary, "ray").mkdir()
cluster = Cluster()
try:
    nodes = []
    for cache, extra in zip(
        caches, [{"temp_dir": temporary, "include_dashboard": False}, {}], strict=True
    ):
        os.environ["ZOOWATCH_CACHE"] = cache
        nodes.append(cluster.add_node(num_cpus=1, object_store_memory=200 << 20, **extra))
    print("address", cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(nodes[1], allow_graceful=False)
        print("killed", flush=True)
finally:
    cluster.shutdown()
