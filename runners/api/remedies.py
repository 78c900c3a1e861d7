"""What to do when the store lacks the jobs that a command asks for."""

import shlex
from collections.abc import Collection, Mapping, Sequence

from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.errors import suggest


def choices_among(jobs: Sequence[Result]) -> dict[str, set[str]]:
    """The values that each filter can take."""
    return {field: {getattr(job, field) for job in jobs} - {None} for field in vars(Scope())}


def unmatched_filter(
    scope: Scope, choices: Mapping[str, Collection[str]], subject: str = "No stored job"
) -> str | None:
    """Names the first filter whose value is not among its `choices`."""
    for field, known in choices.items():
        if (wanted := getattr(scope, field)) is not None and wanted not in known:
            is_suite = field == "model" and wanted in choices.get("suite", ())
            hint = f"That is a suite: use --suite {wanted}." if is_suite else suggest(wanted, known)
            return f"{subject} has the {field} {wanted!r}. {hint}"
    return None


def run_like(workspace: Workspace, done: Sequence[Result], missing: str) -> str | None:
    """Advice with a command that gives the build `missing` the jobs `done` of another build."""
    if not (jobs := [job for job in done if not job.removed]):
        return None
    words = ["zoowatch", "run", *sorted({job.origin or job.suite or job.model for job in jobs})]
    words += ["--build", abbreviate(missing)]
    for field in ("pipeline", "target"):
        for name in sorted({getattr(job, field) for job in jobs}):
            words += [f"--{field}", name]
    for flag, path in [("--config", workspace.config.file), ("--store", workspace.store_path)]:
        words += [flag, str(path.absolute())] if path else []
    return f"To run the jobs of {abbreviate(jobs[0].build)} on it: {shlex.join(words)}"


def why_unpaired(workspace: Workspace, builds: tuple[Build, Build], scope: Scope) -> str | None:
    """Either a filter matches nothing, or one build lacks the jobs of the other."""
    jobs = queries.results_of(workspace.existing_store, builds)
    if unmatched := unmatched_filter(scope, choices_among(jobs), "No job of either build"):
        return unmatched
    wanted = queries.results_of(workspace.existing_store, builds, scope)
    for done, other in (builds, builds[::-1]):
        own = [job for job in wanted if job.build == done.label]
        if done != other and (advice := run_like(workspace, own, other.label)):
            return f"{abbreviate(other.label)} has no result to compare. {advice}"
    return None
