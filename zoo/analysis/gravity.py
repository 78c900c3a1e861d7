"""The order in which failures are listed, and what each kind is called. It decides no verdict."""

from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.timings import COMPILE, MEMORY, RUN

# The gravest first. The kinds of one row are equally grave.
_ROWS: list[dict[str, str]] = [
    {Outcome.MISMATCH: "Wrong answers"},
    {"moved": "Other answers"},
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
    {"type-check": "Type check fails", "shapes": "Lost static shapes"},
    {"composites": "Fewer composites", "fallbacks": "More fallbacks"},
    {Outcome.INVALID: "Invalid model", "printed": "Prints something else"},
    {RUN: "Run time"},
    {COMPILE: "Compile time"},
    {MEMORY: "Memory"},
]


def gravity(kind: str) -> int:
    """Rank `kind`, which is an outcome or another kind of regression. Higher is graver."""
    for index, row in enumerate(_ROWS):
        if kind in row:
            return len(_ROWS) - index
    return 0


def is_grave(kind: str) -> bool:
    """Say whether `kind` is at least as grave as a crash."""
    return gravity(kind) >= gravity(Outcome.CRASH)


def name_of(kind: str) -> str:
    """Return what a heading calls `kind`."""
    for row in _ROWS:
        if kind in row:
            return row[kind]
    return kind.capitalize()
