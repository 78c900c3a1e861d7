"""One look for each outcome. The colours are Okabe and Ito's colour-blind-safe ones."""

from zoo.outcomes import SYMBOL, Outcome

_GREEN, _YELLOW, _SKY, _ORANGE = "0, 158, 115", "240, 228, 66", "86, 180, 233", "230, 159, 0"
_VERMILION, _PURPLE, _GREY = "213, 94, 0", "204, 121, 167", "128, 128, 128"

# Translucent, so that the theme's text stays readable on them, in light and dark.
_BACKGROUND = {
    Outcome.PASS: f"{_GREEN}, 0.15",
    Outcome.DEGRADED: f"{_YELLOW}, 0.35",
    Outcome.UNSUPPORTED: f"{_SKY}, 0.3",
    Outcome.ERROR: f"{_ORANGE}, 0.45",
    Outcome.ILL_TYPED: f"{_ORANGE}, 0.45",
    Outcome.TIMEOUT: f"{_ORANGE}, 0.45",
    Outcome.OOM: f"{_ORANGE}, 0.45",
    Outcome.CRASH: f"{_VERMILION}, 0.55",
    Outcome.MISMATCH: f"{_VERMILION}, 0.55",
    Outcome.INVALID: f"{_GREY}, 0.25",
    Outcome.FLAKY: f"{_PURPLE}, 0.45",
    Outcome.SKIPPED: f"{_GREY}, 0.1",
    Outcome.UNTESTED: f"{_GREY}, 0.1",
}


def label(outcome: Outcome, brief: bool = False) -> str:
    return SYMBOL[outcome] if brief else f"{SYMBOL[outcome]} {outcome}"


_STYLE = {SYMBOL[each]: f"background-color: rgba({rgba})" for each, rgba in _BACKGROUND.items()}


def style(cell: object) -> str:
    return _STYLE.get(str(cell)[:1], "")
