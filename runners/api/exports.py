"""The public names of the package `zoowatch`, which loads this module on first use."""

# ruff: noqa: F401
from zoowatch.runners.api.init import init
from zoowatch.runners.api.session import Session
from zoowatch.zoo.analysis.triage.decisions import Triage
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.searches import Finding
from zoowatch.zoo.reports.acknowledgements import Ack, AckResult
from zoowatch.zoo.reports.code_coverage import CodeCoverageResult
from zoowatch.zoo.reports.comments import Comment
from zoowatch.zoo.reports.coverage import CoverageResult
from zoowatch.zoo.reports.diff_results import BisectResult, ChangeGroup, DiffResult
from zoowatch.zoo.reports.documents import Exit, Problem
from zoowatch.zoo.reports.init import InitResult
from zoowatch.zoo.reports.report_results import Culprit, ReportedRegression, ReportResult
from zoowatch.zoo.reports.results import (
    JobResult,
    ReduceResult,
    RunResult,
)
from zoowatch.zoo.reports.scoreboard import ScoreboardResult
from zoowatch.zoo.support.errors import Untestable, UserError
