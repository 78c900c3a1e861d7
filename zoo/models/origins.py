"""Spells the MODEL arguments that find a stored job's model again."""

import glob
import os
from pathlib import Path

from zoowatch.zoo.config import Config
from zoowatch.zoo.models import pytest_suites
from zoowatch.zoo.models.arguments import argument_for
from zoowatch.zoo.models.suites import built_in_suite
from zoowatch.zoo.records.results import Result


def origin_of(job: Result, config: Config) -> str | None:
    """Return the argument that finds the model of `job`, among others. None if it is not here.

    A shared export has lost where its models were, but for their suite.
    """
    origin = job.origin or job.suite
    if origin and _is_here(origin, config):
        return argument_for(origin, config)
    if job.model in config.models and config.declares(job.model):
        return job.model
    return None


def model_argument(origin: str, model: str, folder: Path | None = None) -> str:
    """Narrow `origin` down to that one `model`. A path inside `folder` then starts from there."""
    if origin.startswith(pytest_suites.PREFIX):
        place = Path(origin.split(":")[1])
        if folder and place.is_relative_to(folder):
            place = place.relative_to(folder)
        return f"{pytest_suites.PREFIX}{place}:{glob.escape(model)}"
    if origin == model or origin.startswith("hf:"):
        return origin
    within = _without_pattern(origin)
    if folder and Path(within).is_relative_to(folder):
        within = f"./{Path(within).relative_to(folder)}"
    return f"{within}:{glob.escape(model)}"


def _without_pattern(origin: str) -> str:
    """Cut each :PATTERN off `origin`. The name of a file may hold a colon too."""
    while ":" in origin and not (origin.startswith("/") and os.path.lexists(origin)):
        origin = origin.rpartition(":")[0]
    return origin


def _is_here(origin: str, config: Config) -> bool:
    if origin.startswith("/"):
        return os.path.lexists(_without_pattern(origin))
    start, _, rest = origin.partition(":")
    if start == "hf" or config.declares(start) or built_in_suite(start):
        return True
    if origin.startswith(pytest_suites.PREFIX):
        return rest.startswith(pytest_suites.CHECKOUT) or os.path.lexists(rest.partition(":")[0])
    return False
