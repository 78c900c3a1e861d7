"""One look for each outcome. The colours are Okabe and Ito's colour-blind-safe ones.

There are more outcomes than safe colours, so those of one rank share a colour, and the symbol
tells them apart.
"""

from zoowatch.zoo.records.outcomes import SYMBOL, Outcome
from zoowatch.zoo.records.timings import KINDS

GREEN = "#009e73"
YELLOW = "#f0e442"
SKY = "#56b4e9"
ORANGE = "#e69f00"
VERMILION = "#d55e00"
PURPLE = "#cc79a7"
GREY = "#8c8c8c"
PALE = "#c8c8c8"

COLOUR = {
    Outcome.PASS: GREEN,
    Outcome.DEGRADED: YELLOW,
    Outcome.UNSUPPORTED: SKY,
    Outcome.ERROR: ORANGE,
    Outcome.ILL_TYPED: ORANGE,
    Outcome.TIMEOUT: ORANGE,
    Outcome.OOM: ORANGE,
    Outcome.CRASH: VERMILION,
    Outcome.MISMATCH: VERMILION,
    Outcome.INVALID: GREY,
    Outcome.FLAKY: PURPLE,
    Outcome.SKIPPED: PALE,
    Outcome.UNTESTED: PALE,
}
# The label and colour of each verdict, and of a pass that never ended.
VERDICTS = {
    "ok": ("✓ ok", GREEN),
    "failed": ("⊥ failed", ORANGE),
    "unchecked": ("– unchecked", PALE),
    "unfinished": ("✖ did not finish", VERMILION),
}


def look_of(kind: str) -> tuple[str, str]:
    """Returns the symbol and colour of `kind`, an outcome or another kind of regression."""
    if kind in list(Outcome):
        return SYMBOL[Outcome(kind)], COLOUR[Outcome(kind)]
    if kind in KINDS:
        return ("Δ", PALE)
    return ("⚠", YELLOW)


def label(outcome: str) -> str:
    return f"{SYMBOL[Outcome(outcome)]} {outcome}"
