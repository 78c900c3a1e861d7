"""The flags that every compile gets. repro.py has a copy of this file's code."""

from __future__ import annotations


def flags_for(target: str) -> list[str]:
    # IREE's default would silently compute a float64 model in float32.
    flags = ["--mlir-disable-threading", "--iree-input-demote-f64-to-f32=false"]
    if target not in ("llvm-cpu", "vmvx"):
        return [*flags, f"--iree-hal-target-device={target}"]
    return [
        *flags,
        "--iree-hal-target-device=local",
        f"--iree-hal-local-target-device-backends={target}",
        *(["--iree-llvmcpu-target-cpu=host"] if target == "llvm-cpu" else []),
    ]
