"""What leaves a round or a gate without a verdict, though the store does not show it."""

from collections import defaultdict
from pathlib import Path

from runners.sweep.plan import Plan
from runners.sweep.workspace import Workspace
from zoo.analysis import verdicts
from zoo.builds import Build
from zoo.outcomes import RANK
from zoo.paths import local_path
from zoo.python_files import python_sources
from zoo.results import Case
from zoo.store import queries
from zoo.words import first_line


def doubts_about(
    workspace: Workspace, plan: Plan, base: Build | None, head: Build
) -> dict[Case, str]:
    """By job, the reason. Models that could not be found have no job, and stand as one."""
    selection = plan.selection
    missing = [*selection.mistakes, *(failure.message for failure in selection.failures)]
    doubts = {("(missing models)", "", ""): first_line(missing[0], 400)} if missing else {}
    return doubts | (_from_edited_files(workspace, plan, base, head) if base else {})


def _from_edited_files(
    workspace: Workspace, plan: Plan, base: Build, head: Build
) -> dict[Case, str]:
    """Passes and adapters that the config names by file are read from the working tree.

    If the change under test edits such a file, both builds get the edit, and fail alike.
    """
    if not base.commit or not head.commit:
        return {}
    repository = workspace.catalog.commits(head.compiler).repository
    adapter = _adapter_files(workspace, head.compiler)
    sources = {
        job.case: [*job.pipeline.passes.sources, *job.model.passes.sources, *adapter]
        for job in plan.jobs
    }
    if not (any(sources.values()) and repository.is_local and repository.find(base.commit)):
        return {}
    top = Path(repository.location).resolve()
    edited = {top / path: path for path in repository.changed_paths(base.commit, head.commit)}
    reached = {file: edited.get(file.resolve()) for file in set().union(*sources.values())}
    if not any(reached.values()):
        return {}

    on_base = defaultdict(list)
    for result in queries.results_of(workspace.store, [base]):
        on_base[result.case].append(result)
    doubts = {}
    for result in queries.results_for(
        workspace.store, [j for j in plan.jobs if j.build.label == head.label]
    ):
        file = next(filter(None, map(reached.get, sources[result.case])), None)
        unedited = [
            each
            for each in on_base[result.case]
            if each.model_id == result.model_id and each.identity != result.identity
        ]
        if unedited and verdicts.is_tested(unedited[-1]):
            changes = verdicts.changes_between(unedited[-1], result)
            is_suspect = any(each.direction == "regression" for each in changes)
        else:
            is_suspect = bool(RANK.get(result.outcome) or result.faults)
        if file and is_suspect:
            doubts[result.case] = (
                f"It fails, and the change edits {file}, which both builds read from the working "
                "tree. To test that file with its commit, import it as a module from {checkout}."
            )
    return doubts


def _adapter_files(workspace: Workspace, compiler: str) -> list[Path]:
    settings = workspace.config.compilers.get(compiler)
    place = (settings.runner or "").rpartition(":")[0] if settings else ""
    is_file = place.lower().endswith(".py")
    return list(python_sources(local_path(place, workspace.config.folder))) if is_file else []
