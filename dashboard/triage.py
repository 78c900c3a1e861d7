"""Who has taken a regression on, and why it fails no gate. The dashboard only reads this."""

from dashboard.markup import join, link
from dashboard.tables import Cell
from zoo.analysis.regressions import Regression
from zoo.history import History


def state_of(regression: Regression, history: History) -> str | None:
    return "known" if regression.excuse else None


def owner_of(regression: Regression, history: History) -> Cell:
    return Cell("")


def facts_of(regression: Regression, history: History) -> list[tuple[str, object]]:
    known = history.config.known.get(regression.excuse or "")
    return [("Known", known and join(known.reason, " ", link(known.link, known.link)))]


def show_command(regression: Regression, history: History) -> None:
    pass
