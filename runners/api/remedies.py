"""What to do when two builds cannot be compared."""

import shlex

from runners.sweep.workspace import Workspace
from zoo.builds import Build
from zoo.errors import suggest
from zoo.specs import abbreviate
from zoo.store import queries
from zoo.store.rows import Scope


def run_like(workspace: Workspace, done: Build, missing: str) -> str:
    """Advice with a command that gives the build `missing` the jobs of the build `done`."""
    jobs = [job for job in queries.results_of(workspace.existing_store, [done]) if not job.removed]
    words = ["zoowatch", "run", *sorted({job.origin or job.suite or job.model for job in jobs})]
    words += ["--build", abbreviate(missing)]
    for field in ("pipeline", "target"):
        for name in sorted({getattr(job, field) for job in jobs}):
            words += [f"--{field}", name]
    for flag, path in [("--config", workspace.config.file), ("--store", workspace.store_path)]:
        words += [flag, str(path.absolute())] if path else []
    return f"To run the jobs of {abbreviate(done.label)} on it: {shlex.join(words)}"


def why_unpaired(workspace: Workspace, builds: tuple[Build, Build], scope: Scope) -> str | None:
    """Either a filter matches nothing, or one build lacks the jobs of the other."""
    jobs = queries.results_of(workspace.existing_store, builds)
    for field, wanted in vars(scope).items():
        known = {getattr(job, field) for job in jobs} - {None}
        if wanted is not None and wanted not in known:
            is_suite = field == "model" and any(job.suite == wanted for job in jobs)
            hint = f"That is a suite: use --suite {wanted}." if is_suite else suggest(wanted, known)
            return f"Neither build has a job with the {field} {wanted!r}. {hint}"
    for done, other in (builds, builds[::-1]):
        if done != other and queries.results_of(workspace.existing_store, [done], scope):
            advice = run_like(workspace, done, other.label)
            return f"{abbreviate(other.label)} has no result to compare. {advice}"
    return None
