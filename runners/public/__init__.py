"""zoowatch from Python. `Session` has a method for each of the main commands.

    with zoowatch.Session() as session:
        run = session.run(["smoke"], builds=["tvm@0.26.0"])
        assert run.results[0].outcome == "pass"

Only the names in `__all__` are public.
"""

# ruff: noqa: F403, F405
import importlib
import typing

if typing.TYPE_CHECKING:
    from zoowatch.runners.api.exports import *

__all__ = [
    "Ack",
    "AckResult",
    "BisectResult",
    "ChangeGroup",
    "CodeCoverageResult",
    "Comment",
    "CoverageResult",
    "Culprit",
    "DiffResult",
    "Exit",
    "Finding",
    "InitResult",
    "JobResult",
    "Outcome",
    "Problem",
    "ReduceResult",
    "ReportResult",
    "ReportedRegression",
    "RunResult",
    "ScoreboardResult",
    "Session",
    "Triage",
    "Untestable",
    "UserError",
    "init",
]


def __getattr__(name: str) -> object:
    """Load the API on first use: Ray's nodes import this package, and lack its dependencies."""
    if name not in __all__:
        raise AttributeError(f"module 'zoowatch' has no attribute {name!r}")
    return getattr(importlib.import_module("zoowatch.runners.api.exports"), name)


def __dir__() -> list[str]:
    return __all__
