import pytest

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.flavours import Flavours, changed_flavour


def build(revision, version=None, packages=()):
    kind = "installed" if revision == "installed" else "release"
    held = dict.fromkeys(packages, "1")
    return Build("id", f"acme@{revision}", "acme", kind, version=version, packages=held)


@pytest.mark.parametrize(
    ("old", "new", "flavours"),
    [
        (build("2.13.0+cpu"), build("2.14.1", "2.14.1+cu130"), Flavours("CPU", "CUDA")),
        (build("1.0"), build("1.0", packages=["onnxruntime-gpu"]), Flavours("plain", "CUDA")),
        (build("2.9+rocm6.4"), build("installed", "2.9+cu128"), Flavours("ROCm", "CUDA")),
        (build("2.9+cu128"), build("2.10+cu130"), Flavours("cu128", "cu130")),
        (build("1.0+npu"), build("1.1+dsp"), Flavours("npu", "dsp")),
        (build("2.12.1"), build("2.13.0+cpu"), None),
        (build("2.9+cu130"), build("2.10", packages=["nvidia-cublas"]), None),
        (build("1.0"), build("installed", "1.1.dev0+g1a2b3c4d.d20260301"), None),
        (build("1.0"), build("installed", "unknown", ["nvidia-cublas-cu12"]), None),
    ],
)
def test_two_builds_differ_in_flavour_by_their_labels_or_packages(old, new, flavours):
    assert changed_flavour(old, new) == flavours
