"""One look for each outcome. The colours are Okabe and Ito's colour-blind-safe ones.

There are more outcomes than safe colours, so those of one rank share a colour, and the symbol
tells them apart.
"""

from zoowatch.zoo.records.outcomes import SYMBOL, Outcome
from zoowatch.zoo.records.timings import KINDS

GREEN, YELLOW, SKY, ORANGE = "#009e73", "#f0e442", "#56b4e9", "#e69f00"
VERMILION, PURPLE, GREY, PALE = "#d55e00", "#cc79a7", "#8c8c8c", "#c8c8c8"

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
    """The symbol and the colour of an outcome, or of another kind of regression."""
    if kind in list(Outcome):
        return SYMBOL[Outcome(kind)], COLOUR[Outcome(kind)]
    return ("Δ", PALE) if kind in KINDS else ("⚠", YELLOW)


def label(outcome: str) -> str:
    return f"{SYMBOL[Outcome(outcome)]} {outcome}"
