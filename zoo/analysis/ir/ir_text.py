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
    """Reduce the IR in `text` to its operators, numbers, strings and data flow.

    Its names, namespaces and keywords are left out, as builds may print those differently.
    """
    names: dict[str, str] = {}
    tokens = []
    for token in _TOKEN.findall(_ASIDES.sub("", text)):
        if token.endswith("="):
            continue
        if token[0].isalpha() or token[0] in "%@_":
            # A dotted name is the compiler's, and may move between namespaces.
            is_builtin = "." in token and not token.startswith("cls.")
            token = token.rpartition(".")[2].rstrip("(")
            if not is_builtin:
                token = names.setdefault(token, f"v{len(names)}")
        tokens.append(token)
    return tokens


def first_in_substance(
    old: Sequence[PassRun],
    new: Sequence[PassRun],
    text_after: tuple[Callable[[PassRun], str | None], Callable[[PassRun], str | None]],
) -> tuple[PassRun, PassRun] | None:
    """Find the first pass whose outputs differ in substance, or that ended on one build only.

    `text_after` gives the IR after a run, for the old and the new build. Where both builds give
    the import the same fingerprint, fingerprints decide instead, as they see constants too.
    """
    pairs = aligned(old, new)
    if not pairs:
        return None
    old_import, new_import = pairs[0]
    is_exact = bool(old_import.fingerprint) and old_import.fingerprint == new_import.fingerprint
    old_text_after, new_text_after = text_after
    for before, after in pairs:
        if (before.wall_ms is None) != (after.wall_ms is None):
            return before, after
        old_text = old_text_after(before)
        new_text = new_text_after(after)
        if is_exact and before.fingerprint and after.fingerprint:
            if before.fingerprint != after.fingerprint:
                return before, after
        elif old_text and new_text and substance(old_text) != substance(new_text):
            return before, after
    return None


def unified(old: str, new: str, names: tuple[str, str]) -> str:
    return "\n".join(difflib.unified_diff(old.splitlines(), new.splitlines(), *names, lineterm=""))
