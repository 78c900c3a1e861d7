"""What the driver reads of the adapter for TVM."""

from zoowatch_probe.adapter import Adapter


class Manifest(Adapter):
    module = "tvm"
    package = "apache-tvm"
    adapter_version = 2
    adapter_variants = ("relax",)  # For a build that has both IRs, which `tvm` drives as Relay.
    targets = ("llvm",)
    pipelines = ("target", "each-pass")
    frontend_packages = ("onnx==1.24.0", "tflite==2.18.0")
    reproducer = "repro.py.jinja"
    inference_passes = ("InferType", "Normalize")
    container_passes = ("sequential",)
    dialects = ("relax", "relay", "tir", "tirx", "qnn", "nn")
    ir_starts = (r"#\[version|\bfree_var |\b(?:def|fn) [@(<\[]|%\w|\b[A-Z]\w+Node\(",)
    ir_calls = (r"\b[RTI]\.[\w.]+(?=\()",)
    masks = (
        (r" at <root>\S*", ""),  # where in the IR
        (
            r"\b((?:Dataflow|Global)Var) \S* ?(?=is |was |has |at |cannot |does |in |[.,]?$)",
            r"\1 NAME ",
        ),
        (r"\b(?:lv|gv|v|alloc|storage)\d*(?:_\d+)*\b", "NAME"),
    )
