"""`scoreboard`: a sweep gives the outcomes, and then the jobs that work are timed in turns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from zoowatch.runners.api.problems import problems_with
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.demands import Demand
from zoowatch.runners.cluster.jobs import JobRequest, untested
from zoowatch.runners.cluster.stream import Done, Task
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.runners.latency.timing_in_turns import Entry, time_in_turns
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.stored_jobs import with_stored_jobs
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import WORKING, Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.records.specs import DEFAULT_SPEC, abbreviate
from zoowatch.zoo.reports.documents import Exit
from zoowatch.zoo.reports.scoreboard import ScoreboardJob, ScoreboardResult, totals_of
from zoowatch.zoo.store import queries
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import listing


def scoreboard(
    workspace: Workspace, wanted: JobSelection, builds: Sequence[str], threads: int, rounds: int
) -> ScoreboardResult:
    """Run the `wanted` jobs on `builds`, and time each that works `rounds` times on `threads`."""
    plan = _plan(workspace, wanted, builds)
    with workspace.sweeping() as sweeper:
        _check_threads(workspace, threads)
        sweeper.run(plan.jobs, plan.builds)
        results = sweeper.results_for(plan.jobs)
        working = []
        for job, result in zip(plan.jobs, results, strict=True):
            if result.outcome in WORKING and job.model.format != "script":
                working.append(job)
        timed = _time(sweeper, working, threads, rounds)

    jobs = [ScoreboardJob.of(result, timed.get(result.job, ())) for result in results]
    order: dict[str, int] = {}
    for result in results:
        order.setdefault(result.model, len(order))
    has_gaps = plan.selection.failures or any(job.outcome == Outcome.UNTESTED for job in jobs)
    has_mistakes = bool(plan.selection.mistakes and wanted.models)
    common, totals = totals_of(jobs)
    return ScoreboardResult(
        threads=threads,
        rounds=rounds,
        hardware=_hardware(timed),
        builds=totals,
        common=common,
        results=sorted(jobs, key=lambda job: (order[job.model], job.pipeline)),
        exit_status=Exit.of("none" if has_gaps else "clean", has_mistakes),
        problems=problems_with(plan.selection, sweeper.executor.builds.values()),
    )


def _plan(workspace: Workspace, wanted: JobSelection, builds: Sequence[str]) -> Plan:
    """Plan the jobs. The store supplies the builds or the models that the user did not name."""
    newest = {}
    for build in queries.stored_builds(workspace.store):
        if not build.problem:
            newest[build.compiler] = build.label
    specs = workspace.catalog.expand(list(builds) or list(newest.values()) or [DEFAULT_SPEC])
    # Only the models, as one compiler's pipelines and targets mean nothing to another.
    models = with_stored_jobs(wanted, specs, workspace.store, workspace.config).models
    plan = workspace.plan(replace(wanted, models=models), specs)
    if not (builds and wanted.models):
        names = listing([model.name for model in plan.selection.models])
        labels = listing([abbreviate(resolved.build.label) for resolved in plan.builds])
        workspace.reporter.say(
            f"Running {names} on {labels}. To choose others, name builds as arguments, and models "
            "with --model."
        )
    return plan


def _check_threads(workspace: Workspace, threads: int) -> None:
    if workspace.tasks.is_remote:  # A cluster may yet start a larger node.
        return
    most = workspace.tasks.slots()
    if threads > most:
        raise UserError(
            f"--threads {threads} needs a node with as many cores, and the largest has {most}. "
            "Ask for fewer threads, or raise --jobs if you set it."
        )


def _hardware(timed: dict[str, list[Attempt]]) -> str | None:
    """Describe the one machine that timed all the jobs, if any of them ran."""
    for attempt in chain.from_iterable(timed.values()):
        if attempt.stages:
            return attempt.hardware
    return None


def _time(
    sweeper: Sweeper, jobs: Sequence[Job], threads: int, rounds: int
) -> dict[str, list[Attempt]]:
    """Time `jobs`, and return each one's timed attempts and failed attempts, by its key."""
    executor = sweeper.executor
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    by_model: dict[str, list[Entry]] = defaultdict(list)
    distinct = {job.key: job for job in jobs}
    for job in distinct.values():
        (build,) = executor.prepare([executor.builds[job.build.label]])
        request = executor.request_for(Variant(job), build)
        if isinstance(request, JobRequest) and isinstance(build, UsableBuild):
            by_model[job.model.id].append(Entry(build, request))
        elif isinstance(request, Attempt):
            attempts[job.key].append(request)
    rows = list(by_model.values())
    if not rows:
        return attempts

    done = _time_on_one_node(sweeper, rows, threads, rounds)
    for attempt in chain.from_iterable(done.items):
        attempts[attempt.job].append(attempt)
    if done.error:
        message = f"It could not be timed. {done.error}"
        for entry in chain.from_iterable(rows):
            key = entry.request.key
            attempts.setdefault(key, [untested(key, message, done.error.log)])
    return attempts


def _time_on_one_node(sweeper: Sweeper, rows: list[list[Entry]], threads: int, rounds: int) -> Done:
    """Run one task that has a node to itself. Each of `rows` holds the jobs of one model."""
    files: list[FileSet] = []
    demands = [Demand.of({"CPU": threads})]
    for entry in chain.from_iterable(rows):
        files += entry.build.source.file_sets
        files += entry.request.file_sets
        demands.append(entry.request.demand)
    call = partial(Call, time_in_turns, (rows, threads, rounds), files)
    ends: list[Done] = []
    with sweeper.reporter.progress("Timing", len(rows)) as advance:
        alone = replace(Demand.covering(demands), whole_node=True)
        sweeper.executor.tasks.submit(Task(call, ends.append, alone, on_item=advance))
        sweeper.executor.tasks.finish()
    (done,) = ends
    return done
