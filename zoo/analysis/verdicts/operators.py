"""Which of a model's operators a failure is about."""

import re
from collections.abc import Iterable

from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result

# Operators have names such as And, If and Size, so a bare word proves nothing.
_MENTIONS = [
    re.compile(r"(?:not supported|[Uu]nsupported)\b[^:\[\n]*[:\[]([^\n]+)"),
    re.compile(r"\b(?:[Oo]perator|[Oo]p(?:[_ ]?type)?|running|kernel for|registered for)\W+(\w+)"),
    re.compile(r"\b(\w+)\(-?\d+\)"),  # with its version
]
_MEANINGLESS = {"Constant", "Identity"}


def meaningful_operators(result: Result) -> set[str]:
    return set(result.operators or ()) - _MEANINGLESS


def is_generated(result: Result) -> bool:
    """Tell whether `result`'s model was made to test one operator or one pattern."""
    return "generated" in (result.tags or ())


def operators_named_in(result: Result) -> list[str]:
    """Return those operators of `result`'s model that its failure is blamed on.

    The one that a frontend was converting comes before any that the compiler's message mentions.
    """
    if result.outcome == Outcome.PASS:
        return []  # Its message is a note, perhaps on the reference.
    mentions = [result.converting or ""]
    for pattern in _MENTIONS:
        mentions.append(" ".join(pattern.findall(result.message or "")))
    for mention in mentions:
        words = {_plain(word) for word in re.findall(r"[\w.]*\w", mention)}
        named = [operator for operator in result.operators or () if _plain(operator) in words]
        if named:
            return sorted(named)
    return []


def operators_named_by_all(results: Iterable[Result]) -> list[str]:
    return sorted(set.intersection(*(set(operators_named_in(result)) for result in results)))


def _plain(operator: str) -> str:
    """Return `operator` without what differs between PyTorch's spellings of it."""
    return operator.removeprefix("aten.").removesuffix(".default")


def by_size(result: Result) -> tuple[int, int, Case]:
    """The smallest model first. One whose operators are unknown comes last."""
    return len(result.operators or ()) or 1 << 30, result.size or 0, result.case
