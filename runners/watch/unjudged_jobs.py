"""The jobs that a round or a gate cannot judge, though the store does not show it."""

from zoowatch.runners.sweep.plan import Plan
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.support.words import first_line, listing


def unjudged_jobs(plan: Plan) -> dict[Case, str]:
    """Return a stand-in job for each thing that `plan` cannot test, with the reason."""
    doubts: dict[Case, str] = {}
    reasons = list(plan.selection.mistakes)
    reasons += [failure.message for failure in plan.selection.failures]
    if reasons:
        doubts["(missing models)", "", ""] = first_line(reasons[0], 400)
    if plan.from_disk:
        doubts["(code from the disk)", "", ""] = (
            f"The repository tracks {listing(plan.from_disk)}, but both builds ran the version on "
            "your disk, so what the change breaks there cannot show. Compare two commits, with "
            "`repo` set to the clone that holds the files."
        )
    return doubts
