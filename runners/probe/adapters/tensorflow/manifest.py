"""What the driver reads of the adapter for TensorFlow."""

from ...adapter import Adapter


class Manifest(Adapter):
    module = "tensorflow"
    package = "tensorflow-cpu"
    adapter_version = 1
    pipelines = ("tflite", "xla")
    reproducer = "repro.py.jinja"
    dialects = ("tf", "tfl", "tfg")
