"""Jobs as a commit defines them, where the repository holds the config, passes or the adapter.

These are read from the working tree. If the change under test edits one, the older build would
get the edit too, and a break would show on both builds, or on neither.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.git.checkouts import check_out, left_out
from zoowatch.runners.builds.git.submodules import parts_of
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.sweep.plan import JobSelection, Plan, make_plan
from zoowatch.runners.sweep.reporter import LogReporter
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import Config, load_config
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.records.specs import parse_single
from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.hashing import digest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import python_sources


@dataclass(frozen=True)
class Edit:
    """What the change from an older commit to the head does to the jobs themselves."""

    paths: list[str]
    older: ResolvedBuild  # as its own config builds it
    jobs: dict[Case, Job]  # as it defines them
    redefined: set[Case]  # those that the head defines otherwise
    changes_the_build: bool
    stale: set[Case]  # those that the working tree defines otherwise than the head


def edit_between(
    workspace: Workspace, wanted: JobSelection, older: ResolvedBuild, head: Plan
) -> Edit | None:
    """None if the change edits no such file. `head` has the working tree's jobs on one build."""
    old, new = older.build, head.builds[0].build
    if not old.commit or not new.commit:
        return None
    repository = workspace.catalog.commits(new.compiler).repository
    if not repository.is_local:
        return None
    adapter = older.compiler.adapter
    files = {file for job in head.jobs for file in job.pipeline.passes.sources}
    files |= {file for job in head.jobs for file in job.model.passes.sources}
    files |= python_sources(adapter.manifest.file) if adapter.sources else set()
    files = {file.resolve() for file in files}
    folders, top = {file.parent for file in files}, Path(repository.location).resolve()
    files |= {workspace.config.file.resolve()} if workspace.config.file else set()

    def may_define_a_job(file: Path) -> bool:
        """What a pass read before it was deleted is no longer among its files."""
        return file in files or (not file.exists() and not folders.isdisjoint(file.parents))

    changed = repository.changed_paths(old.commit, new.commit)
    paths = [path for path in changed if may_define_a_job(top / path)]
    if not paths:
        return None

    current = {job.case: job for job in head.jobs}
    before, after = (_plan_as_of(workspace, wanted, b.label) for b in (old, new))
    committed = {job.case: job.key for job in after.jobs} if after else {}
    stale = {case for case, job in current.items() if committed.get(case, job.key) != job.key}
    stale |= committed.keys() - current.keys()
    # The plan as of the head would not show a deletion, as it falls back on the working tree.
    is_deleted = any(
        repository.read(new.commit, path) is None and repository.read("HEAD", path) is not None
        for path in paths
        if (top / path).exists()
    )
    if after is None or is_deleted:
        stale |= current.keys()
    if before is None:
        return Edit(paths, older, {}, set(current), False, stale)
    jobs = _under_new_names({job.case: job for job in before.jobs}, current)
    redefined = {c for c in jobs.keys() & current.keys() if jobs[c].pairing != current[c].pairing}
    (own,) = before.builds
    return Edit(paths, own, jobs, redefined, own.build.id != old.id, stale)


def _under_new_names(jobs: dict[Case, Job], current: dict[Case, Job]) -> dict[Case, Job]:
    """A pipeline that came while another went is taken for that one, renamed."""
    old, new = ({pipeline for _, pipeline, _ in each} for each in (jobs, current))
    names = dict(zip(sorted(old - new), sorted(new - old), strict=False))
    renamed = (
        replace(job, pipeline=replace(job.pipeline, name=names.get(name, name)))
        for (_, name, _), job in jobs.items()
    )
    return {job.case: job for job in renamed}


def _plan_as_of(workspace: Workspace, wanted: JobSelection, label: str) -> Plan | None:
    """None if that commit's config has a mistake, or lacks what the command names."""
    spec = parse_single(label)
    try:
        commits = workspace.catalog.commits(spec.compiler)
        config = _config_as_of(workspace.config, commits, spec.revision)
        catalog = replace(workspace, config=config).catalog
        selection, names = wanted.as_watched(config.watch), workspace.stored_files()
        return make_plan(
            selection,
            [spec],
            catalog,
            config,
            LogReporter(),
            workspace.tasks,
            names,
            workspace.prepared,
        )
    except (UserError, Untestable):
        return None


def _config_as_of(config: Config, commits: Commits, commit: str) -> Config:
    """Files that the commit lacks are the working tree's. So are all models."""
    top = Path(commits.repository.location).resolve()
    parts = parts_of(commits.repository, commit, replace(commits.recipe, submodules=False))
    folder = cache_entry("definitions", digest(commit, *left_out(parts)))
    make_once(folder, lambda _: check_out(folder / "tree", parts), f"the config of {commit}")

    def committed(file: Path) -> Path:
        inside = file.resolve().is_relative_to(top)
        copy = folder / "tree" / file.resolve().relative_to(top) if inside else file
        return copy if copy.is_file() else file

    def named(text: str) -> str:
        place, _, name = text.strip().rpartition(":")
        is_file = place.lower().endswith(".py")
        return f"{committed(local_path(place, config.folder))}:{name}" if is_file else text

    if config.file is None:
        return config
    own = load_config(committed(config.file), config.folder)
    lists = [each.passes for each in own.pipelines.values()]
    for passes in lists + [each.passes for each in own.models.values()]:
        passes[:] = map(named, passes)
    for name, compiler in own.compilers.items():
        runner = compiler.runner and named(compiler.runner)
        own.compilers[name] = compiler.model_copy(update={"runner": runner})
    for name, board in own.targets.items():
        if board.address and (today := config.board(name)):  # It may have moved since.
            own.targets[name] = board.at_place_of(today)
    return own
