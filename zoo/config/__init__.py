"""zoowatch.toml: its keys, and reading it."""

from zoowatch.zoo.config.reading import FILE_NAME, load_config, parsed, store_path
from zoowatch.zoo.config.sections import (
    CompilerSettings,
    Config,
    GitHubSettings,
    KnownFailure,
    LatencySettings,
    Limits,
    ModelSettings,
    PipelineSettings,
    TargetSettings,
    WatchSettings,
    github_api,
)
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
