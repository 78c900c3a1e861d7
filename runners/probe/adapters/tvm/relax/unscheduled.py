"""Finds the kernels for a GPU that start no threads. A reproducer holds this file's text.

TVM compiles such a kernel for the host without a word, and there it would read the GPU's memory.
"""

from __future__ import annotations

import re
from typing import Any

# They are looked for in the printed IR, as the ways to visit it change from release to release.
_THREADS = re.compile(r"threadIdx|blockIdx|cta_id|thread_id")


def unscheduled_kernels(module: Any) -> list[str]:
    """Name those kernels in `module`, which is as the pass BindTarget leaves it."""
    names = []
    for variable, function in module.functions.items():
        attributes = function.attrs or {}
        is_kernel = "target" in attributes and "global_symbol" in attributes
        is_for_gpu = is_kernel and "gpu" in attributes["target"].keys
        if is_for_gpu and not _THREADS.search(function.script()):
            names.append(str(variable.name_hint))
    return names
