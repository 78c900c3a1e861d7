"""The order in which a round with a budget runs its jobs."""

from collections.abc import Sequence

from zoowatch.zoo.history import History
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.watching import Round

_ONCE_REGRESSED = 1
_STILL_OPEN = 2


def by_urgency(jobs: Sequence[Job], history: History, earlier: Sequence[Round]) -> list[Job]:
    """Sort `jobs`: those with an open regression, then those that ever regressed, then the rest.

    Within each group, the cheapest come first. Jobs that cost the same to within a factor of two
    go by their probes, as starting one takes as long as a hundred small jobs.
    """
    urgency = _urgency_of_cases(history, earlier)
    costs = trends.job_costs(history.store)

    def rank(job: Job) -> tuple[object, ...]:
        guess = job.model.size / 10_000  # ms, for one that has never run
        cost = costs.get(job.pairing, guess)
        return -urgency.get(job.case, 0), int(cost).bit_length(), job.model.needs, cost

    return sorted(jobs, key=rank)


def _urgency_of_cases(history: History, earlier: Sequence[Round]) -> dict[Case, int]:
    tested = [round_ for round_ in earlier if round_.head in history.builds]
    if not tested:
        return {}
    urgency: dict[Case, int] = {}
    for regression in history.regressions_on(history.line_of_round(tested[-1])):
        for member in regression.members:
            if member.onset and member.is_open:
                urgency[member.case] = _STILL_OPEN
            elif member.onset:
                urgency.setdefault(member.case, _ONCE_REGRESSED)
    return urgency
