"""The built-in suites. Their models are generated or downloaded, never shipped."""

DEFAULT_SUITE = "smoke"

# The modules of the probe's generators package that make each.
SUITES = {
    "smoke": ("smoke_onnx", "smoke_tflite"),
    "onnx-node": ("onnx_node",),
    "onnx-light": ("onnx_light",),
    "qnn": ("qnn",),
    "relay-prelude": ("relay_prelude",),
    "frontends": ("frontends",),
    "tensorflow": ("saved_models",),
    "malformed": ("malformed",),
    "conformance": ("conformance",),
    "hub": ("hub",),
}
