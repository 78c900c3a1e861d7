"""What the driver reads of the adapter for TensorFlow."""

import platform

from zoowatch_probe.adapter import Adapter


class Manifest(Adapter):
    module = "tensorflow"
    package = "tensorflow" if platform.machine() == "aarch64" else "tensorflow-cpu"
    adapter_version = 2
    pipelines = ("tflite", "xla")
    reproducer = "repro.py.jinja"
    dialects = ("tf", "tfl", "tfg")
