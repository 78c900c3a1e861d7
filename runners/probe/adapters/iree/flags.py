"""The flags that every compile gets. repro.py has a copy of this file's code."""

from __future__ import annotations


def flags_for(target: str) -> list[str]:
    # IREE's default would silently compute a float64 model in float32.
    flags = ["--mlir-disable-threading", "--iree-input-demote-f64-to-f32=false"]
    if target in ("llvm-cpu", "vmvx"):
        flags.append("--iree-hal-target-device=local")
        flags.append(f"--iree-hal-local-target-device-backends={target}")
    else:
        flags.append(f"--iree-hal-target-device={target}")
    if target == "llvm-cpu":
        flags.append("--iree-llvmcpu-target-cpu=host")
    return flags
