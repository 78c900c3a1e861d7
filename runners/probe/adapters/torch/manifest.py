"""What the driver reads of the adapter for torch.compile."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter


class Manifest(Adapter):
    module = "torch"
    adapter_version = 4
    pipelines = ("aot_eager", "freezing")
    frontend_packages = ("numpy",)
    nightly = ("frontends", "modern", "generated-torch")
    reproducer = "repro.py.jinja"
    prints_ir = True
    supports_blame = True
    masks = (
        (r"\b(?:bool|[a-z]+\d+\w*)\[[^\]]*\]", "TYPE"),
        (r"\bnode \w+", "node NAME"),
    )
