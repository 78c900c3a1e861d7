"""A compiler, as plain data: nodes that lack our dependencies must be able to unpickle it."""

from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True)
class AdapterSpec:
    name: str  # its package in the probe's adapters, and after a dash a variant of that
    # Bump when the adapter could give a known job another result.
    version: int | str
    module: str
    package: str
    library: str  # how the names of its native libraries start
    frontends: tuple[str, ...]
    target: str
    system_python: bool = False  # whether it usually comes as a package of the operating system
    sources: tuple[tuple[str, bytes], ...] = ()  # of a user's adapter, whose name is FILE:CLASS

    @property
    def id(self) -> str:
        """Without the variant, which belongs to the build: its jobs pair with the others'."""
        return f"{self.name.rpartition(':')[2].partition('-')[0]} {self.version}"


RUNNERS = {
    "tvm": AdapterSpec(
        name="tvm",
        version=1,
        module="tvm",
        package="apache-tvm",
        library="libtvm",
        frontends=("onnx==1.24.0", "tflite==2.18.0"),
        target="llvm",
    ),
    "tensorflow": AdapterSpec(
        "tensorflow", 1, "tensorflow", "tensorflow-cpu", "libtensorflow", (), "cpu"
    ),
    "onnxruntime": AdapterSpec(
        "onnxruntime", 2, "onnxruntime", "onnxruntime", "onnxruntime_", (), "CPUExecutionProvider"
    ),
    "armnn": AdapterSpec(
        "armnn", 1, "pyarmnn", "pyarmnn", "libarmnn", (), "CpuRef", system_python=True
    ),
}
# For a build that has both IRs, which `tvm` would drive through Relay.
RUNNERS["tvm-relax"] = replace(RUNNERS["tvm"], name="tvm-relax")


@dataclass(frozen=True)
class Recipe:
    """How a compiler's commits are built."""

    repo: str  # a URL, or a full path
    commands: list[str] | None  # None: install it as a Python package
    native: list[str]
    outputs: list[str]
    ignore: list[str]
    submodules: bool | list[str]
    mirrors: dict[str, str]
    timeout: float
    tag: str | None
    url: str | None


@dataclass(frozen=True)
class Compiler:
    name: str
    adapter: AdapterSpec
    package: str
    requires: list[str] = field(default_factory=list)
    python: str | None = None  # a version, or a full path
    env: dict[str, str] = field(default_factory=dict)  # may still hold {checkout}
    written_env: dict[str, str] = field(default_factory=dict)  # free of this machine's paths
    recipe: Recipe | None = None

    def env_in(self, checkout: Path | None) -> dict[str, str]:
        """A release or an installation has no checkout, and does without what names one."""
        env = {}
        for name, value in self.env.items():
            if checkout:
                env[name] = value.replace("{checkout}", str(checkout))
            elif kept := ":".join(part for part in value.split(":") if "{checkout}" not in part):
                env[name] = kept
        return env
