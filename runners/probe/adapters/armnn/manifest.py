"""What the driver reads of the adapter for Arm NN."""

from zoowatch_probe.adapter import Adapter


class Manifest(Adapter):
    module = "pyarmnn"
    adapter_version = 1
    library_prefix = "libarmnn"
    uses_system_python = True
    targets = ("CpuRef",)
    nightly = ("smoke", "qnn", "generated-tflite")
    reproducer = "repro.py.jinja"
