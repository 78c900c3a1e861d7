"""Decides what of a store can be run again here, with this config.

A command that is given a regression's id takes its jobs and builds from here, and refuses with the
error that is raised here. A command is printed only if the same call raises nothing.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from packaging.version import Version

from zoowatch.zoo.analysis.regressions.regression import Member, Regression, Transition
from zoowatch.zoo.config import Config
from zoowatch.zoo.config.adapters import adapter_of, entry_of
from zoowatch.zoo.history.lineage import Lineage
from zoowatch.zoo.models.origins import origin_of
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.manifests import Manifest
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.store.exchange import recording_day
from zoowatch.zoo.support.errors import UserError

_OTHER_ENDS = "To search between other builds, add --good and --bad."


class Ends(NamedTuple):
    """The labels of a build that has a failure, and of one that lacks it, if any is known."""

    bad: str
    good: str | None
    is_fix: bool = False  # Then the good build is the newer one.

    @property
    def oldest_first(self) -> list[str]:
        if self.good is None:
            return [self.bad]
        return [self.bad, self.good] if self.is_fix else [self.good, self.bad]


def ends_of(regression: Regression) -> Ends:
    """Return the closest two builds that show `regression`: at its onset, or else at its fix."""
    lead = regression.lead
    if lead.onset:
        good, bad = lead.onset.span
    elif lead.fix:
        bad, good = lead.fix.span
    else:
        return Ends(lead.incident.last.build, None)
    if good == bad:  # The machine changed.
        return Ends(bad, None)
    return Ends(bad, good, is_fix=lead.onset is None)


def members_to_search(regression: Regression, fix: bool) -> list[Member]:
    """List the members whose onset, or `fix`, is sought. Settled fixes wait until none is left."""
    if not fix:
        return regression.members
    fixed = [member for member in regression.members if member.fix]
    unsettled = [member for member in fixed if member.fix and not member.fix.is_settled]
    return unsettled or fixed or regression.members


class Reruns:
    def __init__(self, lineage: Lineage, config: Config) -> None:
        self._lineage = lineage
        self._config = config
        self._adapter = cache(self._adapter_or_error)

    @cached_property
    def is_export(self) -> bool:
        return recording_day(self._lineage.store) is not None

    def check_store(self) -> None:
        if self.is_export:
            raise UserError("An export is only read. To run its jobs, import it into a store.")

    def manifest_for(self, label: str) -> Manifest:
        """Return the manifest of that build's adapter. Raise if the build cannot be had here."""
        self.check_store()
        spec = parse_single(label)
        entry = entry_of(spec.compiler, self._config)
        manifest = self._adapter(entry)
        if isinstance(manifest, str):
            raise UserError(manifest)
        settings = self._config.compilers.get(entry)
        if spec.kind == "git" and not (settings and settings.repo):
            raise UserError(
                f"To test commits of {entry}, set `repo` in [compilers.{entry}] in the config."
            )
        return manifest

    def check_builds(self, labels: Iterable[str]) -> None:
        for label in labels:
            self.manifest_for(label)

    def located(self, job: Result) -> Result:
        """Return `job` with the `origin` that finds its model here. Raise if it cannot be made."""
        self.check_store()
        if job.pipeline not in self._config.pipeline_names:
            raise UserError(
                f"The config has no pipeline {job.pipeline!r}. Name one that has with --config."
            )
        origin = None if job.removed else origin_of(job, self._config)
        if origin is None:
            raise UserError(
                f"The model {job.model} is no longer in the zoo, or not on this machine. "
                "If a config declares it, name that with --config."
            )
        return job if origin == job.origin else replace(job, origin=origin)

    def located_among(self, jobs: Iterable[Result]) -> list[Result]:
        """Locate those of `jobs` that can be made. Raise if none can."""
        located = []
        refusal = None
        for job in jobs:
            try:
                located.append(self.located(job))
            except UserError as error:
                refusal = refusal or error
        if not located:
            raise refusal or UserError("There is no job to run.")
        return located

    def jobs_of(self, members: Iterable[Member]) -> list[Result]:
        return self.located_among(map(_as_named_today, members))

    def one_job_of(self, regression: Regression) -> Result:
        """Return the job that stands for `regression`, or else the smallest that can run."""
        try:
            return self.located(_as_named_today(regression.lead))
        except UserError:
            return self.jobs_of(regression.members)[0]

    def ends_to_search(self, regression: Regression, fix: bool) -> Ends:
        """Return the two builds between which `regression` began, or had its `fix`."""
        if fix:
            older, newer = _around_fixes(regression)
        else:
            older, newer = _around_onset(regression)
        self._check_range(older, newer)
        self.check_builds([older.label, newer.label])
        if fix:
            return Ends(bad=older.label, good=newer.label, is_fix=True)
        return Ends(bad=newer.label, good=older.label)

    def _check_range(self, older: Build, newer: Build) -> None:
        """Raise unless history leads from `older` to `newer`. A diff compares any two builds."""
        if "installed" in (older.kind, newer.kind):
            raise UserError(f"An @installed build has no history to search. {_OTHER_ENDS}")
        if older.label == newer.label:
            raise UserError("The machine changed, and no commit, so there is nothing to search.")
        if (older.compiler, older.kind) != (newer.compiler, newer.kind):
            is_range = False
        elif older.kind == "git":
            is_range = not self._lineage.is_ancestor(newer.label, of=older.label)
        else:
            is_range = _release_of(older) < _release_of(newer)
        if not is_range:
            ends = abbreviate(f"{older.label} to {newer.label}")
            raise UserError(f"No line of releases or commits leads from {ends}. {_OTHER_ENDS}")

    def _adapter_or_error(self, entry: str) -> Manifest | str:
        """An error is returned, so that it is cached too. A look for an adapter is slow."""
        try:
            return adapter_of(entry, self._config)[1]
        except UserError as error:
            return str(error)


def _as_named_today(member: Member) -> Result:
    """Return the failing job of `member`. Its model may have been renamed, moved or removed."""
    job, incident = member.failing, member.incident
    if job.case == member.case and job.origin == incident.last.origin and not incident.removed:
        return job
    model, pipeline, _ = member.case
    origin = incident.last.origin
    return replace(job, model=model, pipeline=pipeline, origin=origin, removed=incident.removed)


def _around_onset(regression: Regression) -> tuple[Build, Build]:
    if regression.onset:
        return regression.onset.before, regression.onset.after
    remedy = "To find its fix, add --fix." if regression.fixes else _OTHER_ENDS
    raise UserError(f"No build is known from before this failure began. {remedy}")


def _around_fixes(regression: Regression) -> tuple[Build, Build]:
    """Return the narrowest range that has all the fixes to search. Its jobs may have several."""
    fixes: list[Transition] = []
    for member in members_to_search(regression, fix=True):
        if member.fix:
            fixes.append(member.fix)
    if not fixes:
        raise UserError(f"No build is known to have fixed this regression. {_OTHER_ENDS}")
    places = regression.line.places
    fixes.sort(key=lambda fix: places.get(fix.before.label, 0))
    last = max(fixes, key=lambda fix: places.get(fix.after.label, 0))
    return fixes[0].before, last.after


def _release_of(build: Build) -> Version:
    """Return the version of `build` without its flavour, as flavours have no order."""
    return Version(Version(parse_single(build.label).revision).public)
