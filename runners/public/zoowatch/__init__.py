"""zoowatch from Python. `Session` has a method for each of the main commands.

    with zoowatch.Session() as session:
        run = session.run(["smoke"], builds=["tvm@0.26.0"])
        assert run.results[0].outcome == "pass"

Only the names here are public. This folder is installed as the package `zoowatch`.
"""

from runners.api.init import init
from runners.api.session import Session
from zoo.analysis.triage import Triage
from zoo.errors import Untestable, UserError
from zoo.outcomes import Outcome
from zoo.reports.acknowledgements import Ack, AckResult
from zoo.reports.comments import Comment
from zoo.reports.coverage import CoverageResult
from zoo.reports.documents import Exit, Problem
from zoo.reports.init import InitResult
from zoo.reports.report_results import Culprit, ReportedRegression, ReportResult
from zoo.reports.results import (
    BisectResult,
    ChangeGroup,
    DiffResult,
    JobResult,
    ReduceResult,
    RunResult,
)
from zoo.reports.scoreboard import ScoreboardResult
from zoo.searches import Finding

__all__ = [
    "Ack",
    "AckResult",
    "BisectResult",
    "ChangeGroup",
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
