"""Comparing printed IR, between builds that may print the same program differently."""

import difflib
import re
from collections.abc import Callable, Sequence

from zoowatch.zoo.analysis.ir.divergence import aligned
from zoowatch.zoo.records.results import PassRun

# Comments, and the strings that only name a buffer, a block, or a class of the compiler's.
_ASIDES = re.compile(r'(?m)^\s*#.*$|/\*.*?\*/|(?<=metadata)\["[\w.]+"\]|\b\w+=(?:None|"void")')
_TOKEN = re.compile(r'"[^"\n]*"|\d[\w.+-]*|[%@]?[A-Za-z_%][\w.]*(?:\(|=(?!=))?|[-+*/<>]')


def substance(text: str) -> list[str]:
    """Its operators, numbers, strings and data flow; not its names, namespaces or keywords."""
    names: dict[str, str] = {}
    tokens = []
    for token in _TOKEN.findall(_ASIDES.sub("", text)):
        if token.endswith("="):
            continue
        if token[0].isalpha() or token[0] in "%@_":
            # A capital's dotted name is the compiler's, and may move between namespaces.
            is_builtin = "." in token and not token.startswith("cls.")
            token = token.rpartition(".")[2].rstrip("(")
            token = token if is_builtin else names.setdefault(token, f"v{len(names)}")
        tokens.append(token)
    return tokens


def first_in_substance(
    old: Sequence[PassRun],
    new: Sequence[PassRun],
    text_after: tuple[Callable[[PassRun], str | None], Callable[[PassRun], str | None]],
) -> tuple[PassRun, PassRun] | None:
    """Fingerprints decide where both builds give the import the same; they see constants too."""
    pairs = aligned(old, new)
    is_exact = bool(
        pairs and pairs[0][0].fingerprint and pairs[0][0].fingerprint == pairs[0][1].fingerprint
    )
    for before, after in pairs:
        if (before.wall_ms is None) != (after.wall_ms is None):
            return before, after
        one, other = text_after[0](before), text_after[1](after)
        if is_exact and before.fingerprint and after.fingerprint:
            if before.fingerprint != after.fingerprint:
                return before, after
        elif one and other and substance(one) != substance(other):
            return before, after
    return None


def unified(old: str, new: str, names: tuple[str, str]) -> str:
    return "\n".join(difflib.unified_diff(old.splitlines(), new.splitlines(), *names, lineterm=""))
