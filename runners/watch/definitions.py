"""Jobs as an older commit defines them, where the repository holds the config or the adapter.

Those two are read from the working tree. If the change under test edits one, the older build
would get the edit too, and a break would show on both builds, or on neither.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.git.checkouts import check_out, left_out
from zoowatch.runners.builds.git.submodules import parts_of
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.compilers.lookup import find_compiler
from zoowatch.runners.sweep.own_code import path_in_clone
from zoowatch.runners.sweep.plan import JobSelection, Plan, make_plan
from zoowatch.runners.sweep.reporter import LogReporter
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch.edited_models import EditedModels, edited_models
from zoowatch.zoo.config import Config, load_config
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.records.specs import Spec, parse_single
from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.hashing import digest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import python_sources
from zoowatch.zoo.support.words import listing

# The parts of a config that say what is run, and how.
_DEFINING = {
    "compilers": True,
    "pipelines": True,
    "models": True,
    "suites": True,
    "limits": True,
    "targets": {"__all__": {"target", "cross_compiler", "cross_options"}},
    "watch": {"models", "pipelines", "targets"},
}


@dataclass(frozen=True)
class Base:
    """The older of two builds, as its own commit defines it."""

    resolved: ResolvedBuild
    paths: list[str] = field(default_factory=list)  # of the config and the adapter, edited since
    config: Config | None = None  # its own, if there are such edits
    is_built_otherwise: bool = False  # than by today's config


@dataclass(frozen=True)
class BaseJobs:
    """What a base runs for the jobs of a newer build."""

    by_case: dict[Case, Job]
    redefined: set[Case]  # those that are not today's jobs on today's build of the base
    dropped: list[Job]  # those of the base that today's zoo lacks
    paths: list[str]  # of the config, the adapter and the models, edited since
    doubts: dict[Case, str]  # the jobs that have no verdict, each with the reason

    def split(self, jobs: list[Job]) -> tuple[list[Job], list[tuple[Job, Job]]]:
        """Return the `jobs` that the base defines alike, and the others, each after the base's."""
        alike, unlike = [], []
        for job in jobs:
            of_base = self.by_case[job.case]
            if of_base.pairing == job.pairing:
                alike.append(job)
            else:
                unlike.append((of_base, job))
        return alike, unlike


def as_it_was(workspace: Workspace, older: ResolvedBuild, head: Spec) -> Base:
    """Return `older` with its own config and adapter, if the change to `head` edits either."""
    commit = older.build.commit
    paths = _edited(workspace, commit, head) if commit and head.kind == "git" else []
    if not commit or not paths:
        return Base(older)
    commits = workspace.catalog.commits(head.compiler)
    # Today's config stands in for one that cannot be used, but still with the commit's adapter.
    for is_own in (True, False):
        try:
            config = _config_as_of(workspace.config, commits, commit, is_own)
            resolved = Catalog(config, workspace.reporter.say).resolve(
                replace(head, revision=commit)
            )
        except UserError:
            continue
        return Base(resolved, paths, config, resolved.build.id != older.build.id)
    return Base(older)


def why_outdated(workspace: Workspace, base: Base, head: Spec) -> str | None:
    """Say so if the change from `base` edits the config or the adapter, and we lack that edit.

    zoowatch does not switch to the config of `head`, as a config says which secrets a build gets.
    """
    if not base.paths:
        return None
    today = workspace.config
    commits = workspace.catalog.commits(head.compiler)
    try:
        its_own = _config_as_of(today, commits, head.revision)
        if _definitions_in(its_own, head.compiler) == _definitions_in(today, head.compiler):
            return None
    except UserError:
        pass
    return _on_another_version(base.paths)


def _on_another_version(paths: list[str]) -> str:
    return (
        f"The change edits {listing(paths)}, which zoowatch reads from the working tree, and "
        "the working tree has another version. Check out the commit under test."
    )


def jobs_of_base(workspace: Workspace, wanted: JobSelection, base: Base, plan: Plan) -> BaseJobs:
    """Return what `base` runs for each job of `plan`, which has the `wanted` jobs on the head."""
    build = base.resolved.build
    today = {job.case: job for job in plan.jobs}
    own = _under_new_names(_own_jobs(workspace, wanted, base), today)
    edited = EditedModels()
    head = plan.builds[0].build
    if build.commit and head.commit:
        models = {job.model.name: job.model for job in [*today.values(), *own.values()]}
        commits = workspace.catalog.commits(base.resolved.compiler.name)
        edited = edited_models(list(models.values()), commits, build.commit, head.commit)
    by_case = {}
    redefined = set()
    doubts = {}
    for case, job in today.items():
        its_own = own.get(case)
        if its_own is None:  # The job is new.
            its_own = replace(job, build=build, adapter=base.resolved.compiler.adapter.id)
        name = job.model.name
        if name in edited.outdated:
            doubts[case] = _on_another_version(edited.outdated[name])
        if name in edited.older:
            its_own = replace(its_own, model=edited.older[name])
        if name in edited.older or its_own.identity != job.identity:
            its_own = replace(its_own, stands_for=job.identity)
        by_case[case] = its_own
        if base.is_built_otherwise or its_own.pairing != job.pairing:
            redefined.add(case)
    dropped = [job for case, job in own.items() if case not in today]
    return BaseJobs(by_case, redefined, dropped, sorted({*base.paths, *edited.paths}), doubts)


def redefined_on(
    workspace: Workspace, wanted: JobSelection, older: ResolvedBuild, plan: Plan
) -> set[Case]:
    """Return the jobs of `plan` that `older` defines otherwise. Today's must not run there."""
    base = as_it_was(workspace, older, parse_single(plan.builds[0].build.label))
    return jobs_of_base(workspace, wanted, base, plan).redefined


def _edited(workspace: Workspace, older: str, head: Spec) -> list[str]:
    """List the files of the config and the adapter that differ between `older` and `head`."""
    commits = workspace.catalog.commits(head.compiler)
    if not commits.repository.is_local:
        return []
    files = set()
    if workspace.config.file:
        files.add(workspace.config.file)
    adapter = commits.compiler.adapter
    if adapter.sources:
        files |= python_sources(adapter.manifest.file)
    paths = {path_in_clone(file, commits.recipe.repo) for file in files}
    edited = []
    for path in commits.repository.changed_paths(older, head.revision):
        file = Path(commits.recipe.repo, path).resolve()
        # A module that the adapter imported is no longer among its sources once it is deleted.
        is_beside = adapter.sources and file.is_relative_to(adapter.manifest.file.resolve().parent)
        if path in paths or (is_beside and file.suffix == ".py" and not file.exists()):
            edited.append(path)
    return edited


def _definitions_in(config: Config, compiler: str) -> object:
    """Return all that `config` says of the jobs of `compiler`, wherever its adapter lies."""
    sections = config.model_dump(include=_DEFINING)  # type: ignore[arg-type]
    for settings in sections["compilers"].values():
        del settings["runner"]
    adapter = find_compiler(compiler, config).adapter
    return sections, adapter.name, adapter.version


def _own_jobs(workspace: Workspace, wanted: JobSelection, base: Base) -> list[Job]:
    """Plan those of the `wanted` jobs that the base's own config has, if it has one."""
    if base.config is None:
        return []
    wanted = wanted.as_watched(base.config.watch)
    pipelines = [name for name in wanted.pipelines if name in base.config.pipeline_names]
    if wanted.pipelines and not pipelines:
        return []
    try:
        return make_plan(
            replace(wanted, pipelines=pipelines),
            [parse_single(base.resolved.build.label)],
            Catalog(base.config, workspace.reporter.say),
            base.config,
            LogReporter(),
            workspace.tasks,
            workspace.stored_files(),
            workspace.lister,
        ).jobs
    except (UserError, Untestable):  # It has none of the models that the command names.
        return []


def _under_new_names(jobs: list[Job], today: dict[Case, Job]) -> dict[Case, Job]:
    """Give `jobs` the names that their pipelines have `today`.

    A pipeline that came while another went is taken for that one, renamed.
    """
    old_names = {job.pipeline.name for job in jobs}
    new_names = {pipeline for _, pipeline, _ in today}
    gone = sorted(old_names - new_names)
    added = sorted(new_names - old_names)
    new_name_of = dict(zip(gone, added, strict=False))
    renamed = {}
    for job in jobs:
        name = new_name_of.get(job.pipeline.name, job.pipeline.name)
        renamed_job = replace(job, pipeline=replace(job.pipeline, name=name))
        renamed[renamed_job.case] = renamed_job
    return renamed


def _config_as_of(config: Config, commits: Commits, commit: str, is_own: bool = True) -> Config:
    """Return the config that `commit` has, or else `config`, with that commit's own adapter.

    Without `is_own`, only the adapter is the commit's.
    """
    parts = parts_of(commits.repository, commit, replace(commits.recipe, submodules=False))
    folder = cache_entry("definitions", digest(commit, *left_out(parts)))
    make_once(folder, lambda _: check_out(folder / "tree", parts), f"the config of {commit}")

    def committed(file: Path) -> Path:
        path = path_in_clone(file, commits.recipe.repo)
        if path and (folder / "tree" / path).is_file():
            return folder / "tree" / path
        return file

    assert config.file  # Only a config can name a repository.
    earlier = load_config(committed(config.file) if is_own else config.file, config.folder)
    for name, compiler in earlier.compilers.items():
        place, _, adapter = (compiler.runner or "").strip().rpartition(":")
        if place.lower().endswith(".py"):
            runner = f"{committed(local_path(place, config.folder))}:{adapter}"
            earlier.compilers[name] = compiler.model_copy(update={"runner": runner})
    for name, entry in earlier.models.items():  # Their files may have been deleted since.
        place, _, function = (entry.builder or "").rpartition(":")
        file = local_path(place or entry.path or ".", config.folder)
        if file.exists() or committed(file) == file:
            continue
        if entry.builder:
            builder = f"{committed(file)}:{function}"
            earlier.models[name] = entry.model_copy(update={"builder": builder})
        elif file.suffix != ".py":  # A script is the commit's own as it is.
            earlier.models[name] = entry.model_copy(update={"path": str(committed(file))})
    for name, board in earlier.targets.items():
        today = config.board(name)
        if board.address and today:  # It may have moved since.
            earlier.targets[name] = board.at_place_of(today)
    return earlier
