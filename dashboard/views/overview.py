"""Did last night break anything?"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import streamlit as st

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html, dim, link, tag
from zoowatch.dashboard.widgets import evidence, outcome_chart, regression_rows
from zoowatch.dashboard.widgets.builds import (
    Window,
    choose_line,
    choose_window,
    full,
    lines_in_scope,
)
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.outcome_chart import Mark
from zoowatch.dashboard.widgets.tables import WARNING, table
from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.analysis.regressions.headlines import cause, headline
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.history import History
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.reports.overview import Health, LineState, state_of, worst_first
from zoowatch.zoo.store import trends
from zoowatch.zoo.support.words import count, listing

SPLITS: dict[str, Literal["frontend", "suite"] | None] = {
    "nothing": None,
    "frontend": "frontend",
    "suite": "suite",
}
SHOWN = ("all", "open", "standing", "past")
MOST_NOTES = 3


def show(history: History) -> None:
    lines = [
        line
        for line in lines_in_scope(history)
        if line.name == address.given("line") or (not line.is_branch and history.has_jobs(line))
    ]
    if not lines:
        markup.banner(palette.GREY, "No job matches the filters.")
        return
    regressions, likeliest = history.regressions(lines), history.likeliest(lines)
    states = [state_of(history, line, regressions, history.last_run) for line in lines]
    states.sort(key=lambda state: (state.health, -_gravest(state), state.line is not likeliest))
    left, right = st.columns([2, 3], gap="medium")
    with left:
        look = "states several" if len(states) > 1 else "states"
        markup.show(tag("div", *map(_state, states), class_=look))
    with right:
        window = _charts(history, states[0], regressions)
    _table(history, worst_first(regressions, states))
    for build, note in history.loaded_notes(window.builds)[-MOST_NOTES:]:
        markup.show(dim(f"From {full(build)} on: {note}"))
    if trends.has_cut_messages(history.store):
        markup.show(
            dim(evidence.CUT.replace("the diagnostic down to this", "diagnostics to their"))
        )


def _gravest(state: LineState) -> int:
    return max((gravity(regression.kind) for regression in state.open), default=0)


def _verdict(state: LineState) -> tuple[str, str, str]:
    """Its colour, its title, and what explains that."""
    excused = (
        f"{count(len(state.excused), 'other')} acknowledged or known." if state.excused else ""
    )
    if state.health is Health.REGRESSIONS:
        new = sum(each.is_new for each in state.open)
        news = f"{new:,} new" if new else "nothing new"
        return palette.VERMILION, f"✖ {count(len(state.open), 'open regression')}, {news}", excused
    if state.health is Health.NO_VERDICT:
        return palette.ORANGE, "? No verdict", f"No regression is open, but {state.doubt}."
    if state.health is Health.NOT_COMPARED:
        return palette.GREY, "– Nothing to compare yet", "Run the same models on a second build."
    if state.health is Health.CLEAN:
        return palette.GREEN, "✓ No open regression", ""
    if state.excused:
        title = f"≈ {count(len(state.excused), 'open regression')}, acknowledged or known"
        return palette.GREY, title, ""
    trouble = "wrong answers or crashes" if state.outcomes[Outcome.PASS] else "no job passes"
    return palette.ORANGE, f"! No open regression, but {trouble}", ""


def _state(state: LineState) -> Html:
    colour, title, why = _verdict(state)
    head, outcomes = state.line.builds[-1], state.outcomes
    failing = address.to("matrix", line=state.line.name, show="failing on the latest")
    counts = [
        link(markup.kind_badge(outcome, f"{outcomes[outcome]:,} {outcome}"), failing)
        for outcome in sorted(outcomes.keys() - {Outcome.PASS}, key=lambda o: (-gravity(o), o))
    ]
    if state.warnings:
        text = f"{WARNING} {state.warnings:,} pass with a failed type check"
        counts.append(link(markup.badge(text, palette.YELLOW), failing))
    passing = f"{outcomes[Outcome.PASS]:,} of {count(outcomes.total(), 'job')} pass"
    return tag(
        "div",
        dim("Latest: ", tag("b", link(full(head), head.link))),
        tag("h1", title),
        why and tag("div", why),
        tag(
            "div",
            tag("b", "It does not build" if head.problem else passing),
            *counts,
            class_="counts",
        ),
        class_="banner state",
        role="status",
        style=f"--colour: {colour}",
    )


def _charts(history: History, worst: LineState, regressions: Sequence[Regression]) -> Window:
    with controls() as row:
        line = choose_line(row, lines_in_scope(history), worst.line)
        window = choose_window(row, history, [30, 100, 300], line)
        by = SPLITS[row.choice("Split by", "split", list(SPLITS), "nothing")]
    parts = defaultdict(list)
    for each in trends.outcome_counts(history.store, window.builds, history.scope, by):
        parts[each["part"]].append(each)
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
        outcome_chart.show(rows, window, _marks(own, window), 80 if by else 120)
    return window


def _marks(regressions: Sequence[Regression], window: Window) -> dict[int, Mark]:
    """One for each build where something broke or was fixed."""
    places = {build.label: place for place, build in enumerate(window.builds)}
    events = defaultdict(list)
    for regression in regressions:
        for transition in regression.transitions:
            if transition.after.label in places:
                events[places[transition.after.label]].append((transition, regression))
    marks = {}
    for place, found in events.items():
        broke = sum(transition is regression.onset for transition, regression in found)
        transition, fixed = found[0][0], len(found) - broke
        if transition.is_settled and len({(each.span, each is r.onset) for each, r in found}) == 1:
            text = cause(transition) if broke else f"fixed by {cause(transition)}"
        else:
            words = {count(broke, "regression"): broke, count(fixed, "fix", "fixes"): fixed}
            text = ", ".join(each for each, number in words.items() if number)
        about = listing([headline(regression) for _, regression in found], 3)
        marks[place] = Mark("✖" if broke else "✓", text, about)
    return marks


def _sort_of(entry: Regression) -> str:
    if not entry.transitions:
        return "standing"
    return "open" if entry.is_open else "past"


def _table(history: History, entries: Sequence[Regression]) -> None:
    if not entries:
        return
    sorts = {name: [e for e in entries if name in ("all", _sort_of(e))] for name in SHOWN}
    with controls(markup.headed("Regressions and failures, the worst first")) as row:
        options = {name: f"{name} ({len(own):,})" for name, own in sorts.items()}
        shown = sorts[row.choice("Show", "show", options, "all")]
    columns = regression_rows.COLUMNS
    table("regressions", columns, shown, lambda e: regression_rows.cells(e, history), per_page=25)
