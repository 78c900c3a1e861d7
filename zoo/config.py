"""zoowatch.toml: its keys, and reading it."""

import codecs
import contextlib
import ipaddress
import os
import re
import tomllib
import typing
from collections.abc import Mapping
from datetime import date, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import pydantic
from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, ValidationInfo

from zoo import limits
from zoo.errors import UserError, suggest
from zoo.manifests import built_in_manifests, installed_adapters, own_manifest
from zoo.outcomes import RANK
from zoo.paths import local_path
from zoo.timings import KINDS

FILE_NAME = "zoowatch.toml"
IN_CHECKOUT = "{checkout}/"  # starts a requirement that is a folder of the commit
VERSION = "{version}"
_GITHUB_TOKEN = re.compile(r"\b(?:gh[pousr]|github_pat)_\w{16,}")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return local_path(path, info.context["folder"] if info.context else Path.cwd())


def _requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement:
        raise ValueError(f'{text!r} is not a requirement such as "onnx==1.18.0"') from None
    return text


def _interpreter_by_version(text: str) -> str:
    if text.count(VERSION) != 1:
        raise ValueError(
            f"write an interpreter's path with {VERSION} once in it, such as "
            f'"envs/torch-{VERSION}/bin/python"'
        )
    return text


def _seconds(value: object) -> object:
    if isinstance(value, str):
        match = re.fullmatch(r"\s*([\d.]+)\s*(s|m|min|h|d)?\s*", value)
        if not match:
            raise ValueError('write a number of seconds, or a time such as "90s", "10m" or "1h"')
        return float(match[1]) * {"m": 60, "min": 60, "h": 3600, "d": 86400}.get(match[2], 1)
    return value


def _enough_memory(size: ByteSize) -> ByteSize:
    if size < 1 << 20:
        raise ValueError(f'{int(size)} bytes is too little; give a unit, as in "8GiB"')
    return size


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("write [lowest, highest]")
    return pair


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    return text


def _metric(text: str) -> str:
    names = ["top1", "cosine", "sqnr"]
    if text not in names and not re.fullmatch(r".+\.py:\w+", text, re.IGNORECASE):
        raise ValueError(f'{text!r} is no metric, nor a "FILE.py:FUNCTION". {suggest(text, names)}')
    return text


def _equally_long(dims: dict[str, int | list[int]]) -> dict[str, int | list[int]]:
    lengths = {len(each) for each in dims.values() if isinstance(each, list)}
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError("each list gives one size for each run, so they must be equally long")
    return dims


def _in_repository(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if not text or path.is_absolute() or ".." in path.parts or text.startswith(":"):
        raise ValueError(f"{text!r} is not a path from the top of the repository")
    return str(path)


def _requirement_or_folder(text: str) -> str:
    if text.replace("\\", "/").startswith(IN_CHECKOUT):
        if (folder := _in_repository(text[len(IN_CHECKOUT) :] or ".")) != ".":
            return IN_CHECKOUT + folder
        raise ValueError("the checkout itself is installed when `build` is left out")
    if "/" in text and "@" not in text:
        raise ValueError(f'for a folder of the repository, write "{IN_CHECKOUT}PATH", not {text!r}')
    return _requirement(text)


def _without_revision(text: str) -> str:
    if "@" in text:
        raise ValueError(f"name a compiler, such as {text.partition('@')[0]!r}, and not a build")
    return text


def _kind(text: str) -> str:
    kinds = [*RANK, "skipped", "flaky", "type-check", "composites", "fallbacks", "precision"][1:]
    kinds += KINDS
    if text not in kinds:
        raise ValueError(f"{text!r} is no kind of failure. {suggest(text, kinds, most=20)}")
    return text


def _day(value: object) -> date:
    """01/02/2027 could be either of two days, and pydantic would read 20270201 as seconds."""
    if isinstance(value, date) and not isinstance(value, datetime):
        return value
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value.strip()):
        with contextlib.suppress(ValueError):
            return date.fromisoformat(value.strip())
    raise ValueError(f"write a day such as 2027-01-31, not {str(value)!r}")


def _signature(text: str) -> str:
    if not (match := re.fullmatch(r"([0-9a-f]{12})(-.+)?", text.strip().lower())):
        raise ValueError(
            f"{text!r} is no signature. Copy the id from the `zoowatch ack` command in a report, "
            'or its first part, such as "3f2a9c1d7e55"'
        )
    return match[1]


def _repository(text: str) -> str:
    if not re.fullmatch(r"[\w-]+/(?!\.+$)(?!.*\.git$)[\w.-]+", text.strip(), re.ASCII):
        raise ValueError('write OWNER/NAME, such as "acme/compiler", with no host and no .git')
    return text.strip()


def _no_token(value: object) -> object:
    if _GITHUB_TOKEN.search(str(value)):
        raise ValueError("write the name of a file that holds the token, and not the token")
    return value


def _variable(text: str) -> str:
    if _GITHUB_TOKEN.search(text) or not re.fullmatch(r"[A-Za-z_]\w*", text.strip(), re.ASCII):
        raise ValueError('write the name of a variable that holds the token, as "GITHUB_TOKEN"')
    return text.strip()


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _api(text: str) -> str:
    """The token goes there, so never in the clear. The text may be a secret, and is not shown."""
    address = text.strip().rstrip("/")
    with contextlib.suppress(ValueError):
        parts = urlsplit(address)
        is_safe = parts.scheme == "https" or (
            parts.scheme == "http" and is_loopback(parts.hostname)
        )
        is_plain = re.fullmatch(r"[!-~]+", address) and not set(address) & set("@?#")
        if is_safe and is_plain and parts.port != 0 and parts.hostname not in (None, "github.com"):
            return address
    raise ValueError('write "https://api.github.com", or for Enterprise "https://HOST/api/v3"')


def _address(text: str) -> str:
    match = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", text, re.ASCII)
    if not match or not 0 < int(match[2]) < 1 << 16:
        raise ValueError(f'write HOST:PORT, such as "10.0.0.7:9090", not {text!r}')
    return text


def _board_key(text: str) -> str:
    if not re.fullmatch(r"\S+", text):
        raise ValueError(f"a key is one word, as in the server's --key, not {text!r}")
    return text


def _submodules(value: object) -> bool | list[str]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return list(map(_in_repository, value))
    if not isinstance(value, bool):
        raise ValueError("write true, false, or a list of their paths")
    return value


def _selectors(labels: dict[str, str]) -> dict[str, str]:
    word = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
    for name, selector in labels.items():
        if not re.fullmatch(rf"([A-Za-z0-9.-]+/)?{word}", name):
            raise ValueError(f'{name!r} is no label\'s name, as "ray.io/market-type" is')
        if not re.fullmatch(rf"!?({word}|in\({word}(, ?{word})*\))", selector):
            raise ValueError(f'write {selector!r} like "a", "!a", "in(a,b)" or "!in(a,b)"')
    # Ray accepts a space after a comma, and then takes it for a part of the value.
    return {name: selector.replace(" ", "") for name, selector in labels.items()}


def _amounts(table: object) -> object:
    """Ray spells its own resources so, and takes memory in bytes."""
    if not isinstance(table, dict):
        return table
    names = {"cpu": "CPU", "cpus": "CPU", "gpu": "GPU", "gpus": "GPU", "memory": "memory"}
    amounts = {names.get(name.lower(), name): amount for name, amount in table.items()}
    if "memory" in amounts:
        try:
            size = pydantic.TypeAdapter(ByteSize).validate_python(amounts["memory"])
        except pydantic.ValidationError:
            raise ValueError(f'write `memory` like "40GiB", not {amounts["memory"]!r}') from None
        amounts["memory"] = int(_enough_memory(size))
    if any(isinstance(n, float) and n > 1 and n % 1 for n in amounts.values()):
        raise ValueError("an amount above 1 must be a whole number")
    return amounts


Resources = Annotated[
    dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]], BeforeValidator(_amounts)
]
Labels = Annotated[dict[str, str], AfterValidator(_selectors)]
RepoPath = Annotated[str, AfterValidator(_in_repository)]
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0, allow_inf_nan=False)]
Memory = Annotated[ByteSize, AfterValidator(_enough_memory)]
Day = Annotated[date, BeforeValidator(_day)]
Size = Annotated[int, Field(ge=0)]
Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)


class Limits(Section):
    timeout: Seconds = 600.0
    memory: Memory = ByteSize(8 << 30)


class ModelSettings(Section):
    path: str | None = None
    builder: str | None = None
    checkpoint: str | None = None
    requires: list[Annotated[str, AfterValidator(_requirement)]] = []
    trust: bool = False
    passes: list[str] = []
    shapes: dict[str, list[Size]] = {}
    dims: Annotated[dict[str, Size | list[Size]], AfterValidator(_equally_long)] = {}
    signature: str | None = None
    fails_if_it_prints: Annotated[str, AfterValidator(_pattern)] | None = None
    dynamic: bool = False
    inputs: dict[str, ConfigPath] = {}
    outputs: list[ConfigPath] = []
    ranges: dict[str, Annotated[tuple[float, float], AfterValidator(_ordered)]] = {}
    seed: Size = 0
    run: bool = True
    rtol: Tolerance | None = None
    atol: Tolerance | None = None
    data: ConfigPath | None = None
    metric: Annotated[str, AfterValidator(_metric)] | None = None
    threshold: Annotated[float, Field(allow_inf_nan=False)] | None = None
    tags: list[str] = []
    network: str | None = None
    timeout: Seconds | None = None
    memory: Memory | None = None
    resources: Resources = {}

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
    models: list[str] = Field(min_length=1)


class PipelineSettings(Section):
    passes: list[str] = []
    flags: list[str] = []
    patterns: str | None = None
    opt_level: Annotated[int, Field(ge=0, le=4)] | None = None

    @pydantic.model_validator(mode="after")
    def _does_something(self) -> "PipelineSettings":
        if not self.model_fields_set:
            raise ValueError("give it `passes`, `flags` or `patterns`")
        return self


class CompilerSettings(Section):
    runner: str | None = None
    package: str | None = None
    requires: list[Annotated[str, AfterValidator(_requirement_or_folder)]] = []
    python: str | None = None
    releases: Annotated[str, AfterValidator(_interpreter_by_version)] | None = None
    env: dict[str, str] = {}
    repo: str | None = None
    build: list[str] | None = None
    native: list[RepoPath] = []
    outputs: list[RepoPath] = []
    ignore: list[RepoPath] = []
    submodules: Annotated[Any, AfterValidator(_submodules)] = True
    mirrors: dict[str, str] = {}
    build_timeout: Seconds = 6 * 3600.0
    tag: str | None = None
    url: str | None = None

    @pydantic.model_validator(mode="after")
    def _native_needs_build(self) -> "CompilerSettings":
        if self.build is None and (self.native or self.outputs):
            raise ValueError("`native` and `outputs` describe `build`, which is not set")
        if self.repo is None and any(text.startswith(IN_CHECKOUT) for text in self.requires):
            raise ValueError("`requires` names a folder of the checkout, and `repo` is not set")
        return self


class CacheSettings(Section):
    limit: Memory = ByteSize(50 << 30)


class TargetSettings(Section):
    labels: Labels = {}
    resources: Resources = {}
    # The rest describe a board.
    server: Annotated[str, AfterValidator(_address)] | None = None
    tracker: Annotated[str, AfterValidator(_address)] | None = None
    key: Annotated[str, AfterValidator(_board_key)] | None = None
    wait: Seconds = 120.0
    target: str = ""
    cross_compiler: str = ""
    cross_options: list[str] = []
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
        self._folder = _beside_config(Path(), info)
        return self


class ClusterSettings(Section):
    resources: Resources = {}  # what this machine has, for an embedded Ray
    labels: Labels = {}  # of the nodes to use, on a cluster
    wait: Seconds = 900.0  # A cloud can take many minutes to start a node.


class LatencySettings(Section):
    confirm: bool = True
    threshold: Annotated[float, Field(ge=0.03, le=1)] = 0.05
    budget: Seconds = 600.0


class WatchSettings(Section):
    follow: str | None = None
    models: list[str] = []
    pipelines: list[str] = []
    targets: list[str] = []
    cron: str | None = None
    budget: Seconds | None = None
    explore: Seconds | None = None
    findings: ConfigPath | None = None
    reduce: bool = False
    reduce_budget: Seconds = 300.0
    dashboard: str | None = None  # its public address, for links in notices


class WebhookSettings(Section):
    url: pydantic.SecretStr | None = None
    url_env: str | None = None
    format: Literal["json", "slack"] = "json"

    @pydantic.model_validator(mode="after")
    def _one_address(self) -> "WebhookSettings":
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give `url`, or `url_env` with the name of a variable that holds it")
        return self


class GitHubSettings(Section):
    repository: Annotated[str, AfterValidator(_repository)]
    api: Annotated[str, AfterValidator(_api)] | None = None
    token_env: Annotated[str, AfterValidator(_variable)] = "GITHUB_TOKEN"
    token_file: Annotated[ConfigPath, BeforeValidator(_no_token)] | None = None
    author: str | None = None  # the token's login
    name: str = ""  # tells apart the comments of several configs on one pull request
    dry_run: bool = False
    wait: Seconds = 300.0  # for rate limits, in one command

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
        return settings.api or _api(environment.get("GITHUB_API_URL") or "https://api.github.com")
    except ValueError as error:
        raise UserError(f"GITHUB_API_URL is no use. As `api` in [github], {error}.") from None


class KnownFailure(Section):
    """An empty list means any."""

    models: list[str] = Field(min_length=1)
    reason: str = Field(min_length=1)
    link: str | None = None
    owner: str | None = None
    until: Day | None = None  # the first day on which it no longer holds
    accepted: bool = False
    signature: Annotated[str, AfterValidator(_signature)] | None = None
    kinds: list[Annotated[str, AfterValidator(_kind)]] = []
    pipelines: list[str] = []
    targets: list[str] = []
    compilers: list[Annotated[str, AfterValidator(_without_revision)]] = []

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


def load_config(path: Path | None = None, folder: Path | None = None) -> Config:
    """Its relative paths start from `folder`, or else from its own."""
    if path is None and not Path(FILE_NAME).exists():
        return Config()
    path = local_path(path or FILE_NAME)
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
        if len(content) > limits.CONFIG_BYTES:
            raise UserError(
                f"{path} is over {limits.CONFIG_BYTES >> 20} MiB, and so no config. For many "
                "models, name their folder."
            )
        text = _decode(content)
        table = tomllib.loads(text)
        config = Config.model_validate(table, context={"folder": folder or path.parent})
    except OSError as error:
        raise UserError(f"Cannot read the config {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        # Quoted in ASCII, so that a no-break space or a curly quote shows. A URL may be secret.
        shown = re.sub(r"://.*", "://...", text.split("\n")[int(place[1]) - 1]) if place else ""
        shown = _GITHUB_TOKEN.sub("...", re.sub(r"(?i)(token\w*\W).*", r"\1...", shown))
        line = f" The line is {shown[:200]!a}." if shown else ""
        raise UserError(f"{path} is not valid TOML: {error}.{line}") from error
    except RecursionError:
        raise UserError(f"{path} nests too deeply to be a config.") from None
    except pydantic.ValidationError as error:
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors())
        raise UserError(f"{path} has a mistake:\n{problems}") from error
    except ValueError as error:  # Such as a number of thousands of digits.
        raise UserError(f"{path} is not valid TOML: {error}.") from error
    config._file, config._folder = path, folder or path.parent
    for name, entry in config.known.items():
        for word in set(entry.pipelines) - set(config.pipeline_names):
            raise UserError(
                f"{path} has a mistake:\n  known.{name}.pipelines: there is no pipeline {word!r}. "
                + suggest(word, config.pipeline_names)
            )
    # Scripts and self-tests run under these names, and on this machine.
    for name in filter(config.board, (each.targets[0] for each in built_in_manifests().values())):
        raise UserError(
            f"{path} has a mistake:\n  targets.{name}: that is a compiler's default target. Give "
            "the board a name of its own, and choose it with --target."
        )
    return config


_KINDS_OF_VALUE: dict[str, tuple[Any, str]] = {
    "time": (Seconds, "a time above zero, such as 90s, 10m, 2h or 30d"),
    "size": (ByteSize, "a size such as 10GiB"),
    "count": (pydantic.PositiveInt, "a whole number above zero"),
    "pattern": (
        Annotated[str, Field(min_length=1), AfterValidator(_pattern)],
        "a regular expression",
    ),
    "day": (Day, "a day such as 2027-01-31"),
    "link": (Annotated[str, Field(pattern=r"^https?://[^\s<>]+$")], "an http(s):// address"),
    "truth": (bool, "yes or no"),
}


def parsed(option: str, kind: str, value: object) -> Any:
    """An option's value, which is written as in the config."""
    wanted, words = _KINDS_OF_VALUE[kind]
    try:
        return pydantic.TypeAdapter(wanted).validate_python(value)
    except pydantic.ValidationError:
        raise UserError(f"{option} takes {words}, not {value!r}.") from None


def store_path(config: Config, chosen: Path | None) -> Path:
    named = chosen or os.environ.get("ZOOWATCH_STORE")
    return local_path(named) if named else config.folder / "data" / "results.duckdb"


def _decode(content: bytes) -> str:
    # Windows editors and shells write these marks.
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if utf16 else "utf-8-sig")


def _explain(problem: Any) -> str:
    *parents, key = (str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        where = f"in [{'.'.join(parents)}]" if parents else "at the top level"
        return f"unknown key {key!r} {where}. {suggest(key, _keys_of(parents), most=20)}"
    if problem["type"] == "missing":
        return f"[{'.'.join(parents)}] needs `{key}`. Add it."
    silent = problem["type"] == "value_error" or {"webhooks", "github"} & {*parents, key}
    given = "" if silent else f", not {problem['input']!r}"
    return f"{'.'.join([*parents, key])}: {problem['msg'].removeprefix('Value error, ')}{given}"


def _keys_of(parents: list[str]) -> list[str]:
    section: Any = Config
    for part in parents:
        arguments = typing.get_args(section)
        section = arguments[1] if arguments else section.model_fields[part].annotation
        if type(None) in typing.get_args(section):  # One that may be left out.
            section = typing.get_args(section)[0]
    return list(section.model_fields)
