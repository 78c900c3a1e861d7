"""Jobs by outcome on each build. It is HTML, so that a bar is a link and fits any screen."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html, tag
from zoowatch.dashboard.widgets.builds import Window, brief, full
from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.records.outcomes import SYMBOL, Outcome
from zoowatch.zoo.store.rows import Row

_MOST_LABELS = 7
_MOST_ON_A_PHONE = 3
_MOST_WITH_COUNTS = 20  # builds
_LINE = 15  # pixels that a count needs


class Mark(NamedTuple):
    symbol: str
    text: str
    about: str


def show(rows: Sequence[Row], window: Window, marks: Mapping[int, Mark], height: int) -> None:
    """Draws a bar for each build of `window`, from `rows` with a place, an outcome and jobs.

    The gravest outcomes stand on the axis, side by side. `marks` go above the bars, by place.
    """
    builds = window.builds
    tallies: dict[int, dict[Outcome, int]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: (row["outcome"] == "pass", -gravity(row["outcome"]))):
        tallies[row["place"]][Outcome(row["outcome"])] = row["jobs"]
    tallest = max(sum(tally.values()) for tally in tallies.values())
    with_counts = len(builds) <= _MOST_WITH_COUNTS
    label_step = math.ceil(len(builds) / _MOST_LABELS)
    phone_step = label_step * math.ceil(len(builds) / label_step / _MOST_ON_A_PHONE)

    bars = []
    for place, build in enumerate(builds):
        parts = []
        for outcome, jobs in tallies[place].items():
            parts.append(_part(outcome, jobs, height * jobs / tallest, with_counts))
        tooltip = f"{full(build)}: {_in_words(tallies[place])}"
        if mark := marks.get(place):
            has_room = all(abs(place - other) >= label_step for other in marks if other != place)
            parts.append(_mark(mark, with_text=has_room))
            tooltip += f"\n{mark.about}"
        from_end = len(builds) - 1 - place  # So that the newest build always has a label.
        if from_end % label_step == 0:
            look = "label" if from_end % phone_step == 0 else "label wide"
            parts.append(tag("span", brief(build), class_=look))
        bars.append(tag("a", *parts, href=_link(window, build.label), title=tooltip))

    seen = {Outcome(row["outcome"]) for row in rows}
    legend = [markup.outcome_badge(outcome) for outcome in Outcome if outcome in seen]
    look = "bars crowded" if len(builds) > _MOST_LABELS else "bars"
    markup.show(
        tag("div", *bars, class_=look, style=f"min-height: {height + 52}px"),
        tag("div", *legend, class_="legend"),
    )


def _in_words(tally: Mapping[Outcome, int]) -> str:
    return ", ".join(f"{jobs:,} {outcome}" for outcome, jobs in tally.items()) or "no job"


def _mark(mark: Mark, with_text: bool) -> Html:
    text = tag("span", " ", mark.text, class_="wide") if with_text else ""
    return tag("b", tag("span", mark.symbol, text), class_="mark")


def _part(outcome: Outcome, jobs: int, height: float, with_count: bool) -> Html:
    text = ""
    if with_count and height >= _LINE:
        text = tag("span", f"{SYMBOL[outcome]} {jobs:,}")
    opacity = "47" if outcome == Outcome.PASS else "b8"
    style = f"height: {height:.1f}px; background: {palette.COLOUR[outcome]}{opacity}"
    return tag("i", text, style=style)


def _link(window: Window, label: str) -> str:
    """Returns the address of the page that shows what changed with the build `label`."""
    line = window.line
    place = window.line.places[label]
    if not place:
        return address.to("matrix", line=line.name, until=label, show="not passing")
    before = line.builds[place - 1]
    if place in line.sweeps:  # A search's builds between two sweeps have only a few of their jobs.
        before = line.sweep_before(place)
    return address.to("compare", old=before.label, new=label)
