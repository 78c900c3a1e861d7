"""Has the nodes import and lower the models of jobs, to see which code they run."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.lowering import Lowered, list_code, lower
from zoowatch.runners.cluster.stream import Done, Task, TaskStream
from zoowatch.runners.sweep.job_requests import Failures, job_request, settled
from zoowatch.runners.sweep.preparer import Preparer
from zoowatch.runners.sweep.reporter import Reporter
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch_probe.protocol import FunctionCode, ListCode, Variation


def lower_jobs(
    tasks: TaskStream,
    reporter: Reporter,
    jobs: Sequence[Job],
    on: UsableBuild,
    then: Callable[[Job, Lowered], None],
) -> None:
    """Calls `then` with each of `jobs`, and with what it ran `on` that build.

    A model needs its case here too, which says what shapes and which graph the frontend gets.
    """
    failures: Failures = {}
    with Preparer(tasks, failures, reporter) as preparer:
        models = {job.model.case_id: job.model for job in jobs if job.model.format != "script"}
        preparer.submit(models.values(), on, then=lambda _: None)
        tasks.finish()

    def on_done(job: Job, done: Done) -> None:
        advance()
        if done.error:
            then(job, Lowered(Outcome.UNTESTED, done.error.message))
        else:
            then(job, done.items[0])

    # Jobs that need the same packages go together, and so share a probe.
    by_packages = defaultdict(list)
    for job in jobs:
        if attempt := _without_lowering(job, on, failures):
            then(job, Lowered(attempt.outcome, attempt.message))
        else:
            by_packages[job.model.needs].append(job)
    total = sum(map(len, by_packages.values()))
    with reporter.progress("Importing and lowering", total) as advance:
        for group in by_packages.values():
            for job in group:
                call = partial(_lowering_call, job, on)
                tasks.submit(Task(call, partial(on_done, job), is_batched=True))
        tasks.finish()


def functions_of(
    tasks: TaskStream, on: UsableBuild, arcs: dict[str, set[tuple[int, int]]]
) -> list[FunctionCode]:
    """Returns every function in the code areas of the build `on`, with what `arcs` leave of it."""
    request = ListCode({file: sorted(steps) for file, steps in arcs.items()})
    endings: list[Done] = []
    tasks.submit(Task(lambda: Call(list_code, (on, request), on.source.file_sets), endings.append))
    tasks.finish()
    (done,) = endings
    if done.error:
        raise done.error
    return list(done.items[0])


def _without_lowering(job: Job, on: UsableBuild, failures: Failures) -> Attempt | None:
    if job.model.format == "script":
        return Attempt(job.key, Outcome.SKIPPED, message="A script has no model to import.")
    return settled(job, on, failures)


def _lowering_call(job: Job, on: UsableBuild) -> Call:
    request = job_request(job, on, Variation())
    return Call(lower, (on, request), [*on.source.file_sets, *request.file_sets])
