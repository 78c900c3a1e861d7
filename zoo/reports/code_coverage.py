"""The result of `coverage --code`: which lines and branches of a build's Python the zoo runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.reports.documents import OPTIONAL, CommandResult
from zoowatch_probe.protocol import FunctionCode


@dataclass(frozen=True)
class FunctionCoverage:
    file: str
    name: str
    lines: int
    lines_run: int
    branches: int
    branches_run: int
    unreached: list[tuple[int, int]]  # the first and last line of each stretch


@dataclass(frozen=True)
class AreaCoverage:
    """A line is a statement inside a function."""

    name: str
    lines: int
    lines_run: int
    branches: int
    branches_run: int
    functions: list[FunctionCoverage]  # with something unreached, those with the most first


@dataclass(frozen=True)
class ModelCoverage:
    model: str
    outcome: Outcome  # of importing and lowering it
    lines: dict[str, tuple[int, ...]]  # by file. A long statement may have several.


@dataclass(frozen=True)
class CodeCoverageResult(CommandResult):
    build: str
    models: int
    outcomes: dict[str, int]  # how many models had each, the most first
    died: list[str]  # the models that crashed or were stopped, whose lines are lost
    areas: list[AreaCoverage]
    by_model: list[ModelCoverage] | None = field(default=None, metadata=OPTIONAL)


def areas_of(functions: Sequence[FunctionCode]) -> list[AreaCoverage]:
    """Add up `functions` by area. An area of which the build has no function is left out."""
    by_area = defaultdict(list)
    for function in functions:
        by_area[function["area"]].append(_function_coverage(function))
    return [_area_coverage(name, members) for name, members in by_area.items()]


def _area_coverage(name: str, functions: list[FunctionCoverage]) -> AreaCoverage:
    partly_run = []
    for function in functions:
        if function.unreached or function.branches_run < function.branches:
            partly_run.append(function)
    partly_run.sort(key=lambda function: function.lines_run - function.lines)
    return AreaCoverage(
        name=name,
        lines=sum(function.lines for function in functions),
        lines_run=sum(function.lines_run for function in functions),
        branches=sum(function.branches for function in functions),
        branches_run=sum(function.branches_run for function in functions),
        functions=partly_run,
    )


def _function_coverage(function: FunctionCode) -> FunctionCoverage:
    return FunctionCoverage(
        file=function["file"],
        name=function["name"],
        lines=len(function["lines"]),
        lines_run=len(function["lines"]) - len(function["unreached"]),
        branches=function["branches"],
        branches_run=function["branches_run"],
        unreached=_stretches(function["lines"], set(function["unreached"])),
    )


def _stretches(lines: list[int], unreached: set[int]) -> list[tuple[int, int]]:
    """Join the `unreached` among `lines` wherever no line that ran lies between them."""
    stretches: list[tuple[int, int]] = []
    follows_unreached = False
    for line in lines:
        if line in unreached:
            first = stretches.pop()[0] if follows_unreached else line
            stretches.append((first, line))
        follows_unreached = line in unreached
    return stretches
