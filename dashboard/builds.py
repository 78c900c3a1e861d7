"""Naming builds, and choosing which of them a page shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard import address
from dashboard.markup import Html, join, link
from zoo.analysis.lines import Line
from zoo.builds import Build
from zoo.history import History
from zoo.specs import abbreviate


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


@dataclass(frozen=True)
class Window:
    line: Line
    builds: list[Build]


def choose_window(
    history: History, sizes: Sequence[int], lines: Sequence[Line] | None = None
) -> Window:
    """Draws only the boxes that leave a choice. The first size is the default."""
    by_name = {line.name: line for line in lines or lines_in_scope(history)}
    name = history.likeliest(list(by_name.values())).name
    if len(by_name) > 1 or address.given("line"):
        name = address.choice("History", "line", list(by_name), name) or name
    line = by_name[name]
    last, size = line.builds[-1].label, sizes[0]
    if len(line.builds) > size or address.given("until") or address.given("builds"):
        options = list(map(str, sorted(sizes)))
        size = int(address.choice("Builds", "builds", options, str(size), width=110) or size)
        last = choose_build("Up to", "until", line.builds, last)
    return Window(line, line.builds[: line.places[last] + 1][-size:])


def choose_build(label: str, name: str, builds: Sequence[Build], default: str) -> str:
    names = {build.label: full(build) for build in reversed(builds)}
    return address.choice(label, name, list(names), default, names.__getitem__, 300) or default
