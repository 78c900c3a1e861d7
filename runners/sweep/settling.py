"""Brings results up to date with a machine that has changed.

A job that ends in a new way on the same build is either flaky, or on a changed machine. Only more
attempts can tell, so it gets them at once. `raw.stretches_of` in views.sql then decides.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial

from zoowatch.runners.sweep.reporter import Reporter
from zoowatch.zoo.analysis.regressions.placing import note_on_the_machine
from zoowatch.zoo.analysis.verdicts.rules import MOST_ATTEMPTS
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.store import machines, queries
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.recorder import Recorder
from zoowatch.zoo.support.words import listing

RunAgain = Callable[[list[Job]], dict[str, Outcome]]


def settle(
    jobs: Sequence[Job], run_again: RunAgain, recorder: Recorder, reporter: Reporter
) -> dict[str, Outcome]:
    """Runs those of `jobs` again that are stale or turning, until none is.

    Returns the last outcomes of those that ran, by key. One that cannot be run is left as it is.
    """
    by_key = {job.key: job for job in jobs}
    outcomes: dict[str, Outcome] = {}
    turned: dict[str, Job] = {}
    while True:
        stale, turning = machines.unsettled_jobs(recorder.store, by_key)
        if not stale and not turning:
            break
        if newly_turning := {key: by_key[key] for key in turning if key not in turned}:
            names = listing(sorted({job.model.name for job in newly_turning.values()}))
            reporter.say(
                f"The result of {names} differs from an earlier one on the same build. Up to "
                f"{MOST_ATTEMPTS} attempts will tell a change of the machine from a flaky job."
            )
            turned |= newly_turning

        # The attempts double between two looks at the store, so a flaky job gets few.
        runs = dict.fromkeys(stale, 1)
        for key, attempts in turning.items():
            runs[key] = min(attempts, MOST_ATTEMPTS - attempts)
        recorder.expect(runs.keys(), [])
        for done in range(max(runs.values())):
            due = [job for key, job in by_key.items() if runs.get(key, 0) > done]
            tried = run_again(due)
            outcomes |= tried
            for job in due:
                if tried.get(job.key, Outcome.UNTESTED) == Outcome.UNTESTED:
                    del by_key[job.key]
        recorder.flush()
    if turned:
        _tell_of_replacements(list(turned.values()), recorder.store, reporter)
    return outcomes


def _tell_of_replacements(jobs: list[Job], store: Store, reporter: Reporter) -> None:
    """Says which of `jobs` now have a steady result in place of another, and what differs."""
    replaced = machines.replaced_results(store, [job.key for job in jobs])
    describe = cache(partial(machines.stored_machine, store))
    models = defaultdict(set)
    for result in queries.results_for(store, jobs):
        earlier = replaced.get(result.job)
        if earlier and result.replaces(earlier) and result.outcome != Outcome.FLAKY:
            models[note_on_the_machine(earlier, result, describe)].add(result.model)
    for note, names in models.items():
        reporter.say(f"The machine has changed for {listing(sorted(names))}. {note}")
