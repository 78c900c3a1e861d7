"""Runs a compiled module on this machine's processor. repro.py has a copy of this file's code."""

from __future__ import annotations

from typing import Any

import iree.runtime
import numpy as np


class Loaded:
    def __init__(self, content: bytes, threads: int = 1, checks: Any = None) -> None:
        """Load the module in `content`. `checks` serves its `check` operations, if it has any."""
        if threads > 1:
            iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
        config = iree.runtime.Config("local-task" if threads > 1 else "local-sync")
        module = iree.runtime.VmModule.copy_buffer(config.vm_instance, content)
        self.device = config.device
        imported = [checks.module_for(self.device)] if checks else []
        self.functions = iree.runtime.load_vm_modules(*imported, module, config=config)[-1]

    def on_device(self, inputs: list[Any]) -> list[Any]:
        return [iree.runtime.asdevicearray(self.device, value) for value in inputs]


def on_host(results: Any, dtypes: list[str]) -> list[Any]:
    """Copy a function's `results` into arrays. `dtypes` are those that the function declares.

    IREE's integers have no sign, so only the declaration tells which are unsigned.
    """
    if results is None:
        return []
    if not isinstance(results, tuple):
        results = (results,)
    arrays = [np.array(result.to_host()) for result in results]
    for index, (array, dtype) in enumerate(zip(arrays, dtypes)):
        if dtype == f"u{array.dtype.name}":
            arrays[index] = array.view(dtype)
    return arrays
