"""zoowatch.toml: its keys, and reading it."""

from zoowatch.zoo.config.reading import FILE_NAME, load_config, parsed, store_path
from zoowatch.zoo.config.sections.compilers import CompilerSettings, PipelineSettings
from zoowatch.zoo.config.sections.machines import Limits, TargetSettings
from zoowatch.zoo.config.sections.models import ModelSettings
from zoowatch.zoo.config.sections.top_level import Config
from zoowatch.zoo.config.sections.verdicts import KnownFailure, LatencySettings
from zoowatch.zoo.config.sections.watching import GitHubSettings, WatchSettings, github_api
from zoowatch.zoo.config.values import IN_CHECKOUT, VERSION, is_loopback

__all__ = [
    "FILE_NAME",
    "IN_CHECKOUT",
    "VERSION",
    "CompilerSettings",
    "Config",
    "GitHubSettings",
    "KnownFailure",
    "LatencySettings",
    "Limits",
    "ModelSettings",
    "PipelineSettings",
    "TargetSettings",
    "WatchSettings",
    "github_api",
    "is_loopback",
    "load_config",
    "parsed",
    "store_path",
]
