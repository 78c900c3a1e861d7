"""The result of `init`: the config that it wrote, and how its trial went."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from zoowatch.zoo.reports.documents import CommandResult
from zoowatch.zoo.reports.results import JobResult

RepositoryKind = Literal["package", "cmake", "passes"]


@dataclass(frozen=True)
class InitResult(CommandResult):
    config: Path
    kind: RepositoryKind
    compiler: str
    runner: str
    follow: str
    passes: list[str]
    trial: JobResult | None  # None: it was not asked for, or could not start
    notes: list[str]
    next: list[list[str]]  # the arguments of the commands to run next
