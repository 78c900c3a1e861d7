"""A figure over builds, with the levels that it keeps and the steps between them."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import altair as alt
import pandas
import streamlit as st

from zoowatch.dashboard import markup, palette
from zoowatch.dashboard.widgets.builds import brief
from zoowatch.zoo.analysis.latency.steps import SHORTEST, levels_of
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.timings import COMPILE, MEMORY, RUN
from zoowatch.zoo.store.rows import Row

Rows = Sequence[Mapping[str, Any]]
# By kind, its column of `trends.measures` and its title.
FIGURES = {
    COMPILE: ("compile_ms", "Compile CPU ms"),
    RUN: ("run_ms", "Run ms"),
    MEMORY: ("memory_mib", "Peak MiB"),
}
_MOST_LABELS = 8


def _frame(rows: Rows, builds: Sequence[Build]) -> Any:
    return pandas.DataFrame([{**row, "build": brief(builds[row["place"]])} for row in rows])


def _builds_axis(builds: Sequence[Build]) -> Any:
    """Returns an axis of `builds`, with a few labels that always include the newest build's."""
    names = list(map(brief, builds))
    step = math.ceil(len(names) / _MOST_LABELS)
    labelled = names[::-step]
    angle = -45 if len(builds) > 3 else 0
    axis = alt.Axis(labelAngle=angle, labelFlush=False, labelOverlap=False, values=labelled)
    return alt.X("build:N", title=None, scale=alt.Scale(domain=names), axis=axis)


def _bands_and_steps(rows: Rows) -> tuple[Rows, Rows]:
    """Returns the range of each level at each of its places, and the steps between levels."""
    bands = []
    steps = []
    for run in dict.fromkeys(row["run"] for row in rows):
        points = [row for row in rows if row["run"] == run and row["value"] > 0]
        levels = levels_of([point["value"] for point in points])
        for index, level in enumerate(levels):
            band = {"low": level.low, "high": level.high, "run": f"{run} {index}"}
            for point in points[level.first : level.last + 1]:
                bands.append({"place": point["place"], **band})
        for before, after in pairwise(levels):
            text = f"{after.value / before.value:.2f}×"
            steps.append({"place": points[after.first]["place"], "text": text})
    return bands, steps


def show(rows: Rows, builds: Sequence[Build], title: str, steps: Rows | None = None) -> None:
    """Draws `rows` of a place, a value and a run. Only the points of one run are joined.

    `steps` has a place and a text for each step to mark. By default, all between levels are.
    """
    bands, between_levels = _bands_and_steps(rows)
    if steps is None:
        steps = between_levels
    x = _builds_axis(builds)
    base = alt.Chart(_frame(rows, builds)).encode(
        x,
        alt.Y("value:Q", title=title),
        detail="run:N",
        order="place:Q",
        tooltip=["build", alt.Tooltip("value", format=",.4~r", title=title), "hardware"],
    )
    point = alt.OverlayMarkDef(color=palette.SKY, size=50 if len(rows) < 30 else 12)
    layers = [base.mark_line(color=palette.SKY, point=point)]
    if len(bands) >= 2 * SHORTEST:
        area = alt.Chart(_frame(bands, builds)).mark_area(color=palette.SKY, opacity=0.2)
        layers.insert(0, area.encode(x, alt.Y("low:Q", title=title), y2="high:Q", detail="run:N"))
    if steps:
        marked = alt.Chart(_frame(steps, builds)).encode(x)
        layers.append(marked.mark_rule(color=palette.ORANGE, strokeDash=[3, 2]))
        layers.append(
            marked.mark_text(color=palette.ORANGE, align="right", dx=-3, y=6).encode(text="text:N")
        )
    st.altair_chart(alt.layer(*layers).properties(height=250))


def show_figure(
    kind: str, rows: Sequence[Row], builds: Sequence[Build], steps: Rows | None = None
) -> None:
    """Draws the figure `kind` of the jobs that passed, from the `rows` of `trends.measures`."""
    column, title = FIGURES[kind]
    passed = [row for row in rows if row["outcome"] == Outcome.PASS]
    points = []
    for row in passed:
        if row[column] is not None:
            run = f"{row['hardware']} {row['pairing']}"
            points.append(
                {
                    "place": row["place"],
                    "value": row[column],
                    "hardware": row["hardware"],
                    "run": run,
                }
            )
    if points:
        show(points, builds, title, steps)
    elif passed:
        markup.show(markup.dim(f"{title}: not measured."))
    else:
        markup.show(markup.dim(f"{title}: none passed."))
