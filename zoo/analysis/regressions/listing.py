"""How a list of regressions is put before a reader: by cause, with the dull ones folded."""

from collections.abc import Iterable, Sequence

from zoowatch.zoo.analysis.regressions.regression import Regression, Transition
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.support.words import count, listing

_MOST_UNSUPPORTED = 5
_MOST_SUBJECTS = 8


def confirmed_turn(regression: Regression) -> Transition | None:
    """Return where `regression` began, or else ended, if a search has settled that."""
    if regression.onset:
        turns = [regression.onset]
    else:
        turns = regression.fixes
    if len(turns) == 1 and turns[0].is_settled and not turns[0].is_the_machines:
        return turns[0]
    return None


def by_cause(regressions: Iterable[Regression]) -> list[list[Regression]]:
    """Gather the effects of each confirmed change, at the place of the first of them."""
    entries: dict[object, list[Regression]] = {}
    for regression in regressions:
        key: object = regression
        if turn := confirmed_turn(regression):
            key = turn.span, regression.onset is None
        entries.setdefault(key, []).append(regression)
    return list(entries.values())


def fold_unsupported(
    regressions: Sequence[Regression],
) -> tuple[list[Regression], list[Regression]]:
    """Split `regressions` into those to list, and the `unsupported` ones if they are many.

    A release may take up or drop hundreds of operators, and they would bury the rest.
    """
    folded = [regression for regression in regressions if regression.kind == Outcome.UNSUPPORTED]
    if len(folded) <= _MOST_UNSUPPORTED:
        return list(regressions), []
    others = [regression for regression in regressions if regression.kind != Outcome.UNSUPPORTED]
    return others, folded


def folded_line(folded: Sequence[Regression]) -> str:
    """Tell of all `folded` regressions, as in "9 things are no longer unsupported (30 models)"."""
    states = {"regression": "now", "fix": "no longer", "changed": "differently"}
    state = states[folded[0].change.direction]
    models = {model for regression in folded for model in regression.models}
    subjects = [regression.subject.topic or regression.subject.model for regression in folded]
    names = listing(list(dict.fromkeys(subjects)), _MOST_SUBJECTS, between="; ")
    return (
        f"{len(folded):,} things are {state} unsupported ({count(len(models), 'model')}): {names}"
    )
