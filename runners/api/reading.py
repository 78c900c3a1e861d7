"""`diff`, `report` and `show`, which only read the store."""

from dataclasses import replace
from pathlib import Path

from zoowatch.runners.api.remedies import choices_among, run_like, unmatched_filter, why_unpaired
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
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.errors import UserError


def diff(workspace: Workspace, old: str, new: str, merge_base: bool, scope: Scope) -> DiffResult:
    store = workspace.existing_store
    ends = _both_builds(workspace, merge_base_of(old, new) if merge_base else old, new)
    comparison = compare(History(store, scope, workspace.config), *ends)
    result = DiffResult.of(comparison)
    if not comparison.diff.paired and (advice := why_unpaired(workspace, ends, scope)):
        return replace(result, problems=[*result.problems, Problem(advice)])
    return result


def _both_builds(workspace: Workspace, old: str, new: str) -> tuple[Build, Build]:
    found, missing = [], []
    for text in (old, new):
        try:
            found.append(workspace.stored_build(text))
        except queries.MissingBuild as error:
            missing.append(error)
    if missing and found:
        done = queries.results_of(workspace.existing_store, found)
        missing[0].remedy = run_like(workspace, done, missing[0].spec) or missing[0].remedy
    if missing:
        raise missing[0]
    return found[0], found[1]


def report(workspace: Workspace, old: str | None, new: str | None) -> ReportResult:
    if bool(old) != bool(new):
        raise UserError("Name both builds, OLD and NEW, or neither.")
    history = History(workspace.existing_store, config=workspace.config)
    if old and new:
        content = report_of(compare(history, *_both_builds(workspace, old, new)))
    elif history.builds:
        content = latest_report(history)
    else:
        raise UserError(
            "The store has no results yet. Use `zoowatch run` or `zoowatch watch` first."
        )
    return ReportResult.of(content, Exit.DONE)


def matching_results(workspace: Workspace, build: str | None, scope: Scope) -> list[Result]:
    """By job, and then by build."""
    store = workspace.existing_store
    builds = [workspace.stored_build(build)] if build else queries.stored_builds(store)
    results = latest(queries.results_of(store, builds))
    for field in ("model", "pipeline", "target"):
        if (wanted := getattr(scope, field)) is not None:
            known = choices_among(results)[field]
            # A model may be named by its file, as it was for `run`.
            name = Path(wanted).stem if field == "model" and wanted not in known else wanted
            if name not in known:
                raise UserError(unmatched_filter(scope, {field: known}))
            results = [result for result in results if getattr(result, field) == name]
    order = {each.label: index for index, each in enumerate(builds)}
    return sorted(results, key=lambda result: (result.case, order[result.build]))
