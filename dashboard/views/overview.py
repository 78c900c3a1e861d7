"""Did last night break anything?"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import streamlit as st

from dashboard import address, charts, markup, palette
from dashboard.builds import Window, brief, choose_window, full, lines_in_scope
from dashboard.markup import dim, join, link, tag
from dashboard.tables import Cell, table
from dashboard.views.regression import address_of, kind_badge, state_badge, state_of
from dashboard.views.runs import run_sentence
from zoo.analysis.headlines import cause, headline
from zoo.analysis.lines import Line
from zoo.analysis.regressions import Regression
from zoo.history import History
from zoo.reports.latest import why_no_verdict
from zoo.store import trends
from zoo.store.runs import stored_runs
from zoo.words import count, first_line, listing

MOST_MARKS = 12
SPLITS: dict[str, Literal["frontend", "suite"] | None] = {
    "nothing": None,
    "frontend": "frontend",
    "suite": "suite",
}


def show(history: History) -> None:
    lines = [
        line
        for line in lines_in_scope(history)
        if not line.is_branch or line.name == address.given("line")
    ]
    regressions = history.regressions(lines)
    _status(history, lines, regressions)
    if regressions:
        columns = ["State", "Failure", "What happened", "Models"]
        table("regressions", columns, regressions, _cells, per_page=8)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        markup.heading("Outcomes over builds")
        window = choose_window(history, [30, 100, 300])
        split = address.choice("Split by", "split", list(SPLITS), "nothing", width=150)
    parts = defaultdict(list)
    by = SPLITS[split or "nothing"]
    for row in trends.outcome_counts(history.store, window.builds, history.scope, by):
        parts[row["part"]].append(row)
    if not parts:
        markup.show("No job on these builds matches the filters.")
    for part, rows in sorted(parts.items()):
        if by:
            markup.show(tag("b", part or f"No {by}"))
        own = [
            each
            for each in regressions
            if not by or any((getattr(m.incident.failing, by) or "") == part for m in each.members)
        ]
        charts.outcomes(rows, window.builds, _marks(own, window), 190 if by else 270)


def _status(history: History, lines: Sequence[Line], regressions: Sequence[Regression]) -> None:
    standing = [each for each in regressions if each.is_open and not each.excuse]
    heads = [line.builds[-1] for line in lines]
    tally = trends.outcome_counts(history.store, heads, history.scope, None)
    last_runs = stored_runs(history.store, 1)
    doubt = (
        None
        if standing
        else next(filter(None, (why_no_verdict(history, line) for line in lines)), None)
    )
    if any(run.state != "complete" for run in last_runs):
        doubt = doubt or "the last run is not complete"
    if standing:
        new = sum(each.is_new for each in standing)
        colour, text = palette.VERMILION, f"✖ {count(len(standing), 'open regression')}"
        text += f", {new:,} new on the latest build" if new else ", nothing new"
    elif not trends.any_pair(history.store, lines, history.scope):
        colour, text = (
            palette.SKY,
            "– Nothing to compare yet: run the same models on a second build",
        )
    elif doubt:
        colour, text = palette.ORANGE, f"? No open regression, and no verdict: {doubt}"
    else:
        colour, text = palette.GREEN, "✓ No open regression"
    notes: list[object] = [link(run_sentence(run), address.to("runs")) for run in last_runs]
    for place, head in enumerate(heads):
        own = {row["outcome"]: row["jobs"] for row in tally if row["place"] == place}
        untested = f", {own['untested']:,} of them untested" if "untested" in own else ""
        jobs = (
            "which does not build" if head.problem else count(sum(own.values()), "job") + untested
        )
        notes += [f"Latest: {full(head)}, {jobs}."] if own else []
    markup.banner(colour, tag("h1", text), join(*notes, between=" "))


def _cells(regression: Regression) -> list[Cell]:
    text, change = headline(regression), regression.change
    shown = join(link(text, address_of(regression)), dim(first_line(change.message, 130)))
    return [
        Cell(state_of(regression), state_badge(regression)),
        Cell(change.kind, kind_badge(change.kind)),
        Cell(text, shown, look="long headline"),
        Cell(", ".join(regression.models), listing(regression.models, 2), look="long"),
    ]


def _marks(regressions: Sequence[Regression], window: Window) -> list[dict[str, object]]:
    """One for each build where something broke or was fixed."""
    places = {build.label: place for place, build in enumerate(window.builds)}
    events = defaultdict(list)
    for regression in regressions:
        for transition in [*filter(None, [regression.onset]), *regression.fixes]:
            if transition.after.label in places:
                events[places[transition.after.label]].append((transition, regression))
    marks = []
    for place, found in list(events.items())[:MOST_MARKS]:
        broke = sum(transition is regression.onset for transition, regression in found)
        transition = found[0][0]
        if transition.is_settled and len({(each.span, each is r.onset) for each, r in found}) == 1:
            text = f"✖ {cause(transition)}" if broke else f"✓ fixed by {cause(transition)}"
        else:
            fixed = len(found) - broke
            words = {
                f"✖ {count(broke, 'regression')}": broke,
                f"✓ {count(fixed, 'fix', 'fixes')}": fixed,
            }
            text = "  ".join(each for each, number in words.items() if number)
        about = f"{brief(window.builds[place])}: {listing([headline(r) for _, r in found], 3)}"
        marks.append({"place": place, "text": text, "about": about})
    return marks
