"""Which of a model's operators a failure is about."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from zoowatch.zoo.analysis.verdicts.failures import PRECISION
from zoowatch.zoo.analysis.verdicts.signatures import Signature, names_a_pass
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result

_T = TypeVar("_T")

# With more parts than this, one fault has hit many operators.
MOST_PARTS = 25
_GENERATED = "generated"  # the tag of models that are about one operator or one pattern
_REDUCTION = re.compile(r"^(Reduce.+|ArgMax|ArgMin)$")  # Compilers share their code.
_MEANINGLESS = {"Constant", "Identity"}
# Operators have names such as And, If and Size, so a bare word proves nothing.
_MENTIONS = [
    re.compile(r"(?:not supported|[Uu]nsupported)\b[^:\[\n]*[:\[]([^\n]+)"),
    re.compile(r"\b(?:[Oo]perator|[Oo]p(?:[_ ]?type)?|running|kernel for|registered for)\W+(\w+)"),
    re.compile(r"\b(\w+)\(-?\d+\)"),  # with its version
]


def operators_named_in(result: Result) -> list[str]:
    """Return those operators of `result`'s model that its failure is blamed on.

    The one that a frontend was converting comes before any that the compiler's message mentions.
    """
    mentions = [result.converting or ""]
    for pattern in _MENTIONS:
        mentions.append(" ".join(pattern.findall(result.message or "")))
    for mention in mentions:
        words = {_plain(word) for word in re.findall(r"[\w.]*\w", mention)}
        named = [operator for operator in result.operators or () if _plain(operator) in words]
        if named:
            return sorted(named)
    return []


def _plain(operator: str) -> str:
    """Return `operator` without what differs between PyTorch's spellings of it."""
    return operator.removeprefix("aten.").removesuffix(".default")


def by_size(result: Result) -> tuple[int, int, Case]:
    """The smallest model first. One whose operators are unknown comes last."""
    return len(result.operators or ()) or 1 << 30, result.size or 0, result.case


def split_by_operator(
    signature: Signature,
    items: Sequence[_T],
    result_of: Callable[[_T], Result],
    most: int | None = MOST_PARTS,
) -> dict[tuple[str, ...], list[_T]]:
    """Wrong answers that name no pass all have one signature, whatever their fault.

    A model with one operator, or a generated one, leads all the models that contain its operators.
    The rest stay together, under no operator. Each part has its smallest model first.
    """
    ordered = sorted(items, key=lambda each: by_size(result_of(each)))
    if signature.outcome not in (Outcome.MISMATCH, PRECISION) or names_a_pass(signature):
        return {(): ordered}
    parts: dict[tuple[str, ...], list[_T]] = {}
    for item in ordered:
        result = result_of(item)
        own = {_REDUCTION.sub("Reduce*", n) for n in result.operators or ()} - _MEANINGLESS
        may_lead = len(own) == 1 or _GENERATED in (result.tags or ())
        key = tuple(sorted(own)) if may_lead else ()
        parts.setdefault(next((k for k in parts if k and own >= set(k)), key), []).append(item)
    return parts if most is None or len(parts) <= most else {(): ordered}


def with_operators(operators: Sequence[str]) -> str:
    """For a title."""
    return f" with {' + '.join(operators)}" if operators else ""
