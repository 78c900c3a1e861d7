"""Mistakes in the config that show only in the results."""

from collections import defaultdict
from collections.abc import Sequence

from zoowatch.zoo.analysis.verdicts.rules import lacks_pass
from zoowatch.zoo.history import History
from zoowatch.zoo.records.results import Result
from zoowatch_probe.facts import Cause


def misspelt_passes(results: Sequence[Result]) -> list[str]:
    """Describe each pipeline that names a pass which no build of `results` has, or can call."""
    builds = {result.build for result in results}
    lacking = defaultdict(set)
    for result in results:
        if lacks_pass(result) or result.cause == Cause.UNCALLABLE_PASS:
            text = (result.message or "").split(": ", 1)[-1]
            lacking[f"Pipeline {result.pipeline} ran on no build: {text}"].add(result.build)
    return [mistake for mistake, where in lacking.items() if where == builds]


def misspelt_passes_on(history: History, head: str, results: Sequence[Result]) -> list[str]:
    """Do the same for the `results` of `head`. A pass that a commit removed is no mistake."""
    if not misspelt_passes(results):
        return []
    regressed = set()
    for _, member, _ in history.members_up_to(head):
        if member.onset:
            regressed.add(member.case)
    return misspelt_passes([result for result in results if result.case not in regressed])


def unfitting_data(results: Sequence[Result]) -> list[str]:
    """Describe, once each, the models of `results` whose own data does not fit them."""
    mistakes = []
    for result in results:
        if result.cause == Cause.UNFITTING_DATA:
            mistakes.append(f"{result.model} was not run. {result.message}")
    return list(dict.fromkeys(mistakes))
