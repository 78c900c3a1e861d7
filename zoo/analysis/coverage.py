"""What a build's results say about its operators."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from zoowatch.zoo.analysis.verdicts.operators import by_size, operators_named_in
from zoowatch.zoo.analysis.verdicts.rules import has_verdict
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result

OperatorStatus = Literal["passing", "failing", "unsupported", "never tried"]


@dataclass(frozen=True)
class OperatorCoverage:
    operator: str
    status: OperatorStatus
    passing: int  # models that have it, and pass
    blocks: list[str]  # the models that fail because of it, the smallest first


@dataclass(frozen=True)
class FrontendCoverage:
    frontend: str
    converts: int | None  # operators, if the build can tell
    reached: int | None  # those of them that some model of the zoo has
    operators: list[OperatorCoverage]
    unexplained: list[str]  # failing models for which no operator is to blame


def frontend_coverage(
    results: Iterable[Result], known: Mapping[str, Sequence[str]]
) -> list[FrontendCoverage]:
    """`known` has the operators that each of the build's frontends converts."""
    by_frontend: dict[str, list[Result]] = {name: [] for name in known}
    for result in sorted(results, key=by_size):
        if has_verdict(result) and result.operators:
            by_frontend.setdefault(result.frontend, []).append(result)
    return [_of_frontend(name, own, known.get(name)) for name, own in sorted(by_frontend.items())]


def _of_frontend(name: str, results: list[Result], known: Sequence[str] | None) -> FrontendCoverage:
    passing, blocked = defaultdict(set), defaultdict(list)
    failures = [each for each in results if each.outcome not in (Outcome.PASS, Outcome.SKIPPED)]
    for result in results:
        for operator in result.operators or () if result.outcome == Outcome.PASS else ():
            passing[operator].add(result.model)
    unexplained = []
    for result in failures:
        own = result.operators or []
        suspects = own if len(own) == 1 else [each for each in own if each not in passing]
        blamed = operators_named_in(result) or (suspects if len(suspects) == 1 else [])
        unexplained += [] if blamed else [result.model]
        for operator in blamed:
            blocked[operator].append(result)

    def status(operator: str) -> OperatorStatus:
        if passing.get(operator):
            return "passing"
        if outcomes := {each.outcome for each in blocked[operator]}:
            return "unsupported" if outcomes == {Outcome.UNSUPPORTED} else "failing"
        return "never tried"

    present = {operator for each in results for operator in each.operators or ()}
    operators = [
        OperatorCoverage(
            operator,
            status(operator),
            len(passing.get(operator, ())),
            list(dict.fromkeys(each.model for each in blocked[operator])),
        )
        for operator in sorted({*present, *(known or ())})
    ]
    converts, reached = (len(known), len(present & set(known))) if known else (None, None)
    return FrontendCoverage(name, converts, reached, operators, list(dict.fromkeys(unexplained)))
