"""The sections that say what compiles, and how: [compilers.NAME] and [pipelines.NAME]."""

from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, Field

from zoowatch.zoo.config import values
from zoowatch.zoo.config.sections.base import Section
from zoowatch.zoo.config.values import IN_CHECKOUT, OutputPath, RepoPath, Seconds


class CompilerSettings(Section):
    """A compiler of your own, or settings for a built-in one. See docs/concepts/builds.md."""

    runner: str | None = None
    """The adapter that drives the compiler: a built-in compiler's name, or `"FILE.py:CLASS"`. `tvm`
    uses Relay where the build has it, and Relax otherwise. `tvm-relax` always uses Relax."""
    package: str | None = None
    """The Python package that holds the compiler's releases."""
    requires: list[Annotated[str, AfterValidator(values.requirement_or_folder)]] = []
    """Packages to install beside the compiler, as `["onnx==1.18.0"]`. They win over the adapter's
    frontend packages. For commits, `"{checkout}/PATH"` names a folder of the checkout."""
    python: str | None = None
    """A Python version, or an interpreter's path. Default: zoowatch's own. If a release has no
    wheel for that, zoowatch takes the first of 3.10, 3.9, 3.8, 3.12 and 3.13 that is installed and
    has one. It never downloads an interpreter."""
    releases: Annotated[str, AfterValidator(values.interpreter_by_version)] | None = None
    """The path of an interpreter that already has each release, as
    `"envs/torch-{version}/bin/python"`."""
    env: dict[str, str] = {}
    """Environment variables for the compiler's builds and jobs. `{config}` stands for the config's
    folder, `{checkout}` for a commit's checkout, and `{node}` for the variable's value on the
    machine."""
    repo: str | None = None
    """A clone or a URL. It holds the compiler, or only passes for a compiler in `requires`.
    zoowatch only reads the clone, and ignores uncommitted work."""
    build: list[str] | None = None
    """Shell commands that build a commit. They run in a new checkout, with your toolchain's
    variables, `env`, and the build's Python first on the `PATH`. They must not install into that
    Python. `[]` means that there is nothing to build. Default: install the checkout as a package.
    """
    libraries: Annotated[str, AfterValidator(values.version_or_nearest)] | None = None
    """In place of `build`: run each commit's Python on the native libraries of this release, as
    `"1.2.0"`, or of the `"nearest"` that works. Edits to native code are then not tested."""
    native: list[RepoPath] = []
    """Git pathspecs that `build` depends on, beside the files that zoowatch sees it read. With
    `libraries`, all the native code."""
    outputs: list[OutputPath] = []
    """Globs for the files that jobs need from the build. Default: all that the build wrote, except
    CMake's object files."""
    ignore: list[RepoPath] = []
    """Paths that cannot change a result. Commits that differ only there share results, which are
    marked as inherited and have no timings or pass runs."""
    submodules: Annotated[Any, AfterValidator(values.submodules)] = True
    """The submodules to check out: `true` for all, `false` for none, or a list of their paths."""
    mirrors: dict[str, str] = {}
    """Replacements for the start of submodule URLs, as `{ "https://host/org/" = "../mirrors/" }`.
    zoowatch takes a submodule from your clone if the clone has it."""
    build_timeout: Seconds = 6 * 3600.0
    """How long each command of `build` may take."""
    tag: str | None = None
    """The git tag of a release, as `"release-{version}"`. Default: `v{version}`, and then
    `{version}`."""
    url: str | None = None
    """The repository's web address, for links. Default: derived from the clone's `origin`."""

    @pydantic.model_validator(mode="after")
    def _native_needs_build(self) -> "CompilerSettings":
        if self.libraries and (self.build or self.outputs):
            raise ValueError("with `libraries` nothing is built, so take out `build` and `outputs`")
        if self.libraries and self.repo is None:
            raise ValueError("`libraries` is for the commits of `repo`, which is not set")
        if self.build is None and not self.libraries and (self.native or self.outputs):
            raise ValueError("`native` and `outputs` describe `build`, which is not set")
        if self.repo is None and any(text.startswith(IN_CHECKOUT) for text in self.requires):
            raise ValueError("`requires` names a folder of the checkout, and `repo` is not set")
        return self


class PipelineSettings(Section):
    """A way to compile, for `--pipeline`. See docs/reference/compilers.md."""

    passes: list[str] = []
    """Passes to run, as `"relax.transform.FoldConstant"`, `"FILE.py:FUNCTION"` or `"MODULE:NAME"`.
    """
    flags: list[str] = []
    """Flags for IREE, or settings for torch.compile. Other compilers skip a pipeline with flags."""
    patterns: str | None = None
    """The patterns to merge into composites, as `"MODULE:NAME"` or `"NAME"`. NAME is a Relay
    pattern table or a Relax pattern prefix."""
    opt_level: Annotated[int, Field(ge=0, le=4)] | None = None
    """The optimisation level, from 0 to 4. Default: 2 on Relax, and 3 on Relay."""

    @pydantic.model_validator(mode="after")
    def _does_something(self) -> "PipelineSettings":
        if not self.model_fields_set:
            raise ValueError("give it `passes`, `flags` or `patterns`")
        return self
