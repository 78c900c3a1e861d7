"""The logs of native builds and of packages. Each replaces the last one with its key."""

from pathlib import Path
from typing import IO

from zoowatch.zoo.support.cache import cache_entry


def log_path(key: str) -> Path:
    return cache_entry("logs", f"{key}.log")


def new_log(key: str) -> IO[bytes]:
    return log_path(key).open("w+b", buffering=0)
