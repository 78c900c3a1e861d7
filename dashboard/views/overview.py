"""The first page, which says whether last night broke anything."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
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
from zoowatch.zoo.analysis.regressions.headlines import cause, headline, is_mended
from zoowatch.zoo.analysis.regressions.regression import Regression, Transition
from zoowatch.zoo.history import History
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.reports.overview import Health, LineState, entries_of, state_of
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.words import count

SPLITS: dict[str, Literal["frontend", "suite"] | None] = {
    "nothing": None,
    "frontend": "frontend",
    "suite": "suite",
}
MOST_NOTES = 3


def show(history: History) -> None:
    lines = []
    for line in lines_in_scope(history):
        if line.name == address.given("line") or (not line.is_branch and history.has_jobs(line)):
            lines.append(line)
    if not lines:
        markup.banner(palette.GREY, "No job matches the filters.")
        return
    regressions = history.regressions(lines)
    likeliest = history.likeliest(lines)
    followed = [
        line
        for line in lines
        if line.name == address.given("line") or not history.is_left_behind(line)
    ]
    states = [state_of(history, line) for line in followed or lines]
    states.sort(key=lambda state: (state.health, -_gravest(state), state.line is not likeliest))
    left, right = st.columns([2, 3], gap="medium")
    with left:
        look = "states several" if len(states) > 1 else "states"
        markup.show(tag("div", *(_state(state, history) for state in states), class_=look))
    with right:
        window = _charts(history, states[0], regressions)
    _tables(history, regressions, states)
    for build, note in history.loaded_notes(window.builds)[-MOST_NOTES:]:
        markup.show(dim(f"From {full(build)} on: {note}"))
    if trends.has_cut_messages(history.store):
        markup.show(
            dim(evidence.CUT.replace("the diagnostic down to this", "diagnostics to their"))
        )


def _gravest(state: LineState) -> int:
    return max((gravity(regression.kind) for regression in state.open), default=0)


def _verdict(state: LineState) -> tuple[str, str, str]:
    """Return the colour and the title of the banner for `state`, and a sentence to explain it."""
    regressions = count(len(state.open), "open regression")
    if state.health is Health.REGRESSIONS:
        new = sum(regression.is_new for regression in state.open)
        news = f"{new:,} new" if new else "nothing new"
        notes = []
        if state.doubt:
            notes.append(f"There may be more: {state.doubt}.")
        if state.excused:
            notes.append(f"{count(len(state.excused), 'other')} acknowledged or known.")
        return palette.VERMILION, f"✖ {regressions}, {news}", " ".join(notes)
    if state.health is Health.NO_VERDICT:
        older = f"There {'is' if len(state.open) == 1 else 'are'} {regressions} from before."
        if not state.open:
            older = "No regression is known."
        return palette.ORANGE, f"? No verdict: {state.doubt}", older
    if state.health is Health.NOT_COMPARED:
        return palette.GREY, "– Nothing to compare yet", "Run the same models on a second build."
    if state.health is Health.CLEAN:
        return palette.GREEN, "✓ No open regression", ""
    if state.excused:
        title = f"≈ {count(len(state.excused), 'open regression')}, acknowledged or known"
        return palette.GREY, title, ""
    trouble = "wrong answers or crashes" if state.outcomes[Outcome.PASS] else "no job passes"
    return palette.ORANGE, f"! No open regression, but {trouble}", ""


def _state(state: LineState, history: History) -> Html:
    colour, title, why = _verdict(state)
    head = state.line.builds[-1]
    if head.libraries:
        why += f" Its Python ran on the libraries of {head.libraries}."
    if history.scope != Scope():
        why += " Jobs that the filters hide do not count here."
    outcomes = state.outcomes
    counts = []
    for outcome in sorted(outcomes, key=lambda outcome: (-gravity(outcome), outcome)):
        if outcome != Outcome.PASS:
            badge = markup.kind_badge(outcome, f"{outcomes[outcome]:,} {outcome}")
            counts.append(link(badge, _jobs_with(outcome, state)))
    if state.warnings:
        text = f"{WARNING} {state.warnings:,} pass with a failed type check"
        counts.append(link(markup.badge(text, palette.YELLOW), _jobs_with("warned", state)))
    passing = f"{outcomes[Outcome.PASS]:,} of {count(outcomes.total(), 'job')} pass"
    summary = tag("b", passing)
    return tag(
        "div",
        dim("Latest: ", tag("b", link(full(head), head.link))),
        tag("h1", title),
        tag("div", why.strip()) if why else "",
        tag("div", summary, *counts, class_="counts"),
        class_="banner state",
        role="status",
        style=f"--colour: {colour}",
    )


def _jobs_with(outcome: str, state: LineState) -> str:
    head = state.line.builds[-1]
    return address.to("matrix", line=state.line.name, build=head.label, outcome=outcome)


def _charts(history: History, worst: LineState, regressions: Sequence[Regression]) -> Window:
    with controls() as row:
        line = choose_line(row, lines_in_scope(history), worst.line)
        window = choose_window(row, history, [30, 100, 300], line)
        by = SPLITS[row.choice("Split by", "split", list(SPLITS), "nothing")]
    parts = defaultdict(list)
    for counted in trends.outcome_counts(history.store, window.builds, history.scope, by):
        parts[counted["part"]].append(counted)
    if not parts:
        markup.show("No job on these builds matches the filters.")
    for part, rows in sorted(parts.items()):
        if by:
            markup.show(tag("b", part or f"No {by}"))
            in_part = [regression for regression in regressions if _touches(regression, by, part)]
            outcome_chart.show(rows, window, _marks(in_part, window), 80)
        else:
            outcome_chart.show(rows, window, _marks(regressions, window), 120)
    return window


def _touches(regression: Regression, by: str, part: str) -> bool:
    """Say whether some job of `regression` has the value `part` in its field `by`."""
    return any(
        (getattr(member.incident.failing, by) or "") == part for member in regression.members
    )


def _marks(regressions: Sequence[Regression], window: Window) -> dict[int, Mark]:
    """Make a mark for each place in `window` where one of `regressions` began or was fixed."""
    places = {build.label: place for place, build in enumerate(window.builds)}
    events = defaultdict(list)
    for regression in regressions:
        for transition in regression.transitions:
            is_event = transition is regression.onset or is_mended(regression)
            if is_event and transition.after.label in places:
                events[places[transition.after.label]].append((transition, regression))
    return {place: _mark(at_place) for place, at_place in events.items()}


def _mark(events: Sequence[tuple[Transition, Regression]]) -> Mark:
    """Name the cause of one build's `events` if they share a settled one."""
    broke = False
    causes = set()
    for transition, regression in events:
        is_onset = transition is regression.onset
        broke |= is_onset
        causes.add((transition.span, is_onset))

    first, _ = events[0]
    if first.is_settled and len(causes) == 1:
        text = cause(first) if broke else f"fixed by {cause(first)}"
    else:
        # No count, as the two builds that the bar opens may group these jobs in another way.
        text = "worse" if broke else "fixes"
    about = "\n".join(headline(regression) for _, regression in events[:MOST_NOTES])
    return Mark("✖" if broke else "✓", text, about)


def _tables(
    history: History, regressions: Sequence[Regression], states: Sequence[LineState]
) -> None:
    entries = entries_of(history, regressions, states)
    cells = partial(regression_rows.cells, history=history)
    for name, title, listed, per_page in [
        ("regressions", "Worked, and now fails", entries.broken, 25),
        ("never-worked", "Never worked", entries.never_worked, 10),
        ("ended", "Fixed, or no longer followed", entries.ended, 10),
    ]:
        if listed:
            markup.heading(f"{title} ({sum(map(len, listed)):,})")
            rows = regression_rows.rows_of(listed)
            table(name, regression_rows.COLUMNS, rows, cells, per_page=per_page)
