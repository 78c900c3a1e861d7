"""Whether a script printed something else than before. Many reports only print their failure."""

import difflib
import re

from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.signatures import Signature
from zoowatch.zoo.records.results import Result

PRINTED = "printed"
_MOST_LINES = 40
_MASKS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\x1b\[[\d;]*m", ""),
        (r"\b0x[0-9a-fA-F]{6,}\b", "ADDRESS"),
        (r"\b[0-9a-f]{32}\b", "ID"),  # of a build's folder
        (r"(?i)\b((?:time|elapsed|took|latency|duration)\b[^\d\n]{0,12})\d[\d.:e-]*", r"\1TIME"),
        (r"\b[IWEF]\d{4} [\d:.]+ +\d+", "TIME"),  # with a thread's number, as absl logs
        (r"(?:\d{4}-\d\d-\d\d[ T])?\b\d\d?:\d\d:\d\d(?:[.,]\d+)?", "TIME"),
        (r"\b\d+(?:\.\d+)?(?:e-?\d+)? ?(?:[nuµm]?s|secs?|(?:milli)?seconds?)\b", "TIME"),
        (r"(?<![\w.])(?:/[^/\s:\"']+)+/([^/\s:\"']+)(?::\d+|\", line \d+)?", r"\1"),
    ]
]


def steady_lines(printed: str) -> list[str]:
    """Return the lines of `printed`, without what differs between any two runs."""
    for pattern, replacement in _MASKS:
        printed = pattern.sub(replacement, printed)
    return [line.rstrip() for line in printed.splitlines() if line.strip()]


def printed_changes(old: Result, new: Result) -> list[Change]:
    """Return a change if a script printed something else in `new` than in `old`.

    That is no regression by itself, as only its reader knows which text is right.
    """
    if old.printed is None or new.printed is None or old.outcome != new.outcome:
        return []
    lines = difflib.unified_diff(steady_lines(old.printed), steady_lines(new.printed), n=0)
    changed = [line for line in list(lines)[2:] if not line.startswith("@@")]
    if not changed:
        return []
    shown = ["The script prints something else.", *changed[:_MOST_LINES]]
    if len(changed) > _MOST_LINES:
        shown.append(f"and {len(changed) - _MOST_LINES} more lines")
    change = Change(
        direction="changed",
        signature=Signature(PRINTED, None, None, new.model),
        pass_name=None,
        message="\n".join(shown),
        old=old,
        new=new,
    )
    return [change]
