"""The commands that are offered to a reader, each as its arguments.

Every function returns None where its command would not work as pasted. So nothing else spells a
command for a stored job or a regression.
"""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ParamSpec

from zoowatch.zoo.analysis.ir.experiments import last_with_ir, suspect_runs, why_no_pass
from zoowatch.zoo.analysis.regressions.regression import Regression, Transition
from zoowatch.zoo.analysis.triage.decisions import Triage, ack_arguments
from zoowatch.zoo.config import FILE_NAME, store_path
from zoowatch.zoo.history import History
from zoowatch.zoo.history.reruns import ends_of, members_to_search
from zoowatch.zoo.models.origins import model_argument
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store.queries import detail_of
from zoowatch.zoo.support.errors import UserError

Arguments = list[str]  # of a zoowatch command
_Given = ParamSpec("_Given")


def _unless_refused(
    spell: Callable[_Given, Arguments | None],
) -> Callable[_Given, Arguments | None]:
    """Make `spell` return None where it meets the error with which its command would refuse."""

    @functools.wraps(spell)
    def offer(*given: _Given.args, **named: _Given.kwargs) -> Arguments | None:
        try:
            return spell(*given, **named)
        except UserError:
            return None

    return offer


@_unless_refused
def reproduce(history: History, regression: Regression, folder: Path | None) -> Arguments | None:
    """Show `regression` on one model. This has no id in it, and so works with any store.

    It works from the config's `folder` on any machine, or else from anywhere on this one.
    """
    if regression.onset is None:
        return None
    job = history.reruns.one_job_of(regression)
    labels = ends_of(regression).oldest_first
    history.reruns.check_builds(labels)
    words = ["run", model_argument(str(job.origin), job.model, folder)]
    for label in labels:
        words += ["--build", abbreviate(label)]
    return [*words, "--pipeline", job.pipeline, "--target", job.target]


def why_no_rerun(history: History, regression: Regression) -> str | None:
    """Say why no command can run a job of `regression`, if that is so."""
    try:
        history.reruns.one_job_of(regression)
        history.reruns.check_builds(ends_of(regression).oldest_first)
    except UserError as error:
        return str(error)
    return None


@_unless_refused
def bisect(history: History, regression: Regression, fix: bool = False) -> Arguments | None:
    """Narrow down the onset of `regression`, or its `fix`, while no search has settled that."""
    transitions = regression.fixes if fix else [regression.onset]
    if not any(transition and _is_worth_a_search(transition) for transition in transitions):
        return None
    history.reruns.ends_to_search(regression, fix)
    history.reruns.jobs_of(members_to_search(regression, fix))
    return ["bisect", regression.id, "--fix"] if fix else ["bisect", regression.id]


@_unless_refused
def blame(history: History, regression: Regression) -> Arguments | None:
    """Find the pass of a wrong answer, while that is not known."""
    if regression.kind != Outcome.MISMATCH or regression.pass_name:
        return None
    job = history.reruns.one_job_of(regression)
    return ["blame", regression.id] if _can_blame(history, job) else None


@_unless_refused
def ir(history: History, regression: Regression) -> Arguments | None:
    """Print where the IR differs from the good build's, or else the IR around the failure."""
    job = history.reruns.one_job_of(regression)
    if not _has_ir(history, job):
        return None
    for member in regression.members:
        better = member.change.better
        if member.case == job.case and better.build != job.build and _has_ir(history, better):
            return ["ir", regression.id, "--against", abbreviate(better.build)]
    return ["ir", regression.id]


@_unless_refused
def ack(history: History, regression: Regression, triage: Triage | None) -> Arguments | None:
    history.reruns.check_store()
    return ack_arguments(regression, triage)


@_unless_refused
def blame_job(history: History, job: Result) -> Arguments | None:
    return _for_job("blame", history, job) if _can_blame(history, job) else None


@_unless_refused
def ir_of_job(history: History, job: Result) -> Arguments | None:
    return _for_job("ir", history, job) if _has_ir(history, job) else None


@_unless_refused
def on_builds(history: History, labels: Iterable[str], words: Arguments) -> Arguments | None:
    """Return `words`, a command that needs the builds with these `labels`."""
    history.reruns.check_builds(labels)
    return words


def flags_from(folder: Path, history: History, with_store: bool) -> Arguments:
    """Return the flags that find the config from its `folder`, and the store if that needs one."""
    flags = []
    config = history.config
    if config.file and config.file != folder / FILE_NAME:
        flags += ["--config", _from(folder, config.file)]
    if with_store and history.store.path != store_path(config, None).resolve():
        flags += ["--store", _from(folder.resolve(), history.store.path)]
    return flags


def _is_worth_a_search(transition: Transition) -> bool:
    """A search that has found where a masked failure first shows would only find that again."""
    if transition.finding and transition.finding.is_uncovering:
        return False
    return not transition.is_settled


def _from(folder: Path, path: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _for_job(command: str, history: History, job: Result) -> Arguments:
    origin = str(history.reruns.located(job).origin)
    model = job.model
    if origin != job.origin or model.startswith("-"):  # Its bare name would not find it.
        model = model_argument(origin, job.model)
    words = [command, model, "--build", abbreviate(job.build)]
    return [*words, "--pipeline", job.pipeline, "--target", job.target]


def _can_blame(history: History, job: Result) -> bool:
    """Say whether `blame` has a trial to make for `job` that it has not yet made."""
    manifest = history.reruns.manifest_for(job.build)
    if job.outcome != Outcome.MISMATCH or job.pass_name or why_no_pass(job, job.frontend):
        return False
    if not manifest.supports_blame or job.pipeline in manifest.pipelines_without_blame:
        return False
    detail = detail_of(history.store, job.job)
    return detail is not None and detail.blame is None and bool(suspect_runs(detail.passes))


def _has_ir(history: History, job: Result) -> bool:
    manifest = history.reruns.manifest_for(job.build)
    detail = detail_of(history.store, job.job)
    if detail is None:
        return False
    return bool(detail.ir or (manifest.prints_ir and last_with_ir(detail.passes)))
