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

_MOST_LABELS, _MOST_ON_A_PHONE = 7, 3
_MOST_WITH_COUNTS = 20  # builds
_LINE = 15  # pixels that a count needs


class Mark(NamedTuple):
    symbol: str
    text: str
    about: str


def show(rows: Sequence[Row], window: Window, marks: Mapping[int, Mark], height: int) -> None:
    """`rows` have a place, an outcome and jobs. The gravest stand on the axis, side by side."""
    by_place: dict[int, dict[Outcome, int]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: (row["outcome"] == "pass", -gravity(row["outcome"]))):
        by_place[row["place"]][Outcome(row["outcome"])] = row["jobs"]
    builds, tallest = window.builds, max(sum(own.values()) for own in by_place.values())
    every = math.ceil(len(builds) / _MOST_LABELS)
    on_a_phone = every * math.ceil(len(builds) / every / _MOST_ON_A_PHONE)
    bars = []
    for place, build in enumerate(builds):
        own, from_end = by_place[place], len(builds) - 1 - place
        parts = [
            _part(outcome, jobs, height * jobs / tallest, len(builds) <= _MOST_WITH_COUNTS)
            for outcome, jobs in own.items()
        ]
        if mark := marks.get(place):
            has_room = all(abs(place - other) >= every for other in marks if other != place)
            words = tag("span", " ", mark.text, class_="wide") if has_room else ""
            parts.append(tag("b", tag("span", mark.symbol, words), class_="mark"))
        look = "label wide" if from_end % on_a_phone else "label"
        label = "" if from_end % every else tag("span", brief(build), class_=look)
        tally = ", ".join(f"{jobs:,} {outcome}" for outcome, jobs in own.items()) or "no job"
        about = f"{full(build)}: {tally}" + (f"\n{mark.about}" if mark else "")
        bars.append(tag("a", *parts, label, href=_link(window, build.label), title=about))
    seen = {outcome for own in by_place.values() for outcome in own}
    legend = [markup.outcome_badge(each) for each in Outcome if each in seen]
    look = "bars crowded" if len(builds) > _MOST_LABELS else "bars"
    markup.show(
        tag("div", *bars, class_=look, style=f"min-height: {height + 52}px"),
        tag("div", *legend, class_="legend"),
    )


def _part(outcome: Outcome, jobs: int, height: float, with_count: bool) -> Html:
    text = tag("span", f"{SYMBOL[outcome]} {jobs:,}") if with_count and height >= _LINE else ""
    colour = palette.COLOUR[outcome] + ("47" if outcome == Outcome.PASS else "b8")
    return tag("i", text, style=f"height: {height:.1f}px; background: {colour}")


def _link(window: Window, label: str) -> str:
    """To what changed with that build."""
    line, place = window.line, window.line.places[label]
    if not place:
        return address.to("matrix", line=line.name, until=label, show="not passing")
    return address.to("compare", old=line.builds[place - 1].label, new=label)
