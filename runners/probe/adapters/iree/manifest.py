"""What the driver reads of the adapter for IREE."""

from zoowatch_probe.adapter import Adapter


class Manifest(Adapter):
    module = "iree.compiler"
    package = "iree-base-compiler"
    sibling_packages = ("iree-base-runtime",)
    frontend_packages = ("onnx==1.24.0",)
    adapter_version = 3
    library_prefix = "libIREECompiler"
    targets = ("llvm-cpu", "vmvx", "cuda", "hip", "vulkan")
    gpu_targets = ("cuda", "vulkan")
    # The one wheel that has ptxas alone. It also knows the older cards that a flag may name.
    gpu_tools = (("cuda", "nvidia-cuda-nvcc-cu12==12.9.86"),)
    nightly = (
        "smoke",
        "decoders",
        "frontends",
        "modern",
        "generated-core",
        "generated-torch",
        "generated-stablehlo",
        "generated-gpu",
    )
    reproducer = "repro.py.jinja"
    prints_ir = True
    dialects = ("flow", "stream", "hal", "vm", "util", "iree_linalg_ext", "tm_tensor", "torch_c")
    masks = ((r"!torch\.vtensor<[^>]*>", "TYPE"),)
