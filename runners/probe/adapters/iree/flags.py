"""The flags that every compile gets. repro.py has a copy of this file's code."""

from __future__ import annotations

RUNNABLE = ("llvm-cpu", "vmvx")
# IREE's own defaults are sm_60, and none at all. No release up to 3.14 takes sm_90.
# Vulkan keeps IREE's default, Android's baseline. With a card named, spirv-val refuses nearly every
# kernel of 3.6 to 3.14, which use NoSignedWrap and do not declare its extension.
_ARCHITECTURES = {"cuda": "sm_80", "hip": "gfx942"}


def flags_for(target: str) -> list[str]:
    # IREE's default would silently compute a float64 model in float32.
    flags = ["--mlir-disable-threading", "--iree-input-demote-f64-to-f32=false"]
    if target in RUNNABLE:
        flags.append("--iree-hal-target-device=local")
        flags.append(f"--iree-hal-local-target-device-backends={target}")
    else:
        flags.append(f"--iree-hal-target-device={target}")
    if target == "llvm-cpu":
        flags.append("--iree-llvmcpu-target-cpu=host")
    return flags


def architecture_flags(target: str, flags: list[str], help_text: str) -> list[str]:
    """Return the flag that gives a GPU `target` its architecture, unless one of `flags` does."""
    if target not in _ARCHITECTURES:
        return []
    name = f"iree-{target}-target"
    if target == "hip" and "--iree-rocm-target=" in help_text:  # Its name in later releases.
        name = "iree-rocm-target"
    if any(flag.lstrip("-").partition("=")[0] in (name, "iree-hip-target") for flag in flags):
        return []
    return [f"--{name}={_ARCHITECTURES[target]}"]
