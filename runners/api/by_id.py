"""A regression's id in place of MODEL. It fills in the jobs and the builds that are left open."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.stored_jobs import different_builds
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.history import History
from zoowatch.zoo.history.lookup import NOT_HERE, the_regression
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.origins import model_argument
from zoowatch.zoo.models.suites import MOST_PARTS
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.names import stored_names
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import count

# A signature and the keys of up to two jobs, or the one digest that stores up to format 4 gave.
# Then the suffix of a part.
_ID = re.compile(r"([0-9a-f]{12}(-[0-9a-f]{8}){0,2}|[0-9a-f]{32})(\.[0-9a-f]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Named:
    """A regression that a command was given by its id."""

    workspace: Workspace
    history: History
    regression: Regression

    @property
    def job(self) -> Result:
        """The job that stands for it, for a command that takes one."""
        return self.history.reruns.one_job_of(self.regression)

    def selection(self, members: Sequence[Member], wanted: JobSelection) -> JobSelection:
        """Select just the jobs of `members`, with any pipelines and targets that are `wanted`."""
        jobs = self.history.reruns.jobs_of(members)
        if lost := len(members) - len(jobs):
            self.workspace.reporter.say(
                f"Going on without {count(lost, 'job')}, whose model or pipeline is gone."
            )
        return _selection_of(jobs, wanted)

    def one_job(
        self, builds: Sequence[str], pipeline: str | None, target: str | None
    ) -> tuple[Job, list[ResolvedBuild]]:
        """Return its `job` on the first of `builds`, and all of those builds."""
        job = self.job
        self.workspace.reporter.say(f"Using the model {job.model}.")
        wanted = JobSelection(pipelines=_listed(pipeline), targets=_listed(target))
        specs = different_builds(self.workspace, builds)
        plan = self.workspace.plan(_selection_of([job], wanted), specs)
        return plan.jobs[0], plan.builds


def named_in(workspace: Workspace, models: Sequence[str], writes: bool = True) -> Named | None:
    """Return the regression that the MODEL arguments name, or None if they are models.

    A model goes before a regression of the same name. A command that `writes` refuses an export.
    """
    ids = [text for text in models if _is_an_id(workspace, text)]
    if not ids:
        return None
    if len(models) > 1:
        raise UserError(f"{ids[0]} is a regression's id. Give one id, and no MODEL beside it.")
    if not Store(workspace.path_to_read).exists():
        raise UserError(f"There is no store at {workspace.store_path} to have that id. {NOT_HERE}")
    store = workspace.store if writes else workspace.existing_store
    history = History(store, config=workspace.config)
    return Named(workspace, history, the_regression(history, ids[0]))


def _is_an_id(workspace: Workspace, text: str) -> bool:
    if not _ID.fullmatch(text) or workspace.config.declares(text) or Path(text).exists():
        return False
    if not Store(workspace.path_to_read).exists():
        return True
    return all(stored.name != text for stored in stored_names(workspace.existing_store))


def _selection_of(jobs: Sequence[Result], wanted: JobSelection) -> JobSelection:
    cases = set()
    targets: dict[str, list[str]] = {}
    for job in jobs:
        targets.setdefault(job.model, []).append(job.target)
        for pipeline in wanted.pipelines or [job.pipeline]:
            for target in wanted.targets or [job.target]:
                cases.add((job.model, pipeline, target))

    # A few models are generated sooner one by one, and many are found sooner with their suite.
    if len(targets) <= MOST_PARTS:
        models = [model_argument(str(job.origin), job.model) for job in jobs]
    else:
        models = [str(job.origin) for job in jobs]
    return replace(
        wanted,
        models=list(dict.fromkeys(models)),
        pipelines=sorted({pipeline for _, pipeline, _ in cases}),
        stored_targets=targets,
        cases=cases,
    )


def _listed(name: str | None) -> list[str]:
    return [name] if name else []
