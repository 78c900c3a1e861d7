"""`diff`, `report` and `show`, which only read the store."""

from dataclasses import replace
from pathlib import Path

from zoowatch.runners.api.remedies import run_like, unmatched_filter, why_unpaired
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import merge_base_of
from zoowatch.zoo.reports.content import report_of
from zoowatch.zoo.reports.diff_results import DiffResult
from zoowatch.zoo.reports.documents import Exit, Problem
from zoowatch.zoo.reports.latest import latest_report
from zoowatch.zoo.reports.report_results import ReportResult
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.errors import UserError


def diff(workspace: Workspace, old: str, new: str, merge_base: bool, scope: Scope) -> DiffResult:
    """Compare the stored results of `new` in `scope` with those of `old`, or of the merge base."""
    store = workspace.existing_store
    if merge_base:
        old = merge_base_of(old, new)
    old_build, new_build = _both_builds(workspace, old, new)
    comparison = compare(History(store, scope, workspace.config), old_build, new_build)
    result = DiffResult.of(comparison)
    if not comparison.diff.paired:
        advice = why_unpaired(workspace, (old_build, new_build), scope)
        if advice:
            return replace(result, problems=[*result.problems, Problem(advice)])
    return result


def _both_builds(workspace: Workspace, old: str, new: str) -> tuple[Build, Build]:
    """Find both builds in the store. If one is missing, say how to give it the other's jobs."""
    stored = []
    missing = []
    for text in (old, new):
        try:
            stored.append(workspace.stored_build(text))
        except queries.MissingBuild as error:
            missing.append(error)
    if not missing:
        return stored[0], stored[1]
    first = missing[0]
    if stored:
        done = queries.results_of(workspace.existing_store, stored)
        first.remedy = run_like(workspace, done, first.spec) or first.remedy
    raise first


def report(workspace: Workspace, old: str | None, new: str | None) -> ReportResult:
    """Report what changed between `old` and `new`, or with neither, what changed last."""
    if bool(old) != bool(new):
        raise UserError("Name both builds, OLD and NEW, or neither.")
    history = History(workspace.existing_store, config=workspace.config)
    if old and new:
        old_build, new_build = _both_builds(workspace, old, new)
        content = report_of(compare(history, old_build, new_build))
    elif history.builds:
        content = latest_report(history)
    else:
        raise UserError(
            "The store has no results yet. Use `zoowatch run` or `zoowatch watch` first."
        )
    return ReportResult.of(content, Exit.DONE)


def matching_results(workspace: Workspace, build: str | None, scope: Scope) -> list[Result]:
    """List the results in `scope` on `build`, or on all builds, by job and then by build."""
    store = workspace.existing_store
    builds = [workspace.stored_build(build)] if build else queries.stored_builds(store)
    jobs = trends.job_names(store, builds, Scope())
    names = {}
    for field in ("model", "pipeline", "target"):
        name = getattr(scope, field)
        if name is None:
            continue
        known = {job[field] for job in jobs}
        if field == "model" and name not in known:
            name = Path(name).stem  # A model may be named by its file, as it was for `run`.
        if name not in known:
            raise UserError(unmatched_filter(scope, {field: known}))
        jobs = [job for job in jobs if job[field] == name]
        names[field] = name
    results = latest(queries.results_of(store, builds, Scope(**names)))
    order = {stored.label: index for index, stored in enumerate(builds)}
    return sorted(results, key=lambda result: (result.case, order[result.build]))
