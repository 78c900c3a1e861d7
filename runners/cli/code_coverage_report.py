"""Prints what `coverage --code` found."""

from zoowatch.runners.cli.terminal import indented, out, plain
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.code_coverage import AreaCoverage, CodeCoverageResult, FunctionCoverage
from zoowatch.zoo.support.words import count, listing

_MOST_FUNCTIONS = 10
_MOST_STRETCHES = 6


def print_code_coverage(result: CodeCoverageResult) -> None:
    outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in result.outcomes.items())
    heading = f"{abbreviate(result.build)}: importing and lowering {count(result.models, 'model')}"
    out.print(plain(f"{heading} gave {outcomes}"), style="bold")
    if result.died:
        out.print(indented(f"The lines of those that died are lost: {listing(result.died)}", 2))
    for area in result.areas:
        out.print(indented(f"{area.name}: {shares_of(area)}", 2))
    for area in result.areas:
        if area.lines_run:  # Of any other, the list would be that of its longest functions.
            _print_unreached(area)


def shares_of(area: AreaCoverage) -> str:
    lines = _share(area.lines_run, area.lines, "lines")
    return f"{lines} and {_share(area.branches_run, area.branches, 'branches')} ran"


def _share(part: int, whole: int, noun: str) -> str:
    text = f"{part:,} of {whole:,} {noun}"
    if whole:
        text += f" ({100 * part // whole}%)"  # Rounded down, so that only all is 100%.
    return text


def _print_unreached(area: AreaCoverage) -> None:
    functions = [function for function in area.functions if function.unreached]
    if functions:
        out.print(plain(f"\n{area.name}: the most lines that never ran"), style="bold")
    for function in functions[:_MOST_FUNCTIONS]:
        out.print(indented(_unreached_in(function), 2))
    if rest := functions[_MOST_FUNCTIONS:]:
        out.print(f"  and {count(len(rest), 'function')} more, which --json lists")


def _unreached_in(function: FunctionCoverage) -> str:
    stretches = []
    for first, last in function.unreached:
        stretches.append(str(first) if first == last else f"{first}-{last}")
    place = f"{function.file}: {listing(stretches, _MOST_STRETCHES)}"
    return f"{function.lines - function.lines_run} of {function.lines} in {function.name}, {place}"
