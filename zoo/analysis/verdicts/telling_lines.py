"""Puts a failure's typed facts into words, for wherever its whole message is too long."""

from zoowatch.zoo.records.results import Attempt, Result
from zoowatch_probe.facts import AtFault

_AT_FAULT = {
    AtFault.KERNEL: "A kernel is at fault.",
    AtFault.OPTIMIZER: "An optimizer is at fault.",
}


def telling_lines(result: Result | Attempt) -> list[str]:
    """Return the first line of `result`'s message, and lines that say whose fault it is."""
    return [(result.message or "").partition("\n")[0], *lines_on_the_cause(result)]


def lines_on_the_cause(result: Result | Attempt) -> list[str]:
    """Return a sentence for each fact of `result` that says whose fault its failure is."""
    lines = []
    if result.converting:
        lines.append(f"The frontend was converting {result.converting}.")
    if result.at_fault:
        lines.append(_AT_FAULT[result.at_fault])
    if result.right_without and result.wrong:
        lines.append(line_on_wrong_pass(result.right_without))
    elif result.right_without:
        lines.append(f"The error goes away without {result.right_without}.")
    return lines


def line_on_wrong_pass(pass_name: str) -> str:
    return f"The outputs are right without {pass_name}."
