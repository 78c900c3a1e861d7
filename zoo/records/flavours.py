"""A release may be published in several flavours, such as 2.13.0+cpu and 2.13.0+cu130.

conda's packages are not read, so a CUDA build from conda may pass for plain.
"""

import re
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from zoowatch.zoo.records.builds import Build

# To an installer, 2.13.0 means 2.13.0+cpu if the index has both. So 2.13.0+plain names the other.
PLAIN = "plain"

# What build tools add to a local version: a commit, as g1a2b3c4, or a day, as d20260301.
_STAMP = re.compile(r"(g|git)?[0-9a-f]{7,}|git|dirty")
_DEVICE_BY_LABEL = {r"cpu.*": "CPU", r"cu(da)?\d*(\..*)?": "CUDA", r"rocm.*": "ROCm"}
_DEVICE_BY_PACKAGE = {
    r"nvidia-(cuda-runtime|cublas|cudnn)(-cu\d+)?|onnxruntime-gpu|.+-cuda\d+-plugin": "CUDA",
    r".+-rocm|rocm-sdk-core": "ROCm",
}


def flavour_label(version: str) -> str:
    """Return the part of `version` that names its flavour, as "cpu". It is PLAIN if none does."""
    try:
        parts = (Version(version).local or PLAIN).split(".")
    except InvalidVersion:
        return PLAIN
    return ".".join(part for part in parts if not _STAMP.fullmatch(part)) or PLAIN


@dataclass(frozen=True)
class Flavours:
    """Those of two builds that differ in flavour."""

    old: str
    new: str

    def __str__(self) -> str:
        return (
            f"The builds are of different flavours, {self.old} and {self.new}, which may itself "
            "cause a change."
        )


def changed_flavour(old: Build, new: Build) -> Flavours | None:
    """Return the flavours of `old` and `new`, if they differ.

    A build with no sign of a device is not set apart from one that says that it is for the CPU.
    """
    if old.problem or new.problem:
        return None
    old_label, new_label = _label_of(old), _label_of(new)
    old_device, new_device = _device_of(old, old_label), _device_of(new, new_label)
    if old_device != new_device and {old_device, new_device} != {PLAIN, "CPU"}:
        return Flavours(old_device, new_device)
    if old_label != new_label and PLAIN not in (old_label, new_label):
        return Flavours(old_label, new_label)  # as for two versions of CUDA
    return None


def _label_of(build: Build) -> str:
    """Read the label from the build's name, or else from the version that the compiler reports."""
    if build.commit:
        return PLAIN
    label = flavour_label(build.label.partition("@")[2])
    if label == PLAIN:
        return flavour_label(build.version or "")
    return label


def _device_of(build: Build, label: str) -> str:
    for pattern, device in _DEVICE_BY_LABEL.items():
        if re.fullmatch(pattern, label):
            return device
    # What lies beside a compiler that the user installed may be there for anything else.
    if label == PLAIN and build.kind != "installed":
        for pattern, device in _DEVICE_BY_PACKAGE.items():
            if any(re.fullmatch(pattern, package) for package in build.packages):
                return device
    return label
