"""The sections and keys of zoowatch.toml. docs/reference.md is made from their docstrings."""

import contextlib
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, ValidationInfo

from zoowatch.zoo.config import values
from zoowatch.zoo.config.values import (
    IN_CHECKOUT,
    ConfigPath,
    Day,
    Labels,
    Memory,
    RepoPath,
    Resources,
    Seconds,
    Size,
    Tolerance,
)
from zoowatch.zoo.records.manifests import built_in_manifests, installed_adapters, own_manifest
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.paths import local_path


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)


class Limits(Section):
    """What one job may use. A model's own `timeout` and `memory` win over these."""

    timeout: Seconds = 600.0
    """How long a job may take, in wall time."""
    memory: Memory = ByteSize(8 << 30)
    """The resident memory that a job may use. That includes the loaded compiler, which takes
    about 200 MiB for TVM."""


class ModelSettings(Section):
    """A model of your own. Without `path` or `builder`, it tunes the built-in model of that name.

    See docs/zoo.md.
    """

    path: str | None = None
    """A file, a folder or an `hf:` address."""
    builder: str | None = None
    """A function that makes the model, as `"nets.py:make"`. Use it instead of `path`."""
    checkpoint: str | None = None
    """A folder that zoowatch passes to the builder. For `"hf:ORG/REPO@REVISION"`, the folder holds
    that repository's `config.json` and `model.safetensors`."""
    requires: list[Annotated[str, AfterValidator(values.requirement)]] = []
    """Packages that are needed to read the model, as `["timm==1.0.20"]`."""
    trust: bool = False
    """Whether a downloaded model may run code."""
    passes: list[str] = []
    """Passes that run before those of any pipeline, as `["relay.transform.ToANormalForm"]`."""
    shapes: dict[str, list[Size]] = {}
    """The whole shape of each input, as `{ input_ids = [1, 128] }`."""
    dims: Annotated[dict[str, Size | list[Size]], AfterValidator(values.equally_long)] = {}
    """The size of each named dynamic dimension, as `{ sequence = 128 }`. With lists of equal
    length, as `{ sequence = [1, 128] }`, zoowatch compiles the model once and runs it at each size.
    """
    signature: str | None = None
    """Which signature of a TFLite file to test. Default: `serving_default`, or else the first. A
    passing job says if the file has others."""
    fails_if_it_prints: Annotated[str, AfterValidator(values.regular_expression)] | None = None
    """For a script: a regular expression. The script fails if its output matches."""
    dynamic: bool = False
    """Whether to compile with symbolic dimensions. Otherwise the compiler is told their sizes."""
    inputs: dict[str, ConfigPath] = {}
    """A file for each input, as `{ image = "cat.npy" }`. A `.npy` file may hold strings. ONNX
    models also take `.pb` files."""
    outputs: list[ConfigPath] = []
    """Files with the expected outputs, in order, as `["logits.npy"]`. They replace the reference's
    outputs."""
    ranges: dict[str, Annotated[tuple[float, float], AfterValidator(values.ordered)]] = {}
    """The bounds, both included, of each input's made-up values, as `{ image = [0, 255] }`."""
    seed: Size = 0
    """The seed of the made-up input values."""
    run: bool = True
    """Whether to run the model. With `false`, zoowatch only compiles it."""
    rtol: Tolerance | None = None
    """The relative tolerance for outputs. The default depends on the model."""
    atol: Tolerance | None = None
    """The absolute tolerance for outputs. The default depends on the model."""
    data: ConfigPath | None = None
    """A folder of real inputs, with one data set for each run. See docs/upgrade.md."""
    metric: Annotated[str, AfterValidator(values.metric)] | None = None
    """How to score the outputs: `top1`, `cosine`, `sqnr`, or your own `"FILE.py:FUNCTION"`."""
    threshold: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """The lowest score of `metric` that passes."""
    tags: list[str] = []
    """Labels for `--tag`, and for the `tags` column in SQL."""
    network: str | None = None
    """A name shared by models that are one network in several formats. zoowatch can then say when
    only one frontend breaks."""
    timeout: Seconds | None = None
    """How long this model's jobs may take."""
    memory: Memory | None = None
    """How much memory this model's jobs may use."""
    resources: Resources = {}
    """What Ray reserves for each of this model's jobs, as `{ CPU = 4, memory = "40GiB" }`."""

    @property
    def declares(self) -> bool:
        """Otherwise the entry only tunes whichever model has its name."""
        return bool(self.path or self.builder)

    @pydantic.model_validator(mode="after")
    def _one_source(self) -> "ModelSettings":
        if self.path and self.builder:
            raise ValueError("give `path` or `builder`, not both")
        if self.passes and not self.declares:
            raise ValueError("`passes` needs a `path` or a `builder`; or use a pipeline")
        if self.checkpoint and not self.builder:
            raise ValueError("`checkpoint` is what a `builder` is called with, so give one")
        if self.builder and not re.fullmatch(r".+\.py:\w+", self.builder, re.IGNORECASE):
            raise ValueError('write `builder` as "FILE.py:FUNCTION"')
        return self

    @pydantic.model_validator(mode="after")
    def _judged_one_way(self) -> "ModelSettings":
        if (self.metric is None) != (self.threshold is None):
            raise ValueError("give both `metric` and `threshold`, the lowest score that passes")
        if self.metric in ("top1", "cosine") and not 0 < (self.threshold or 0) <= 1:
            raise ValueError(
                f"the `threshold` for {self.metric} lies above 0, up to 1, as 0.99 does"
            )
        if self.data and self.outputs:
            raise ValueError(
                "`outputs` belong to one set of `inputs`, so leave them out with `data`"
            )
        return self

    def overlaid_with(self, other: "ModelSettings | None") -> "ModelSettings":
        if other is None:
            return self
        changes = {key: getattr(other, key) for key in other.model_fields_set}
        return self.model_copy(update=changes | {"tags": sorted({*self.tags, *other.tags})})


class SuiteSettings(Section):
    """A name for a set of models."""

    models: list[str] = Field(min_length=1)
    """Any MODEL that `run` takes, other suites too."""


class PipelineSettings(Section):
    """A way to compile, for `--pipeline`. See docs/builds.md."""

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


class CompilerSettings(Section):
    """A compiler of your own, or settings for a built-in one. See docs/builds.md."""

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
    """Environment variables for the compiler's jobs. `{config}` stands for the config's folder,
    `{checkout}` for a commit's checkout, and `{node}` for the variable's value on the machine."""
    repo: str | None = None
    """A clone or a URL. It holds the compiler, or only passes for a compiler in `requires`.
    zoowatch only reads the clone, and ignores uncommitted work."""
    build: list[str] | None = None
    """Shell commands that build a commit. They run in a checkout, with your environment, `env`, and
    the build's Python first on the `PATH`. They must not install into that Python. `[]` means that
    there is nothing to build. Default: install the checkout as a package."""
    native: list[RepoPath] = []
    """Git pathspecs that `build` depends on, beside the files that zoowatch sees it read."""
    outputs: list[RepoPath] = []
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
        if self.build is None and (self.native or self.outputs):
            raise ValueError("`native` and `outputs` describe `build`, which is not set")
        if self.repo is None and any(text.startswith(IN_CHECKOUT) for text in self.requires):
            raise ValueError("`requires` names a folder of the checkout, and `repo` is not set")
        return self


class CacheSettings(Section):
    """The cache of builds and models. See docs/builds.md."""

    limit: Memory = ByteSize(50 << 30)
    """The size down to which zoowatch prunes the cache."""


class TargetSettings(Section):
    """Where a target's jobs run. See docs/clusters.md. With `server` or `tracker`, the target is a
    board. See docs/boards.md."""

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
        """With this machine's paths, which are no part of a job's key."""
        written = [self.cross_compiler, *self.cross_options]
        program, *options = (each.replace("{config}", str(self._folder)) for each in written)
        return [str(local_path(program, self._folder)) if "/" in program else program, *options]

    def at_place_of(self, other: "TargetSettings") -> "TargetSettings":
        """The same jobs, on the board where `other` has it."""
        keys = ("server", "tracker", "key", "wait")
        return self.model_copy(update={key: getattr(other, key) for key in keys})

    @pydantic.model_validator(mode="after")
    def _whole_board(self, info: ValidationInfo) -> "TargetSettings":
        if self.server and self.tracker:
            raise ValueError("give `server` or `tracker`, not both")
        if not self.address and (given := sorted(self.model_fields_set - {"resources", "labels"})):
            raise ValueError(
                f"`{given[0]}` describes a board, so give its `server` or `tracker`. Any other "
                "target is named as the compiler names it, as in [targets.cuda]"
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
    """How zoowatch uses Ray. See docs/clusters.md."""

    resources: Resources = {}
    """The custom resources that this machine has, when you give no `--address`."""
    labels: Labels = {}
    """The Ray labels of the nodes to use on a cluster, for all tasks."""
    wait: Seconds = 900.0
    """How long a task waits for a node. A cloud can take many minutes to start one."""


class LatencySettings(Section):
    """How zoowatch judges slowdowns. See docs/latency.md."""

    confirm: bool = True
    """Whether to time each suspected slowdown again on both builds."""
    threshold: Annotated[float, Field(ge=0.03, le=1)] = 0.05
    """The smallest change that matters, as a fraction from 0.03 to 1."""
    budget: Seconds = 600.0
    """How long one command may spend on confirming. What is left over stays a suspect."""


class WatchSettings(Section):
    """What `watch` and `gate` run. See docs/watch.md."""

    follow: str | None = None
    """A branch such as `"acme@git:main"`, or `"tvm@latest"` for a package's releases."""
    models: list[str] = []
    """The models to run, written as for `run`."""
    pipelines: list[str] = []
    """The pipelines to run."""
    targets: list[str] = []
    """The targets to compile for."""
    cron: str | None = None
    """When to run a round: five cron fields in local time, as `"30 2 * * *"`, or `@hourly`,
    `@daily` or `@weekly`."""
    budget: Seconds | None = None
    """A round starts no job after this time. Builds, timing and bisects do not count."""
    explore: Seconds | None = None
    """How long a round tries newly generated models."""
    findings: ConfigPath | None = None
    """The folder for generated models that found a regression. Default: `results-findings/` beside
    the store."""
    reduce: bool = False
    """Whether to write a bug report for each new regression."""
    reduce_budget: Seconds = 300.0
    """How long to shrink the model for each bug report."""
    dashboard: str | None = None
    """The dashboard's public address, for links in reports and notices."""


class WebhookSettings(Section):
    """An address to which `watch` posts what is new. See docs/watch.md."""

    url: pydantic.SecretStr | None = None
    """The address. Use `url_env` to keep it out of the file."""
    url_env: str | None = None
    """The environment variable that holds the address."""
    format: Literal["json", "slack"] = "json"
    """`json`, or `slack` for a Slack message."""

    @pydantic.model_validator(mode="after")
    def _one_address(self) -> "WebhookSettings":
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give `url`, or `url_env` with the name of a variable that holds it")
        return self


class GitHubSettings(Section):
    """Comments on pull requests. Without this section, zoowatch posts none. See docs/github.md."""

    repository: Annotated[str, AfterValidator(values.repository)]
    """`OWNER/NAME` of the repository."""
    api: Annotated[str, AfterValidator(values.api_address)] | None = None
    """For Enterprise, `https://HOST/api/v3`. Default: `GITHUB_API_URL`, which Actions sets, or else
    github.com's API."""
    token_env: Annotated[str, AfterValidator(values.token_variable)] = "GITHUB_TOKEN"
    """The environment variable that holds the token."""
    token_file: Annotated[ConfigPath, BeforeValidator(values.no_token)] | None = None
    """A file that holds the token, instead of `token_env`. A Ray job needs this, as Ray gives a
    job's variables to every worker."""
    author: str | None = None
    """The token's login, as `"my-app[bot]"`. Only an app's token outside Actions needs it."""
    name: str = ""
    """A name that tells apart the comments of several configs on one pull request."""
    dry_run: bool = False
    """Whether to print comments instead of sending them."""
    wait: Seconds = 300.0
    """How long one command may wait for rate limits."""

    def read_token_file(self) -> str:
        return self.token_file.read_text("utf-8-sig", "replace") if self.token_file else ""

    @pydantic.model_validator(mode="after")
    def _one_token(self) -> "GitHubSettings":
        if self.token_file and "token_env" in self.model_fields_set:
            raise ValueError("give `token_env` or `token_file`, not both")
        return self


def github_api(settings: GitHubSettings, environment: Mapping[str, str]) -> str:
    """Actions names its own server, so that an Enterprise token does not go to github.com."""
    try:
        return settings.api or values.api_address(
            environment.get("GITHUB_API_URL") or "https://api.github.com"
        )
    except ValueError as error:
        raise UserError(f"GITHUB_API_URL is no use. As `api` in [github], {error}.") from None


class KnownFailure(Section):
    """Failures that are listed, and fail no command. An empty list covers any value. See
    docs/triage.md."""

    models: list[str] = Field(min_length=1)
    """Names or patterns of models, with or without their `SUITE:`."""
    reason: str = Field(min_length=1)
    """Why the failure may stay."""
    link: str | None = None
    """A link, such as to its issue."""
    owner: str | None = None
    """Who is working on it."""
    until: Day | None = None
    """The day on which the failure counts again."""
    accepted: bool = False
    """Whether the change is intended. It needs a `signature`, and takes no `until`."""
    signature: Annotated[str, AfterValidator(values.signature)] | None = None
    """Cover only this failure. Copy the id from its `ack` command, or the part before the first
    dash."""
    kinds: list[Annotated[str, AfterValidator(values.failure_kind)]] = []
    """Cover only these kinds of failure, such as `unsupported`."""
    pipelines: list[str] = []
    """Cover only these pipelines."""
    targets: list[str] = []
    """Cover only these targets."""
    compilers: list[Annotated[str, AfterValidator(values.without_revision)]] = []
    """Cover only these compilers."""

    @pydantic.model_validator(mode="after")
    def _accepts_one_change(self) -> "KnownFailure":
        if self.accepted and self.until:
            raise ValueError("an accepted change does not lapse, so leave out `until`")
        if self.accepted and not self.signature:
            raise ValueError("say which change is `accepted`, with its `signature`")
        return self


class Config(Section):
    cluster: ClusterSettings = ClusterSettings()
    latency: LatencySettings = LatencySettings()
    watch: WatchSettings = WatchSettings()
    webhooks: dict[str, WebhookSettings] = {}
    github: GitHubSettings | None = None
    known: dict[str, KnownFailure] = {}
    targets: dict[str, TargetSettings] = {}
    limits: Limits = Limits()
    cache: CacheSettings = CacheSettings()
    compilers: dict[str, CompilerSettings] = {}
    pipelines: dict[str, PipelineSettings] = {}
    models: dict[str, ModelSettings] = {}
    suites: dict[str, SuiteSettings] = {}
    _folder: Path = pydantic.PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def folder(self) -> Path:
        """What relative paths start from: the config's folder, else the current one."""
        return self._folder

    @property
    def secret_variables(self) -> list[str]:
        names = [each.url_env for each in self.webhooks.values() if each.url_env]
        return [*names, self.github.token_env] if self.github else names

    def board(self, target: str) -> TargetSettings | None:
        settings = self.targets.get(target)
        return settings if settings and settings.address else None

    @cached_property
    def pipeline_names(self) -> list[str]:
        """Ours, those of every adapter, and the config's own."""
        manifests = list(built_in_manifests().values())
        named = (each.runner for each in self.compilers.values() if ":" in (each.runner or ""))
        for reference in [*filter(None, named), *installed_adapters().values()]:
            with contextlib.suppress(UserError):  # It is reported when that compiler is used.
                manifests.append(own_manifest(reference, self.folder))
        variants = [name for each in manifests for name in each.pipelines]
        return ["default", "composite", *variants, *self.pipelines]
