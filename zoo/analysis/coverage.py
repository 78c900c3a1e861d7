"""What a build's results say about its operators."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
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

    def having(self, status: OperatorStatus) -> list[str]:
        return [entry.operator for entry in self.operators if entry.status == status]

    @property
    def summary(self) -> str:
        # Those that pass may include operators that the compiler expands, and so does not list.
        passing = f"{len(self.having('passing')):,} of all the zoo's operators pass in some model"
        if self.converts is None:
            return f"{passing}, and how many it converts that the zoo lacks is not known"
        return f"it converts {self.converts}, the zoo has {self.reached} of those, and {passing}"


def frontend_coverage(
    results: Iterable[Result], known: Mapping[str, Sequence[str]]
) -> list[FrontendCoverage]:
    """Say for each frontend which operators pass or fail in one build's `results`.

    `known` has the operators that each of the build's frontends converts.
    """
    by_frontend: dict[str, list[Result]] = {name: [] for name in known}
    for result in sorted(results, key=by_size):
        if has_verdict(result) and result.operators:
            by_frontend.setdefault(result.frontend, []).append(result)
    return [_of_frontend(name, by_frontend[name], known.get(name)) for name in sorted(by_frontend)]


def _of_frontend(name: str, results: list[Result], known: Sequence[str] | None) -> FrontendCoverage:
    present: set[str] = set()
    passing: dict[str, set[str]] = {}  # the models that pass, by operator
    for result in results:
        for operator in result.operators or ():
            present.add(operator)
            if result.outcome == Outcome.PASS:
                passing.setdefault(operator, set()).add(result.model)

    blocked: dict[str, list[Result]] = defaultdict(list)
    unexplained = []
    for result in results:
        if result.outcome in (Outcome.PASS, Outcome.SKIPPED):
            continue
        blamed = operators_named_in(result) or _only_suspect(result, passing)
        if not blamed:
            unexplained.append(result)
        for operator in blamed:
            blocked[operator].append(result)

    operators = []
    for operator in sorted(present.union(known or ())):
        passing_models = len(passing.get(operator, ()))
        coverage = OperatorCoverage(
            operator=operator,
            status=_status(passing_models, blocked[operator]),
            passing=passing_models,
            blocks=_models_of(blocked[operator]),
        )
        operators.append(coverage)
    converts = reached = None
    if known:
        converts = len(known)
        reached = len(present.intersection(known))
    return FrontendCoverage(name, converts, reached, operators, _models_of(unexplained))


def _only_suspect(failure: Result, passing: Container[str]) -> list[str]:
    """Return the model's only operator, or its only one that is not `passing`, or else nothing."""
    suspects = failure.operators or []
    if len(suspects) > 1:
        suspects = [operator for operator in suspects if operator not in passing]
    return suspects if len(suspects) == 1 else []


def _status(passing_models: int, blocked: list[Result]) -> OperatorStatus:
    if passing_models:
        return "passing"
    if not blocked:
        return "never tried"
    if all(result.outcome == Outcome.UNSUPPORTED for result in blocked):
        return "unsupported"
    return "failing"


def _models_of(results: list[Result]) -> list[str]:
    return list(dict.fromkeys(result.model for result in results))
