"""The arguments of the commands that a reader of a regression may want to run next."""

import glob
from dataclasses import replace
from pathlib import Path

from zoowatch.zoo.analysis.regressions.regression import Regression, Transition
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate

_MOST_MODELS_IN_A_COMMAND = 8


def model_argument(job: Result) -> str:
    """Name a job's model. A shared store has lost where its models are, but for their suite."""
    if job.suite and not job.origin:
        return f"{job.suite}:{glob.escape(job.model)}"
    return job.model


def job_arguments(command: str, job: Result) -> list[str]:
    """Return the arguments of a `command` that takes one job, such as `blame`."""
    words = [command, model_argument(job), "--build", abbreviate(job.build)]
    return [*words, "--pipeline", job.pipeline, "--target", job.target]


def bisect_arguments(regression: Regression, transition: Transition) -> list[str] | None:
    """Return the arguments that narrow `transition` down. An installation has no history."""
    if "installed" in (transition.before.kind, transition.after.kind):
        return None
    jobs = {member.case[0]: member.failing for member in regression.members}
    models = [model_argument(replace(jobs[name], model=name)) for name in regression.models]
    if len(models) > _MOST_MODELS_IN_A_COMMAND:
        models = _suites_of(list(jobs.values()))

    older, newer = abbreviate(transition.before.label), abbreviate(transition.after.label)
    words = ["bisect", *models]
    if transition is regression.onset:
        words += ["--good", older, "--bad", newer]
    else:
        words += ["--fix", "--good", newer, "--bad", older]
    for pipeline in regression.pipelines:
        words += ["--pipeline", pipeline]
    for target in regression.targets:
        words += ["--target", target]
    return words


def _suites_of(jobs: list[Result]) -> list[str]:
    """Name the suites that have the models of `jobs`.

    If some model is in none, a command that names nothing finds again all that have an origin.
    """
    if not all(job.suite for job in jobs):
        jobs = [job for job in jobs if not job.origin]
    return sorted({job.suite for job in jobs if job.suite})


def reproduce_arguments(regression: Regression, folder: Path | None) -> list[str] | None:
    """Return the arguments that show the regression on one model.

    They work from the config's `folder` on any machine. Without a `folder`, they work from
    anywhere on the machine that ran the job.
    """
    if regression.onset is None:
        return None
    job = regression.lead.failing
    model, pipeline, target = regression.lead.case
    origin = job.origin or job.suite or model
    if folder and Path(origin).is_relative_to(folder):
        origin = f"./{Path(origin).relative_to(folder)}"
    if origin.startswith("pytest:"):
        place = Path(origin.split(":")[1])
        if folder and place.is_relative_to(folder):
            place = place.relative_to(folder)
        origin = f"pytest:{place}:{glob.escape(model)}"
    elif origin not in (model, job.model) and not origin.startswith("hf:"):
        # What follows the last colon is a pattern, unless it is all of the origin.
        within = origin.rpartition(":")[0] or origin
        origin = f"{within}:{glob.escape(model)}"
    words = ["run", origin]
    for label in dict.fromkeys(regression.onset.span):
        words += ["--build", abbreviate(label)]
    return [*words, "--pipeline", pipeline, "--target", target]
