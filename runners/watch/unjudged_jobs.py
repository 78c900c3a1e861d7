"""The jobs that a round or a gate cannot judge, though the store does not show it."""

from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.support.words import first_line


def missing_models(selection: Selection) -> dict[Case, str]:
    """Return one stand-in job for all models that `selection` lacks, with the reason."""
    reasons = list(selection.mistakes)
    reasons += [failure.message for failure in selection.failures]
    if not reasons:
        return {}
    return {("(missing models)", "", ""): first_line(reasons[0], 400)}
