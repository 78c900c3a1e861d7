"""`diff`, `report` and `show`, which only read the store."""

from pathlib import Path

from runners.sweep.workspace import Workspace
from zoo.analysis.pairing import latest
from zoo.comparison import compare
from zoo.errors import UserError, suggest
from zoo.history import History
from zoo.reports.content import report_between
from zoo.reports.documents import Exit
from zoo.reports.latest import latest_report
from zoo.reports.report_results import ReportResult
from zoo.reports.results import DiffResult
from zoo.results import Result
from zoo.specs import merge_base_of
from zoo.store import queries
from zoo.store.rows import Scope


def diff(workspace: Workspace, old: str, new: str, merge_base: bool, scope: Scope) -> DiffResult:
    store = workspace.existing_store
    ends = map(workspace.stored_build, [merge_base_of(old, new) if merge_base else old, new])
    comparison = compare(store, next(ends), next(ends), workspace.config, scope)
    return DiffResult.of(comparison, History(store).hints_on)


def report(workspace: Workspace, old: str | None, new: str | None) -> ReportResult:
    if bool(old) != bool(new):
        raise UserError("Name both builds, OLD and NEW, or neither.")
    history = History(workspace.existing_store, config=workspace.config)
    if old and new:
        content = report_between(history, workspace.stored_build(old), workspace.stored_build(new))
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
        known = {getattr(result, field) for result in results}
        if (wanted := getattr(scope, field)) is not None:
            # A model may be named by its file, as it was for `run`.
            name = Path(wanted).stem if field == "model" and wanted not in known else wanted
            if name not in known:
                raise UserError(
                    f"No stored job has the {field} {wanted!r}. {suggest(wanted, known)}"
                )
            results = [result for result in results if getattr(result, field) == name]
    order = {each.label: index for index, each in enumerate(builds)}
    return sorted(results, key=lambda result: (result.case, order[result.build]))
