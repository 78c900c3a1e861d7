"""The page with every model's outcome on every build, or on any two."""

from collections.abc import Callable, Sequence

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import dim, link, tag
from zoowatch.dashboard.widgets.builds import (
    Window,
    builds_in_scope,
    choose_build,
    choose_window,
    given_build,
)
from zoowatch.dashboard.widgets.controls import Controls, controls, matches
from zoowatch.dashboard.widgets.matrix_focus import given_focus
from zoowatch.dashboard.widgets.outcome_grid import show_grid
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.history import History
from zoowatch.zoo.history.remembering import remembered
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.reports.matrix import MatrixRow, matrix_along, matrix_between
from zoowatch.zoo.support.words import count

SIZES = [20, 6, 50]
# Each filter is given a row and the place of the newest build, and says whether to show the row.
SHOWN: dict[str, Callable[[MatrixRow, int], bool]] = {
    "all": lambda row, last: True,
    "changed": lambda row, last: bool(row.turns),
    "not passing": lambda row, last: row.ever_fails,
    "failing on the latest": MatrixRow.fails_on,
}


@remembered()
def _rows(history: History, line: Line | None, labels: tuple[str, ...]) -> list[MatrixRow]:
    builds = [history.builds[label] for label in labels]
    if line and len(builds) != 2:
        return matrix_along(history, line, builds, history.scope)
    return matrix_between(history, *builds)


def show(history: History) -> None:
    focus = given_focus(history)
    with controls(tag("h1", "Models × builds")) as boxes:
        if focus:
            up_to_it = focus.line.builds[: focus.line.places[focus.build.label] + 1]
            window = Window(focus.line, up_to_it[-SIZES[0] :])
        else:
            window = _choose_builds(boxes, history)
        is_shown = SHOWN[boxes.choice("Show", "show", list(SHOWN), "all")]
        wanted = boxes.typed("Model name contains", "name")
    builds = window.builds
    last = len(builds) - 1
    rows = _rows(history, window.line, tuple(build.label for build in builds))
    if focus:
        rows = focus.select(rows, last)
        everything = address.here(outcome=None, build=None, failure=None, **{"matrix-page": None})
        only = tag("b", f"Only the {count(len(rows), 'job')} ")
        markup.banner(
            palette.SKY, only, f"{focus.description}. ", link("Show all jobs", everything)
        )
    _say_what_is_missing(history, builds)
    rows = [row for row in rows if is_shown(row, last) and matches(wanted, row.case[0])]
    if not rows:
        markup.show("No job on these builds matches.")
        return
    changing = sum(bool(row.turns) for row in rows)
    order = f", the {changing:,} with a change first" if 0 < changing < len(rows) else ""
    show_grid("matrix", window.line.name, builds, rows, f"{count(len(rows), 'row')}{order}.")


def _choose_builds(boxes: Controls, history: History) -> Window:
    """Returns the two builds that are chosen, or else a stretch of a line."""
    if given_build(history, "old") and given_build(history, "new"):
        window = None
    else:
        window = choose_window(boxes, history, SIZES)
    builds = builds_in_scope(history)
    old = choose_build(boxes, history, "Old build", "old", builds, "")
    new = choose_build(boxes, history, "New build", "new", builds, "")
    if old and new and old != new:
        compare = link("Compare them", address.to("compare", old=old, new=new))
        all_builds = link("Show all builds", address.here(old=None, new=None))
        markup.show(dim("The changes are those that diff finds. ", compare, " · ", all_builds))
        return Window(history.line_of(new), [history.builds[old], history.builds[new]])
    if old or new:
        markup.show(dim("To see only two builds, choose an old one and another new one."))
    return window or choose_window(boxes, history, SIZES)


def _say_what_is_missing(history: History, builds: Sequence[Build]) -> None:
    """Warns if the newest of `builds` is half run. Its blank cells look like no news."""
    progress = history.progress(builds[-1])
    if not progress.is_whole:
        markup.banner(palette.ORANGE, tag("b", "? Not the whole zoo. "), progress)
