"""`scoreboard`: a sweep gives the outcomes, and then the jobs that work are timed in turns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from zoowatch.runners.api.problems import problems_with
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.demands import Demand
from zoowatch.runners.cluster.jobs import JobRequest, untested
from zoowatch.runners.cluster.stream import Done, Task
from zoowatch.runners.latency.timing_in_turns import WORKING, Entry, time_in_turns
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.stored_jobs import with_stored_jobs
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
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
    stored = queries.stored_builds(workspace.store)
    newest = {each.compiler: each.label for each in stored if not each.problem}
    specs = workspace.catalog.expand([*(builds or newest.values())] or [DEFAULT_SPEC])
    # One compiler's pipelines and targets mean nothing to another.
    models = with_stored_jobs(wanted, specs, workspace.store, workspace.config).models
    plan = workspace.plan(replace(wanted, models=models), specs)
    if not (builds and wanted.models):
        names = listing([each.name for each in plan.selection.models])
        labels = listing([abbreviate(each.build.label) for each in plan.builds])
        workspace.reporter.say(
            f"Running {names} on {labels}. To choose others, name builds as arguments, and models "
            "with --model."
        )
    with workspace.sweeping() as sweeper:
        # A cluster may yet start a larger node.
        most = threads if workspace.tasks.is_remote else workspace.tasks.slots()
        if threads > most:
            raise UserError(
                f"--threads {threads} needs a node with as many cores, and the largest has {most}. "
                "Ask for fewer threads, or raise --jobs if you set it."
            )
        sweeper.run(plan.jobs, plan.builds)
        results = sweeper.results_for(plan.jobs)
        working = [job for job, r in zip(plan.jobs, results, strict=True) if r.outcome in WORKING]
        timed = _time(sweeper, [j for j in working if j.model.format != "script"], threads, rounds)
    by_model = {name: place for place, name in enumerate(dict.fromkeys(r.model for r in results))}
    jobs = [ScoreboardJob.of(each, timed.get(each.job, ())) for each in results]
    has_gaps = plan.selection.failures or any(job.outcome == Outcome.UNTESTED for job in jobs)
    return ScoreboardResult(
        threads,
        rounds,
        next((each.hardware for own in timed.values() for each in own if each.stages), None),
        *totals_of(jobs),
        sorted(jobs, key=lambda job: (by_model[job.model], job.pipeline)),
        exit_status=Exit.of(
            "none" if has_gaps else "clean", bool(plan.selection.mistakes and wanted.models)
        ),
        problems=problems_with(plan.selection, sweeper.executor.builds.values()),
    )


def _time(
    sweeper: Sweeper, jobs: Sequence[Job], threads: int, rounds: int
) -> dict[str, list[Attempt]]:
    """By job, its timed attempts, and any that failed."""
    executor, found = sweeper.executor, defaultdict(list)
    rows: dict[str, list[Entry]] = defaultdict(list)
    for job in {job.key: job for job in jobs}.values():
        (build,) = executor.prepare([executor.builds[job.build.label]])
        request = executor.request_for(Variant(job), build)
        if isinstance(request, JobRequest) and isinstance(build, UsableBuild):
            rows[job.model.id].append(Entry(build, request))
        elif isinstance(request, Attempt):
            found[job.key].append(request)
    if not (entries := [entry for row in rows.values() for entry in row]):
        return found
    files = [f for build, request in entries for f in (*build.source.file_sets, *request.file_sets)]
    demands = [Demand.of({"CPU": threads}), *(entry.request.demand for entry in entries)]
    call = partial(Call, time_in_turns, (list(rows.values()), threads, rounds), files)
    ends: list[Done] = []
    with sweeper.reporter.progress("Timing", len(rows)) as advance:
        alone = replace(Demand.covering(demands), whole_node=True)
        executor.tasks.submit(Task(call, ends.append, alone, on_item=advance))
        executor.tasks.finish()
    (done,) = ends
    for attempt in (attempt for row in done.items for attempt in row):
        found[attempt.job].append(attempt)
    if not (error := done.error):
        return found
    message = f"It could not be timed. {error}"
    return {e.request.key: [untested(e.request.key, message, error.log)] for e in entries} | found
