"""The sections on where jobs run and what they may use: limits, cache, targets and cluster."""

from pathlib import Path
from typing import Annotated

import pydantic
from pydantic import AfterValidator, ByteSize, ValidationInfo

from zoowatch.zoo.config import values
from zoowatch.zoo.config.sections.base import Section
from zoowatch.zoo.config.values import Labels, Memory, Resources, Seconds
from zoowatch.zoo.support.paths import local_path


class Limits(Section):
    """What one job may use. A model's own `timeout` and `memory` win over these."""

    timeout: Seconds = 600.0
    """How long a job may take, in wall time."""
    memory: Memory = ByteSize(8 << 30)
    """The resident memory that a job may use. That includes the loaded compiler, which takes
    about 200 MiB for TVM."""


class CacheSettings(Section):
    """The cache of builds and models. See docs/concepts/builds.md."""

    limit: Memory = ByteSize(50 << 30)
    """The size down to which zoowatch prunes the cache."""


class TargetSettings(Section):
    """Where a target's jobs run. See docs/reference/clusters.md. With `server` or `tracker`, the
    target is a board. See docs/reference/boards.md."""

    labels: Labels = {}
    """The Ray labels of the nodes for this target's jobs, as `{ "ray.io/accelerator-type" =
    "in(A100,H100)" }`."""
    resources: Resources = {}
    """What Ray reserves for each of this target's jobs, as `{ GPU = 1 }`."""
    server: Annotated[str, AfterValidator(values.board_address)] | None = None
    """`HOST:PORT` of the board's RPC server."""
    tracker: Annotated[str, AfterValidator(values.board_address)] | None = None
    """`HOST:PORT` of an RPC tracker, which hands out one of several boards. Use it instead of
    `server`."""
    key: Annotated[str, AfterValidator(values.board_key)] | None = None
    """The key with which the boards registered at the tracker, or the server's key if it has one.
    """
    wait: Seconds = 120.0
    """How long a job waits for a free board."""
    target: str = ""
    """What TVM compiles for, on a board."""
    cross_compiler: str = ""
    """The program that links the library for the board. Every node needs it."""
    cross_options: list[str] = []
    """The cross-compiler's options, as `["--sysroot={config}/sysroot"]`. `{config}` stands for the
    config's folder."""
    _folder: Path = pydantic.PrivateAttr(default_factory=Path.cwd)

    @property
    def address(self) -> str | None:
        return self.server or self.tracker

    @property
    def cross_command(self) -> list[str]:
        """The command that links for the board, with local paths that are in no job's key."""
        written = [self.cross_compiler, *self.cross_options]
        program, *options = (word.replace("{config}", str(self._folder)) for word in written)
        if "/" in program:
            program = str(local_path(program, self._folder))
        return [program, *options]

    def at_place_of(self, other: "TargetSettings") -> "TargetSettings":
        """Return these settings, but with the board at the address that `other` gives."""
        keys = ("server", "tracker", "key", "wait")
        return self.model_copy(update={key: getattr(other, key) for key in keys})

    @pydantic.model_validator(mode="after")
    def _whole_board(self, info: ValidationInfo) -> "TargetSettings":
        if self.server and self.tracker:
            raise ValueError("give `server` or `tracker`, not both")
        board_keys = sorted(self.model_fields_set - {"resources", "labels"})
        if board_keys and not self.address:
            raise ValueError(
                f"`{board_keys[0]}` describes a board, so give its `server` or `tracker`. Any "
                "other target is named as the compiler names it, as in [targets.cuda]"
            )
        if self.tracker and not self.key:
            raise ValueError("a `tracker` needs the `key` with which the boards registered there")
        if self.address and not self.target.strip():
            raise ValueError("a board needs `target`: what TVM is to compile for")
        if self.address and not self.cross_compiler.strip():
            raise ValueError('a board needs a `cross_compiler`, such as "aarch64-linux-gnu-g++"')
        if " -" in self.cross_compiler:
            raise ValueError("`cross_compiler` is one program; put its options in `cross_options`")
        self._folder = values.beside_config(Path(), info)
        return self


class ClusterSettings(Section):
    """How zoowatch uses Ray. See docs/reference/clusters.md."""

    resources: Resources = {}
    """The custom resources that this machine has, when you give no `--address`."""
    labels: Labels = {}
    """The Ray labels of the nodes to use on a cluster, for all tasks."""
    wait: Seconds = 900.0
    """How long a task waits for a node. A cloud can take many minutes to start one."""
