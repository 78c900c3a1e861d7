"""A compiler, as plain data: nodes that lack our dependencies must be able to unpickle it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from zoowatch.zoo.records.manifests import Manifest

FROM_NODE = "{node}"  # in `env`: what the variable holds on the machine that runs the job


@dataclass(frozen=True)
class AdapterSpec:
    name: str  # its folder, and after a dash a variant of that; or a user's FILE:CLASS
    version: int | str
    manifest: Manifest
    sources: tuple[tuple[str, bytes], ...] = ()  # of a user's adapter, which travels as text

    @property
    def id(self) -> str:
        """The name and version. A variant belongs to the build, so all variants' jobs pair up."""
        without_file = self.name.rpartition(":")[2]
        without_variant = without_file.partition("-")[0]
        return f"{without_variant} {self.version}"

    @property
    def default_target(self) -> str:
        return str(self.manifest.targets[0])


@dataclass(frozen=True)
class Recipe:
    """How a compiler's commits are built."""

    repo: str  # a URL, or a full path
    commands: list[str] | None  # None: install it as a Python package
    native: list[str]
    outputs: list[str]
    ignore: list[str]
    folders: list[str]  # of the checkout, which are installed as packages
    submodules: bool | list[str]
    mirrors: dict[str, str]
    timeout: float
    tag: str | None
    url: str | None
    libraries: str | None = None  # a release's version, or "nearest"


@dataclass(frozen=True)
class Compiler:
    name: str
    adapter: AdapterSpec
    package: str
    requires: list[str] = field(default_factory=list)
    python: str | None = None  # a version, or a full path
    env: dict[str, str] = field(default_factory=dict)  # may still hold {checkout} and {node}
    written_env: dict[str, str] = field(default_factory=dict)  # free of this machine's paths
    recipe: Recipe | None = None
    releases: str | None = None  # the full path of a release's interpreter, with {version} in it

    def env_in(self, checkout: Path | None) -> dict[str, str]:
        """Return `env` with its placeholders filled in, for this machine and `checkout`.

        A release or an installation has no checkout, and does without the entries that name one.
        """
        env = {}
        for name, written in self.env.items():
            value = written.replace(FROM_NODE, os.environ.get(name, ""))
            if FROM_NODE in written:  # In a path, an empty entry would mean the current folder.
                value = ":".join(filter(None, value.split(":")))
                if not value:
                    continue
            if checkout:
                env[name] = value.replace("{checkout}", str(checkout))
                continue
            kept = ":".join(part for part in value.split(":") if "{checkout}" not in part)
            if kept:
                env[name] = kept
        return env
