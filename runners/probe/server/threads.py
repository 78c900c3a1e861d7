"""How many threads a job may use, and how many it has."""

from __future__ import annotations

import os
from pathlib import Path

# The first is for adapters, and the others for the libraries that read them.
THREAD_VARIABLES = (
    "ZOOWATCH_THREADS",
    "TVM_NUM_THREADS",
    "OMP_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


def allowed_threads() -> int:
    """Return how many threads a job may use: one, unless `scoreboard` was asked for more."""
    return int(os.environ.get(THREAD_VARIABLES[0], 1))


def thread_count() -> int:
    return len(list(Path("/proc/self/task").iterdir()))
