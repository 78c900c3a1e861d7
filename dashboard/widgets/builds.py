"""Naming builds, and choosing which of them a page shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from zoowatch.dashboard import address
from zoowatch.dashboard.markup import Html, join, link
from zoowatch.dashboard.widgets.controls import Controls
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.specs import abbreviate


def brief(build: Build) -> str:
    """For an axis. It differs for any two builds of a line."""
    if build.commit:
        return f"{build.commit[:7]} #{build.pr}" if build.pr else build.commit[:10]
    return build.label.partition("@")[2]


def full(build: Build) -> str:
    return abbreviate(build.label) + (f" (PR {build.pr})" if build.pr else "")


def with_link(build: Build) -> Html:
    return join(link(full(build), build.link), *filter(None, [build.subject]), between=": ")


def lines_in_scope(history: History) -> list[Line]:
    compiler = address.filters().get("compiler")
    return [line for line in history.lines if line.compiler == compiler] or history.lines


def builds_in_scope(history: History) -> list[Build]:
    return list({b.label: b for line in lines_in_scope(history) for b in line.builds}.values())


def given_build(history: History, name: str) -> str | None:
    """The label that a parameter names, as we print it or in full."""
    text = address.given(name)
    return text and history.label_of(text)


@dataclass(frozen=True)
class Window:
    line: Line
    builds: list[Build]


def choose_line(
    row: Controls, lines: Sequence[Line], default: Line, clears: Sequence[str] = ()
) -> Line:
    """Like the other boxes here, it is drawn only where it leaves a choice."""
    by_name = {line.name: line for line in lines}
    if len(by_name) == 1 and not address.given("line"):
        return default
    return by_name[row.choice("History", "line", list(by_name), default.name, ["until", *clears])]


def choose_window(
    row: Controls, history: History, sizes: Sequence[int], line: Line | None = None
) -> Window:
    """The first size is the default."""
    lines = lines_in_scope(history)
    line = line or choose_line(row, lines, history.likeliest(lines))
    last, size = line.builds[-1].label, sizes[0]
    if len(line.builds) > size or address.given("until") or address.given("builds"):
        size = int(row.choice("Builds", "builds", list(map(str, sorted(sizes))), str(size)))
        last = choose_build(row, history, "Up to", "until", line.builds, last)
    return Window(line, line.builds[: line.places[last] + 1][-size:])


def choose_build(
    row: Controls, history: History, label: str, name: str, builds: Sequence[Build], default: str
) -> str:
    """With no `default`, it may be left empty."""
    names = {} if default else {"": "none"}
    names |= {build.label: full(build) for build in reversed(builds)}
    return row.choice(label, name, names, default, linked=given_build(history, name))
