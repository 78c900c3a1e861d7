"""The order in which failures are listed, and what each kind is called. It decides no verdict."""

from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.timings import COMPILE, MEMORY, RUN

# The gravest first. The kinds of one row are equally grave.
_ROWS: list[dict[str, str]] = [
    {Outcome.MISMATCH: "Wrong answers"},
    {Outcome.CRASH: "Crash"},
    {
        Outcome.ERROR: "Error",
        Outcome.ILL_TYPED: "Ill-typed IR",
        Outcome.TIMEOUT: "Timeout",
        Outcome.OOM: "Out of memory",
    },
    {Outcome.UNSUPPORTED: "Unsupported"},
    {Outcome.SKIPPED: "Skipped", Outcome.FLAKY: "Flaky"},
    {Outcome.DEGRADED: "Degraded", "precision": "Less precise"},
    {"type-check": "Type check fails"},
    {"composites": "Fewer composites", "fallbacks": "More fallbacks"},
    {Outcome.INVALID: "Invalid model", "printed": "Prints something else"},
    {RUN: "Run time"},
    {COMPILE: "Compile time"},
    {MEMORY: "Memory"},
]
_GRAVITY = {kind: len(_ROWS) - index for index, row in enumerate(_ROWS) for kind in row}
_NAMES = {kind: name for row in _ROWS for kind, name in row.items()}


def gravity(kind: str) -> int:
    """Higher is graver. `kind` is an outcome, or another kind of regression."""
    return _GRAVITY.get(kind, 0)


def is_grave(kind: str) -> bool:
    return gravity(kind) >= gravity(Outcome.CRASH)


def name_of(kind: str) -> str:
    return _NAMES.get(kind, kind.capitalize())
