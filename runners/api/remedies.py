"""What to do when the store lacks the jobs that a command asks for."""

import shlex
from collections.abc import Collection, Mapping, Sequence

from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.errors import UserError, suggest


def choices_among(jobs: Sequence[Result]) -> dict[str, set[str]]:
    """Return, for each filter, the values that it has among `jobs`."""
    choices = {}
    for field in vars(Scope()):
        choices[field] = {getattr(job, field) for job in jobs} - {None}
    return choices


def unmatched_filter(
    scope: Scope, choices: Mapping[str, Collection[str]], subject: str = "No stored job"
) -> str | None:
    """Describe the first filter of `scope` whose value is not among its `choices`, if any."""
    for field, known in choices.items():
        wanted = getattr(scope, field)
        if wanted is None or wanted in known:
            continue
        if field == "model" and wanted in choices.get("suite", ()):
            hint = f"That is a suite: use --suite {wanted}."
        else:
            hint = suggest(wanted, known)
        return f"{subject} has the {field} {wanted!r}. {hint}"
    return None


def run_like(workspace: Workspace, done: Sequence[Result], missing: str) -> str | None:
    """Advise a command that gives the build `missing` the jobs `done` of another build."""
    history = History(workspace.existing_store, config=workspace.config)
    try:
        history.reruns.check_builds([missing])
        jobs = history.reruns.located_among(done)
    except UserError:
        return None
    models = {str(job.origin) for job in jobs}
    words = ["zoowatch", "run", *sorted(models)]
    words += ["--build", abbreviate(missing)]
    for field in ("pipeline", "target"):
        for name in sorted({getattr(job, field) for job in jobs}):
            words += [f"--{field}", name]
    for flag, path in [("--config", workspace.config.file), ("--store", workspace.store_path)]:
        if path:
            words += [flag, str(path.absolute())]
    return f"To run the jobs of {abbreviate(jobs[0].build)} on it: {shlex.join(words)}"


def why_unpaired(workspace: Workspace, builds: tuple[Build, Build], scope: Scope) -> str | None:
    """Say why no job in `scope` has a result on both `builds`.

    Either a filter matches nothing, or one build lacks the jobs of the other.
    """
    jobs = queries.results_of(workspace.existing_store, builds)
    if unmatched := unmatched_filter(scope, choices_among(jobs), "No job of either build"):
        return unmatched
    wanted = queries.results_of(workspace.existing_store, builds, scope)
    old, new = builds
    if old == new:
        return None
    # A job that both have run was edited in between, and only its later form can be run again.
    on_old = {job.case: job.arrival for job in wanted if job.build == old.label}
    on_new = [job for job in wanted if job.build == new.label and job.case in on_old]
    if any(job.arrival > on_old[job.case] for job in on_new):
        old, new = new, old
    for build, other in [(old, new), (new, old)]:
        done = [job for job in wanted if job.build == build.label]
        if advice := run_like(workspace, done, other.label):
            return f"{abbreviate(other.label)} has no result to compare. {advice}"
    return None
