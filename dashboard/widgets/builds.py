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
    """Names `build` shortly enough for an axis, and unlike any other build of its line."""
    if not build.commit:
        return build.label.partition("@")[2]
    if build.pr:
        return f"{build.commit[:7]} #{build.pr}"
    return build.commit[:10]


def full(build: Build) -> str:
    name = abbreviate(build.label)
    if build.pr:
        name += f" (PR {build.pr})"
    return name


def with_link(build: Build) -> Html:
    name = link(full(build), build.link)
    if build.subject:
        return join(name, ": ", build.subject)
    return name


def lines_in_scope(history: History) -> list[Line]:
    compiler = address.filters().get("compiler")
    return [line for line in history.lines if line.compiler == compiler] or history.lines


def builds_in_scope(history: History) -> list[Build]:
    by_label = {}  # A build may be on several lines.
    for line in lines_in_scope(history):
        for build in line.builds:
            by_label[build.label] = build
    return list(by_label.values())


def given_build(history: History, name: str) -> str | None:
    """Returns the label of the build in the parameter `name`, which may be abbreviated."""
    text = address.given(name)
    if text is None:
        return None
    return history.label_of(text)


@dataclass(frozen=True)
class Window:
    line: Line
    builds: list[Build]


def choose_line(
    row: Controls, lines: Sequence[Line], default: Line, clears: Sequence[str] = ()
) -> Line:
    """Returns the chosen one of `lines`. Its box is drawn only where there is a choice.

    The choice may have been made on another page, which offered other lines.
    """
    by_name = {line.name: line for line in lines}
    name = address.given("line") or ""
    if name not in by_name:
        name = default.name
    if len(by_name) > 1 or name != (address.given("line") or name):
        clears = ["until", *clears]
        return by_name[row.choice("History", "line", list(by_name), clears=clears, linked=name)]
    return default


def chosen_line(history: History) -> Line:
    """Returns the line that was chosen on some page, or else the likeliest."""
    lines = lines_in_scope(history)
    chosen = [line for line in lines if line.name == address.given("line")]
    return history.likeliest(chosen or lines)


def choose_window(
    row: Controls, history: History, sizes: Sequence[int], line: Line | None = None
) -> Window:
    """Returns the chosen stretch of a line. Its length is one of `sizes`, by default the first."""
    lines = lines_in_scope(history)
    line = line or choose_line(row, lines, history.likeliest(lines))
    last = line.builds[-1].label
    size = sizes[0]
    if len(line.builds) > size or address.given("until") or address.given("builds"):
        options = [str(option) for option in sorted(sizes)]
        size = int(row.choice("Builds", "builds", options, default=str(size)))
        last = choose_build(row, history, "Up to", "until", line.builds, last)
    up_to_last = line.builds[: line.places[last] + 1]
    return Window(line, up_to_last[-size:])


def choose_build(
    row: Controls, history: History, label: str, name: str, builds: Sequence[Build], default: str
) -> str:
    """Returns the label of the chosen one of `builds`. With no `default`, it may be empty."""
    names = {} if default else {"": "none"}
    names |= {build.label: full(build) for build in reversed(builds)}
    return row.choice(label, name, names, default, linked=given_build(history, name))
