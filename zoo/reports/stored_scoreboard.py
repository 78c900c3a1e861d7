"""The scoreboard as far as stored results give it: from the one sample that a sweep takes of a job.

Its totals are those of `scoreboard`. But that command runs every job on one machine, and a store
may have a build that was half run, or timed elsewhere. Such a build gets no ratio, and a reason.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from zoowatch.zoo.history.lineage import Lineage
from zoowatch.zoo.history.progress import Progress
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.reports.scoreboard import ScoreboardBuild, totals_of
from zoowatch.zoo.store.grids import sweep_figures
from zoowatch.zoo.support.words import count, listing


class StoredJob(NamedTuple):
    """The last four are None unless the job works."""

    model: str
    build: str
    pipeline: str
    target: str
    outcome: str
    is_inherited: bool | None
    hardware: str | None
    compile_ms: float | None
    run_ms: float | None
    peak_memory: int | None


@dataclass(frozen=True)
class StoredScoreboard:
    hardware: str | None  # Only the figures that were taken on it are compared.
    common: int
    builds: list[ScoreboardBuild]
    notes: dict[str, list[str]]  # by build: why its ratio is missing, or says less than it seems to
    unfinished: list[Progress]  # of the builds that have not run the whole zoo
    results: list[StoredJob]


def stored_scoreboard(history: Lineage, builds: Sequence[Build]) -> StoredScoreboard:
    """Make the scoreboard of `builds`, from their jobs in the history's scope."""
    jobs = [StoredJob(**row) for row in sweep_figures(history.store, builds, history.scope)]
    progress = {build.label: history.progress(build) for build in builds}
    barely_run = _barely_run(list(progress.values()))
    hardware = _commonest_hardware([job for job in jobs if job.build not in barely_run])

    compared = []
    elsewhere: dict[str, Counter[str]] = defaultdict(Counter)
    for job in jobs:
        is_elsewhere = job.run_ms is not None and job.hardware != hardware
        if is_elsewhere:
            elsewhere[job.build][job.hardware or "unknown"] += 1
        if is_elsewhere or job.build in barely_run:
            job = job._replace(run_ms=None)
        compared.append(job)
    common, totals = totals_of(compared)

    inherited = Counter(job.build for job in jobs if job.is_inherited and job.hardware)
    by_label = {total.build: total for total in totals}
    whole_totals = []
    notes = {}
    for build in builds:
        total = by_label.get(build.label) or ScoreboardBuild(build.label, 0, 0, None, 0)
        done = progress[build.label]
        untested = max(total.untested, done.expected - done.tested)
        total = replace(total, jobs=total.jobs - total.untested + untested, untested=untested)
        whole_totals.append(total)
        notes[build.label] = _notes(build, total, build.label in barely_run, elsewhere[build.label])
        if copied := inherited[build.label]:
            notes[build.label].append(f"Timed on another commit: {count(copied, 'inherited job')}.")
    unfinished = [done for done in progress.values() if not done.is_whole]
    return StoredScoreboard(hardware, common, whole_totals, notes, unfinished, jobs)


def _barely_run(progress: Sequence[Progress]) -> set[str]:
    """Return the unfinished builds that have under half as many results as the fullest.

    The ratios rest on the jobs that all builds run, so one of those would shrink them all.
    """
    most = max((done.tested for done in progress), default=0)
    return {done.build for done in progress if not done.is_whole and 2 * done.tested < most}


def _commonest_hardware(jobs: Sequence[StoredJob]) -> str | None:
    """Return the hardware that timed the most builds, and of several such, the most jobs."""
    builds_on = defaultdict(list)
    for job in jobs:
        if job.hardware:
            builds_on[job.hardware].append(job.build)

    def rank(hardware: str) -> tuple[int, int]:
        return len(set(builds_on[hardware])), len(builds_on[hardware])

    return max(builds_on, key=rank, default=None)


def _notes(
    build: Build, total: ScoreboardBuild, is_barely_run: bool, elsewhere: Counter[str]
) -> list[str]:
    notes = []
    if build.problem:
        notes.append(f"It {build.problem_in_short}.")
    elif is_barely_run:
        notes.append("Too few of its jobs have run for a ratio.")
    if elsewhere:
        jobs = count(elsewhere.total(), "job")
        notes.append(f"Not compared: {jobs} timed on other hardware, {listing(sorted(elsewhere))}.")
    if total.run_ratio is None and not notes:
        notes.append("It has no run time for a job that all the others run.")
    return notes
