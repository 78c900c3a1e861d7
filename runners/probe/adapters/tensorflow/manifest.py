"""What the driver reads of the adapter for TensorFlow."""

import platform

from zoowatch_probe.adapter import Adapter


class Manifest(Adapter):
    module = "tensorflow"
    package = "tensorflow" if platform.machine() == "aarch64" else "tensorflow-cpu"
    adapter_version = 3
    pipelines = ("tflite", "xla")
    variables = (
        ("TF_CPP_MIN_LOG_LEVEL", "0"),
        # Grappler dumps its graphs only at level 4.
        ("TF_CPP_VMODULE", "meta_optimizer=4,hlo_pass_pipeline=1"),
        ("TF_DUMP_GRAPH_FMT", "BIN"),
        ("TF_NUM_INTEROP_THREADS", "1"),
        # The only target is `cpu`, and a CUDA build would take any GPU that it sees.
        ("CUDA_VISIBLE_DEVICES", "-1"),
    )
    nightly = ("tensorflow", "frontends", "generated-stablehlo")
    reproducer = "repro.py.jinja"
    prints_ir = True
    supports_blame = True
    pipelines_without_blame = ("tflite", "xla")
    dialects = ("tf", "tfl", "tfg")
