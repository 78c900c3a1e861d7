"""What is recorded about the machine that runs a job."""

from dataclasses import dataclass, field
from functools import cached_property

from zoowatch.zoo.records.builds import version_changes
from zoowatch.zoo.support.hashing import digest
from zoowatch.zoo.support.words import listing

_MOST_PACKAGES = 12
_PARTS = {
    "processor": "processor",
    "kernel": "kernel",
    "libc": "C library",
    "gpu_driver": "GPU driver",
    "c_compiler": "C compiler",
    "cxx_compiler": "C++ compiler",
}


@dataclass(frozen=True)
class Machine:
    """It only explains a change. No verdict rests on it, as no description is whole."""

    processor: str | None = None
    kernel: str | None = None
    libc: str | None = None
    gpu_driver: str | None = None
    c_compiler: str | None = None
    cxx_compiler: str | None = None
    packages: dict[str, str] = field(default_factory=dict, hash=False)  # the system's

    @cached_property
    def id(self) -> str:
        return digest([getattr(self, part) for part in _PARTS], self.packages)


def what_differs(old: Machine | None, new: Machine | None) -> str:
    """Say in a sentence or two what differs from the `old` machine to the `new` one."""
    if old is None or new is None:
        return "The store lacks a description of one of the two machines."
    sentences = []
    parts = []
    for part, name in _PARTS.items():
        before, after = getattr(old, part), getattr(new, part)
        if before != after:
            parts.append(f"{name} {before or 'none'} → {after or 'none'}")
    if parts:
        sentences.append(f"What differs: {'; '.join(parts)}.")
    if packages := version_changes(old.packages, new.packages):
        sentences.append(f"System packages that differ: {listing(packages, _MOST_PACKAGES)}.")
    if not sentences:
        return (
            "Nothing that zoowatch records differs: the processor, kernel, C library, GPU driver, "
            "C and C++ compilers and system packages are the same."
        )
    return " ".join(sentences)
