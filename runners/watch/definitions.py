"""Jobs as a commit defines them, where the repository holds the config, passes or the adapter.

These are read from the working tree. If the change under test edits one, the older build would
get the edit too, and a break would show on both builds, or on neither.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.git.checkouts import check_out, left_out
from zoowatch.runners.builds.git.repository import Repository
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

    paths: list[str]  # the edited files that may define a job
    older: ResolvedBuild  # as its own config builds it
    jobs: dict[Case, Job]  # as the older commit defines them
    redefined: set[Case]  # the jobs that the head defines otherwise
    changes_the_build: bool
    stale: set[Case]  # the jobs that the working tree defines otherwise than the head


def edit_between(
    workspace: Workspace, wanted: JobSelection, older: ResolvedBuild, head: Plan
) -> Edit | None:
    """Return how the change from `older` to `head` edits the `wanted` jobs, or None if it does not.

    `head` has the working tree's jobs on one build.
    """
    old = older.build
    new = head.builds[0].build
    if not old.commit or not new.commit:
        return None
    repository = workspace.catalog.commits(new.compiler).repository
    if not repository.is_local:
        return None
    top = Path(repository.location).resolve()
    sources = _sources_of(head, older)
    folders = {file.parent for file in sources}
    if workspace.config.file:
        sources.add(workspace.config.file.resolve())

    def may_define_a_job(file: Path) -> bool:
        if file in sources:
            return True
        # A pass may have read a file that is now deleted, and so is no longer among its sources.
        return not file.exists() and not folders.isdisjoint(file.parents)

    changed = repository.changed_paths(old.commit, new.commit)
    paths = [path for path in changed if may_define_a_job(top / path)]
    if not paths:
        return None

    current = _by_case(head)
    before = _plan_as_of(workspace, wanted, old.label)
    after = _plan_as_of(workspace, wanted, new.label)
    if after is None or _keeps_a_deleted_file(repository, new.commit, paths):
        stale = set(current)
    else:
        stale = set()
    if after is not None:
        stale |= _defined_otherwise(_by_case(after), current)
    if before is None:
        return Edit(
            paths=paths,
            older=older,
            jobs={},
            redefined=set(current),
            changes_the_build=False,
            stale=stale,
        )

    jobs = _under_new_names(_by_case(before), current)
    shared = jobs.keys() & current.keys()
    (as_it_was_built,) = before.builds
    return Edit(
        paths=paths,
        older=as_it_was_built,
        jobs=jobs,
        redefined={case for case in shared if jobs[case].pairing != current[case].pairing},
        changes_the_build=as_it_was_built.build.id != old.id,
        stale=stale,
    )


def _by_case(plan: Plan) -> dict[Case, Job]:
    return {job.case: job for job in plan.jobs}


def _sources_of(plan: Plan, build: ResolvedBuild) -> set[Path]:
    """Return the files of the passes in `plan`, and of the adapter of `build` if it is a user's."""
    files: set[Path] = set()
    for job in plan.jobs:
        files.update(job.pipeline.passes.sources, job.model.passes.sources)
    adapter = build.compiler.adapter
    if adapter.sources:
        files.update(python_sources(adapter.manifest.file))
    return {file.resolve() for file in files}


def _keeps_a_deleted_file(repository: Repository, commit: str, paths: list[str]) -> bool:
    """Decide whether the working tree still tracks one of `paths` that `commit` lacks.

    The plan as of `commit` would not show that, as it falls back on the working tree.
    """
    top = Path(repository.location).resolve()
    for path in paths:
        is_kept = (top / path).exists() and repository.read("HEAD", path) is not None
        if is_kept and repository.read(commit, path) is None:
            return True
    return False


def _defined_otherwise(committed: dict[Case, Job], current: dict[Case, Job]) -> set[Case]:
    """Return the `committed` jobs that `current` lacks, or has with another key."""
    cases = set()
    for case, job in committed.items():
        if case not in current or current[case].key != job.key:
            cases.add(case)
    return cases


def _under_new_names(jobs: dict[Case, Job], current: dict[Case, Job]) -> dict[Case, Job]:
    """Give `jobs` the names of the `current` pipelines.

    A pipeline that came while another went is taken for that one, renamed.
    """
    old_names = {pipeline for _, pipeline, _ in jobs}
    new_names = {pipeline for _, pipeline, _ in current}
    gone = sorted(old_names - new_names)
    added = sorted(new_names - old_names)
    new_name_of = dict(zip(gone, added, strict=False))
    renamed = {}
    for job in jobs.values():
        name = new_name_of.get(job.pipeline.name, job.pipeline.name)
        renamed_job = replace(job, pipeline=replace(job.pipeline, name=name))
        renamed[renamed_job.case] = renamed_job
    return renamed


def _plan_as_of(workspace: Workspace, wanted: JobSelection, label: str) -> Plan | None:
    """Plan the `wanted` jobs as the commit `label` defines them.

    Returns None if that commit's config has a mistake, or lacks what the command names.
    """
    spec = parse_single(label)
    try:
        commits = workspace.catalog.commits(spec.compiler)
        config = _config_as_of(workspace.config, commits, spec.revision)
        catalog = replace(workspace, config=config).catalog
        return make_plan(
            wanted.as_watched(config.watch),
            [spec],
            catalog,
            config,
            LogReporter(),
            workspace.tasks,
            workspace.stored_files(),
            workspace.prepared,
        )
    except (UserError, Untestable):
        return None


def _config_as_of(config: Config, commits: Commits, commit: str) -> Config:
    """Load `config` as `commit` has it, naming that commit's own passes and adapters.

    Files that the commit lacks are the working tree's. So are all models.
    """
    top = Path(commits.repository.location).resolve()
    parts = parts_of(commits.repository, commit, replace(commits.recipe, submodules=False))
    folder = cache_entry("definitions", digest(commit, *left_out(parts)))
    make_once(folder, lambda _: check_out(folder / "tree", parts), f"the config of {commit}")

    def committed(file: Path) -> Path:
        if not file.resolve().is_relative_to(top):
            return file
        copy = folder / "tree" / file.resolve().relative_to(top)
        return copy if copy.is_file() else file

    def in_the_commit(reference: str) -> str:
        """Point a `reference` of the form FILE.py:NAME to the commit's copy of the file."""
        place, _, name = reference.strip().rpartition(":")
        if not place.lower().endswith(".py"):
            return reference
        return f"{committed(local_path(place, config.folder))}:{name}"

    if config.file is None:
        return config
    earlier = load_config(committed(config.file), config.folder)
    for pipeline in earlier.pipelines.values():
        pipeline.passes[:] = map(in_the_commit, pipeline.passes)
    for model in earlier.models.values():
        model.passes[:] = map(in_the_commit, model.passes)
    for name, compiler in earlier.compilers.items():
        runner = compiler.runner and in_the_commit(compiler.runner)
        earlier.compilers[name] = compiler.model_copy(update={"runner": runner})
    for name, board in earlier.targets.items():
        if not board.address:
            continue
        if today := config.board(name):  # It may have moved since.
            earlier.targets[name] = board.at_place_of(today)
    return earlier
