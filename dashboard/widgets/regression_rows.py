"""Regressions and standing failures in a few words each, for the Overview's table."""

from collections.abc import Sequence
from typing import NamedTuple

from zoowatch.dashboard import address, markup
from zoowatch.dashboard.markup import Html, join, link, tag
from zoowatch.dashboard.widgets.builds import brief, full
from zoowatch.dashboard.widgets.tables import Cell
from zoowatch.zoo.analysis.gravity import name_of
from zoowatch.zoo.analysis.regressions.headlines import (
    about,
    cause,
    has_subject,
    headline,
    how_compiled,
    is_mended,
    title_of_cause,
)
from zoowatch.zoo.analysis.regressions.listing import confirmed_turn
from zoowatch.zoo.analysis.regressions.regression import Regression, Transition
from zoowatch.zoo.analysis.triage.decisions import Triage, triage_of
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.searches import UNDECIDED
from zoowatch.zoo.records.timings import WHOLE_ZOO
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.words import first_line, listing
from zoowatch_probe.facts import Wrong

COLUMNS: list[str | Cell] = [
    "What", "State", "Pipeline", "Pass", Cell("Models", look="number"), "Since", "Culprit", "Owner",
]  # fmt: skip


class TableRow(NamedTuple):
    """A regression, or with no `regression`, the head of all the `effects` of one change."""

    regression: Regression | None
    effects: Sequence[Regression]

    @property
    def is_below_a_head(self) -> bool:
        return len(self.effects) > 1


def rows_of(entries: Sequence[Sequence[Regression]]) -> list[TableRow]:
    rows = []
    for effects in entries:
        if len(effects) > 1:
            rows.append(TableRow(None, effects))
        rows += [TableRow(regression, effects) for regression in effects]
    return rows


def head_cell(effects: Sequence[Regression]) -> Cell:
    """Name the confirmed change that has those `effects`."""
    turn = confirmed_turn(effects[0])
    assert turn and turn.finding
    title, subject = title_of_cause(turn, effects), turn.finding.subject or ""
    shown = join(tag("b", link(title, turn.finding.link)), " ", tag("span", subject, class_="dim"))
    return Cell(title, shown, look="what cause", tooltip=subject)


def address_of(regression: Regression) -> str:
    """Return the address of its page, or for a standing failure, of its jobs."""
    if not regression.transitions:
        return address.to("matrix", line=regression.line.name, failure=regression.id)
    return address.to("regression", id=regression.id)


def what(regression: Regression) -> str:
    """Name the kind of `regression`, as in "Compile time 1.60×" or "Wrong answers"."""
    text = name_of(regression.kind)
    if timing := regression.change.timing:
        text += f" {timing.ratio:.2f}×"
    return text


def subject_and_kind(regression: Regression) -> Html:
    """Show what `regression` is about, then the badge of its kind, and then its smallest model."""
    badge = markup.kind_badge(regression.kind, what(regression))
    if not has_subject(regression):
        return badge
    subject = regression.subject
    html = join(tag("b", subject.topic or subject.model), " ", badge)
    if subject.topic not in ("", subject.model):
        html = join(html, " ", tag("span", f"({subject.model})", class_="dim"))
    return html


def whole_zoo_note(change: Change, history: History) -> str:
    """Warn that a figure measured on a sample of all models is not narrowed by the filters."""
    is_of_the_zoo = change.timing and change.timing.subject.startswith(WHOLE_ZOO)
    if is_of_the_zoo and history.scope != Scope():
        return "of the whole zoo, unfiltered"
    return ""


def state_of(regression: Regression, triage: Triage | None, history: History) -> Html:
    fixes = regression.fixes
    if regression.is_open and history.is_left_behind(regression.line):
        return join("open when the libraries changed")
    if regression.is_open:
        state = "new" if regression.is_new else "open"
        if triage:
            state = triage.state
        if is_mended(regression):
            state += ", partly fixed"
        return join(state) if regression.excuse else tag("b", state, class_="alarm")
    if not fixes:
        return join("gone")
    verb = "fixed" if is_mended(regression) else "fails otherwise"
    if regression.change.timing and not regression.onset:
        verb = "gained"
    if len(fixes) > 1:
        return join(f"{verb} in {len(fixes)} steps")
    if fixes[0].is_settled and fixes[0].after.commit and is_mended(regression):
        return join(f"{verb} by ", _culprit(fixes[0]))
    return join(f"{verb} in {_name(fixes[0].after)}")


def cells(row: TableRow, history: History) -> list[object]:
    """Make a cell for each of `COLUMNS`."""
    regression = row.regression
    if regression is None:
        return [head_cell(row.effects), *[""] * (len(COLUMNS) - 1)]
    if not regression.transitions:
        return _standing_cells(regression, history)
    onset = regression.onset
    triage = triage_of(history.known, regression)
    state = state_of(regression, triage, history)
    since: Cell | str = _since(onset.after if onset else None, history)
    if regression.change.timing and not onset:  # A gain has no first build.
        since = ""
    culprit = _culprit(onset) if onset else Html()
    owner = Cell("")
    if triage:
        owner = Cell(triage.owner or "", look="clip", tooltip=triage.text)
    return [
        _what(regression, history, headline(regression), row.is_below_a_head),
        Cell(markup.text_of(state), state, look="tight", tooltip=owner.tooltip),
        *_where(regression),
        since,
        Cell(markup.text_of(culprit), culprit, look="tight"),
        owner,
    ]


def _standing_cells(failure: Regression, history: History) -> list[object]:
    job = failure.lead.failing
    why = f"It fails on {full(failure.line.build(job.build))}, and was not seen to begin."
    return [
        _what(failure, history, first_line(job.message, 400)),
        Cell("standing", tooltip=why),
        *_where(failure),
        Cell("", look="tight"),
        "",
        "",
    ]


def _culprit(transition: Transition) -> Html:
    finding = transition.finding
    if finding is None:
        return tag("span", "not bisected", class_="dim")
    if finding.status in UNDECIDED:
        return tag("span", "not found", class_="dim")
    return link(cause(transition), finding.link)


def _what(regression: Regression, history: History, tooltip: str, is_effect: bool = False) -> Cell:
    detail = _detail(regression, history)
    shown = join(subject_and_kind(regression), " ", tag("span", detail, class_="dim"))
    look = "what" if regression.is_open else "what past"
    if is_effect:
        look += " effect"
    text = about(regression, f"{what(regression)}. {detail}".strip())
    return Cell(text, shown, address_of(regression), look, tooltip=tooltip)


def _detail(regression: Regression, history: History) -> str:
    change = regression.change
    if note := whole_zoo_note(change, history):
        return note
    if change.timing:
        return "the typical model" if change.timing.is_broad else ""
    wrong = regression.lead.failing.wrong
    if change.kind == Outcome.MISMATCH and wrong:  # One model's figures say nothing of the others.
        return "" if wrong == Wrong.VALUES else f"wrong {wrong}"
    return first_line(change.message, 240)


def _where(regression: Regression) -> list[Cell]:
    """Make the cells for its pipelines, its pass and its models."""
    how, models = how_compiled(regression), regression.models
    name = short_name(regression.pass_name)
    stage = regression.change.signature.stage
    shown = name or ""
    if not name and stage not in (None, "compare"):
        shown = tag("span", f"at {stage}", class_="dim")
    number = f"{len(models):,}"
    still = regression.open_models
    if 0 < len(still) < len(models):
        number = f"{len(still):,} of {number}"
    return [
        Cell(how, look="clip", tooltip=how),
        Cell(name, shown, look="clip", tooltip=regression.pass_name),
        Cell(", ".join(models), number, look="number", tooltip=listing(models, 20)),
    ]


def _name(build: Build) -> str:
    """Name `build` without its PR's number, which would pass for a culprit's."""
    return build.commit[:7] if build.commit else brief(build)


def _since(build: Build | None, history: History) -> Cell:
    if build is None:
        return Cell("the first build", tag("span", "the first build", class_="dim"), look="tight")
    shown = _name(build)
    if len({line.compiler for line in history.lines}) > 1:
        shown = f"{build.compiler} {shown}"
    return Cell(build.label, shown, look="tight", tooltip=f"{full(build)} {build.date or ''}")
