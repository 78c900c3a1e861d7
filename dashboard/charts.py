"""The Altair charts. Builds are always on the x axis, in the order given."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import altair as alt
import pandas
import streamlit as st

from dashboard import palette
from dashboard.builds import brief
from zoo.analysis.latency.steps import SHORTEST, levels_of
from zoo.builds import Build
from zoo.outcomes import SYMBOL, Outcome

Rows = Sequence[Mapping[str, Any]]
_MOST_WITH_SYMBOLS = 40  # builds
_WIDEST_STEP = 150  # pixels for one build


def _ink() -> str:
    return "#fafafa" if st.context.theme.type == "dark" else "#31333f"


def _frame(rows: Rows, builds: Sequence[Build]) -> Any:
    return pandas.DataFrame([{**row, "build": brief(builds[row["place"]])} for row in rows])


def _builds_axis(builds: Sequence[Build], upright: bool = False) -> Any:
    angle = -45 if upright or len(builds) > 8 else 0
    crowded = len(builds) > (10 if upright else 60)
    return alt.X(
        "build:N",
        title=None,
        scale=alt.Scale(domain=list(map(brief, builds))),
        axis=alt.Axis(
            labelAngle=angle, labelFlush=False, labelOverlap="greedy" if crowded else False
        ),
    )


def _draw(chart: Any, builds: Sequence[Build], margin: int = 260) -> None:
    wanted = _WIDEST_STEP * len(builds) + margin
    st.altair_chart(chart, width=wanted if wanted < 1000 else "stretch")


def outcomes(rows: Rows, builds: Sequence[Build], marks: Rows, height: int) -> None:
    """`rows` have a place, an outcome and jobs; `marks` a place, a text and an `about`."""
    order = list(Outcome)
    stacked, tops = [], dict.fromkeys(range(len(builds)), 0)
    for row in sorted(rows, key=lambda row: order.index(row["outcome"])):
        low = tops[row["place"]]
        tops[row["place"]] = high = low + row["jobs"]
        extent = {"low": low, "high": high, "middle": (low + high) / 2}
        text = (
            f"{SYMBOL[row['outcome']]} {row['jobs']:,}"
            if len(builds) <= 20
            else SYMBOL[row["outcome"]]
        )
        stacked.append({**row, **extent, "text": text, "outcome": palette.label(row["outcome"])})
    tallest = max(tops.values())
    seen = [each for each in order if any(row["outcome"] == each for row in rows)]
    colours = alt.Scale(
        domain=list(map(palette.label, seen)), range=[palette.COLOUR[each] for each in seen]
    )
    x = _builds_axis(builds)
    base = alt.Chart(_frame(stacked, builds)).encode(x)
    layers = [
        base.mark_bar(stroke="#80808080", strokeWidth=0.5).encode(
            alt.Y("low:Q", title="jobs", axis=alt.Axis(tickMinStep=1, tickCount=4, grid=False)),
            alt.Y2("high:Q"),
            alt.Color("outcome:N", scale=colours, title=None),
            tooltip=["build", "outcome", "jobs"],
        )
    ]
    if len(builds) <= _MOST_WITH_SYMBOLS:
        roomy = base.transform_filter(alt.datum.jobs >= tallest * 22 / height)
        layers.append(roomy.mark_text(color="black").encode(y="middle:Q", text="text:N"))
    if marks:
        # Neighbours take turns between two heights, so that their texts do not collide.
        placed = [
            {**mark, "low": tops[mark["place"]], "high": tallest * (1.06 + 0.12 * (index % 2))}
            for index, mark in enumerate(sorted(marks, key=lambda mark: mark["place"]))
        ]
        marked = alt.Chart(_frame(placed, builds)).encode(x, tooltip="about:N")
        layers.append(
            marked.mark_rule(color=_ink(), strokeDash=[3, 2]).encode(y="low:Q", y2="high:Q")
        )
        words = marked.mark_text(color=_ink(), dy=-8, fontWeight="bold", fontSize=13)
        layers.append(words.encode(y="high:Q", text="text:N"))
    _draw(alt.layer(*layers).properties(height=height + (70 if len(builds) > 8 else 0)), builds)


def heat_map(rows: Rows, builds: Sequence[Build], names: Sequence[str], colour: Any) -> None:
    """`rows` have a place, a name, a value to colour by, a text, and a tooltip in `about`."""
    base = alt.Chart(_frame(rows, builds)).encode(
        _builds_axis(builds),
        alt.Y(
            "name:N", title=None, sort=list(names), axis=alt.Axis(labelLimit=260, labelFlush=False)
        ),
        tooltip=[alt.Tooltip("name", title="pass"), "build", alt.Tooltip("about", title="value")],
    )
    layers = [base.mark_rect(stroke="#80808040").encode(color=colour)]
    if len(builds) <= 24:
        layers.append(base.mark_text(color="black", fontSize=11).encode(text="text:N"))
    _draw(alt.layer(*layers).properties(height=alt.Step(22)), builds, margin=380)


def count_colours() -> Any:
    scale = alt.Scale(
        type="sqrt", range=["#f2f2f2", palette.ORANGE], domainMin=0, interpolate="rgb"
    )
    return alt.Color("value:Q", scale=scale, title="jobs", legend=None)


def ratio_colours() -> Any:
    shades = [palette.SKY, "#f2f2f2", "#f0853a"]
    scale = alt.Scale(type="log", domain=[0.5, 1, 2], range=shades, clamp=True, interpolate="rgb")
    legend = alt.Legend(values=[0.5, 1, 2], labelExpr="datum.value + '×'")
    return alt.Color("value:Q", scale=scale, title="of its median", legend=legend)


def series(rows: Rows, builds: Sequence[Build], title: str) -> None:
    """`rows` have a place, a value and a `run`. Points of other runs are never joined."""
    bands, steps = [], []
    for run in dict.fromkeys(row["run"] for row in rows):
        own = [row for row in rows if row["run"] == run and row["value"] > 0]
        levels = levels_of([row["value"] for row in own])
        for index, level in enumerate(levels):
            band = {"low": level.low, "high": level.high, "run": f"{run} {index}"}
            bands += [{"place": row["place"], **band} for row in own[level.first : level.last + 1]]
        for before, after in pairwise(levels):
            text = f"{after.value / before.value:.2f}×"
            steps.append({"place": own[after.first]["place"], "text": text})
    x = _builds_axis(builds, upright=len(builds) > 3)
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
            marked.mark_text(color=_ink(), align="right", dx=-3, y=6).encode(text="text:N")
        )
    st.altair_chart(alt.layer(*layers).properties(height=270))


def timeline(rows: Rows, longest: float, deepest: int) -> None:
    """Nested passes over time. `rows` have a name, start, end, depth and verdict."""
    labels, colours = zip(*palette.VERDICTS.values(), strict=True)
    base = alt.Chart(pandas.DataFrame(list(rows))).encode(
        alt.Y("depth:O", axis=None, scale=alt.Scale(domain=list(range(deepest + 1)))),
        tooltip=[alt.Tooltip("name", title="pass"), "verdict", alt.Tooltip("ms", format=",.2f")],
    )
    scale = alt.Scale(domain=[0, longest], nice=False)
    bars = base.mark_bar(stroke="#80808080", strokeWidth=0.5, minBandSize=2).encode(
        alt.X(
            "start:Q",
            title="ms since the first pass began",
            scale=scale,
            axis=alt.Axis(tickCount=6),
        ),
        alt.X2("end:Q"),
        alt.Color(
            "verdict:N",
            scale=alt.Scale(domain=labels, range=colours),
            legend=alt.Legend(orient="bottom", title=None),
        ),
    )
    roomy = base.transform_filter(f"datum.ms > {longest} / 100 * length(datum.name)")
    names = roomy.mark_text(align="left", dx=3, color="black", fontSize=11)
    chart = bars + names.encode(x="start:Q", text="name:N")
    st.altair_chart(chart.properties(height=alt.Step(20)))
