"""Who has taken a regression on, and why it fails no gate. The dashboard only reads this."""

from zoowatch.dashboard import markup
from zoowatch.dashboard.markup import Html, dim, join, link, tag
from zoowatch.dashboard.widgets import commands
from zoowatch.dashboard.widgets.tables import Cell
from zoowatch.zoo.analysis.decisions import Triage, ack_arguments, regression_id
from zoowatch.zoo.analysis.regressions import Regression
from zoowatch.zoo.history import History
from zoowatch.zoo.store.rows import Scope


def owner_cell(triage: Triage | None) -> Cell:
    if triage is None:
        return Cell("")
    return Cell(triage.owner or "", look="clip", tooltip=triage.text)


def sentence(triage: Triage | None) -> Html:
    if triage is None:
        return Html()
    text = tag("span", triage.text, class_="alarm" if triage.state == "lapsed" else None)
    entry = f" It is [known.{triage.entry}] in the config." if triage.is_in_config else ""
    notes = " ".join(filter(None, [entry, triage.warning]))
    return join(text, " ", link(triage.link or "", triage.link), notes and dim(notes))


def show_command(regression: Regression, triage: Triage | None, history: History) -> None:
    is_standing = regression.is_open and regression.onset
    words = ack_arguments(regression_id(regression), triage) if is_standing else None
    if words is None:
        return
    if "--withdraw" in words:
        markup.heading("To withdraw the acknowledgement")
    else:
        note = (
            "An acknowledged regression fails no gate. You can add --owner, --until and --link, "
            "or --accept if the change is intended."
        )
        if history.scope != Scope():
            note += " The acknowledgement also covers the jobs that the filters hide."
        markup.heading("To acknowledge it", note)
    commands.show(words)
