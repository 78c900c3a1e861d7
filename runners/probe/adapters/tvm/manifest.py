"""What the driver reads of the adapter for TVM."""

from zoowatch_probe.adapter import Adapter


class Manifest(Adapter):
    module = "tvm"
    package = "apache-tvm"
    adapter_version = 3
    adapter_variants = ("relax",)  # For a build that has both IRs, which `tvm` drives as Relay.
    targets = ("llvm",)
    # They name a card, so that a job does not depend on which one this machine has.
    gpu_targets = ("nvidia/nvidia-a100", "apple/m2-gpu")
    # Schedules for tensor cores import these, which would take each of their jobs 20 seconds.
    gpu_imports = ("tvm.s_tir.tensor_intrin.cuda", "tvm.s_tir.tensor_intrin.metal")
    # The pins are part of a job's key, so that both builds of a comparison meet the same tool.
    gpu_tools = (
        # CUDA 13.0, as TVM's wheels are for 13. Later ones take a third longer to read the headers.
        ("cuda|nvidia/", "nvidia-cuda-nvrtc==13.0.88"),
        ("cuda|nvidia/", "nvidia-cuda-runtime==13.0.96"),
        ("cuda|nvidia/", "nvidia-cuda-crt==13.0.88"),
        ("cuda|nvidia/", "nvidia-cuda-cccl==13.0.85"),
        ("nvptx", "nvidia-cuda-nvcc-cu12==12.9.86"),
    )
    pipelines = ("target", "each-pass")
    frontend_packages = ("onnx==1.24.0", "tflite==2.18.0")
    # The frontend calls what jaxlib 0.10 has dropped. This is the newest that TVM's own CI allows.
    format_packages = (("mlir", "jax==0.4.38"),)
    nightly = (
        "smoke",
        "decoders",
        "qnn",
        "frontends",
        "modern",
        "onnx-node",
        "generated-core",
        "generated-torch",
        "generated-tflite",
        "generated-stablehlo",
        "generated-relax",
        "generated-gpu",
    )
    reproducer = "repro.py.jinja"
    prints_ir = True
    supports_blame = True
    inference_passes = ("InferType", "Normalize")
    container_passes = ("sequential",)
    frontends = (
        ("onnx", "relax/frontend/onnx"),
        ("torch", "relax/frontend/torch"),
        ("tflite", "relax/frontend/tflite"),
        ("mlir", "relax/frontend/stablehlo"),
    )
    lacking_native = (
        r"_ffi\w*' has no attribute",
        r"Cannot find (global function|object type index)",
        r"Operator \S+ is not registered",
        r"Mismatched number of arguments when calling",
    )
    code_areas = (
        ("ONNX frontend", "relax/frontend/onnx/*.py"),
        (
            "PyTorch frontend",
            "relax/frontend/torch/base_fx_graph_translator.py",
            "relax/frontend/torch/exported_program_translator.py",
        ),
        # No model comes in this way, as zoowatch hands over exported programs.
        (
            "PyTorch FX frontend",
            "relax/frontend/torch/fx_translator.py",
            "relax/frontend/torch/dynamo.py",
        ),
        ("TFLite frontend", "relax/frontend/tflite/*.py"),
        ("nn frontend", "relax/frontend/nn/*.py"),
        ("StableHLO frontend", "relax/frontend/stablehlo/*.py"),
        ("Relay ONNX frontend", "relay/frontend/onnx.py"),
        ("Relay PyTorch frontend", "relay/frontend/pytorch*.py", "relay/frontend/qnn_torch.py"),
        ("Relay TFLite frontend", "relay/frontend/tflite*.py"),
        (
            "Lowering",
            "relax/transform/legalize_ops/*.py",
            "topi/*.py",
            "topi/image/*.py",
            "topi/nn/*.py",
            "topi/vision/*.py",
        ),
        (
            "GPU schedules",
            "dlight/gpu/*.py",
            "s_tir/dlight/gpu/*.py",
            "relax/backend/gpu_generic/*.py",
            "topi/gpu/*.py",
        ),
    )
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
