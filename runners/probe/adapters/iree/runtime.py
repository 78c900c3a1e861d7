"""Runs a compiled module on this machine's processor. repro.py has a copy of this file's code."""

from __future__ import annotations

from typing import Any

import iree.runtime
import numpy as np


class Loaded:
    def __init__(self, content: bytes, threads: int = 1) -> None:
        if threads > 1:
            iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
        config = iree.runtime.Config("local-task" if threads > 1 else "local-sync")
        module = iree.runtime.VmModule.copy_buffer(config.vm_instance, content)
        self.device, self.functions = config.device, iree.runtime.load_vm_module(module, config)

    def on_device(self, inputs: list[Any]) -> list[Any]:
        return [iree.runtime.asdevicearray(self.device, each) for each in inputs]


def on_host(results: Any, dtypes: list[str]) -> list[Any]:
    """IREE's integers have no sign, so those that the function declares unsigned are read so."""
    listed = results if isinstance(results, tuple) else () if results is None else (results,)
    arrays = [np.array(each.to_host()) for each in listed]
    for index, (array, dtype) in enumerate(zip(arrays, dtypes)):
        if dtype == f"u{array.dtype.name}":
            arrays[index] = array.view(dtype)
    return arrays
