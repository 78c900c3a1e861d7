"""A pytest plugin: xdist's workers run on the jemalloc that comes with Ray.

DuckDB spends a quarter of its time on small stores in glibc's malloc. What a worker starts, such as
a probe or the installed command, keeps the allocator that users have.
"""

import os
from importlib import metadata

import pytest

LIBRARY = str(metadata.distribution("ray").locate_file("ray/core/libjemalloc.so"))

if os.environ.get("LD_PRELOAD") == LIBRARY:  # This is a worker, and has loaded it.
    del os.environ["LD_PRELOAD"]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    # The loader splits this variable at spaces and colons.
    if os.access(LIBRARY, os.R_OK) and not set(LIBRARY) & set(" :"):
        os.environ.setdefault("LD_PRELOAD", LIBRARY)
