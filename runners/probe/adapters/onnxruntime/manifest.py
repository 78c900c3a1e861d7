"""What the driver reads of the adapter for ONNX Runtime."""

from __future__ import annotations

from typing import ClassVar

from zoowatch_probe.adapter import Adapter


class Manifest(Adapter):
    module = "onnxruntime"
    adapter_version = 2
    library_prefix = "onnxruntime_"
    targets: ClassVar[tuple[str, ...]] = ("CPUExecutionProvider",)  # A build may have more.
    pipelines = ("basic", "extended", "all")
    nightly = ("smoke", "decoders", "modern", "onnx-node", "generated")
    reproducer = "repro.py.jinja"
    supports_blame = True
    masks = (
        # The class and the status of one failure change from release to release.
        (r"^\w+: (?:FAIL|RUNTIME_EXCEPTION) : ", ""),
        (r"\[with .*?\] ", ""),  # C++ template arguments
        (r"tensor\(\w+\)", "tensor(DTYPE)"),
        (r"running Reduce\w+ node", "running Reduce* node"),  # They share their code.
    )
