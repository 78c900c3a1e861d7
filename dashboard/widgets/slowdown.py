"""A confirmed change in time or memory: before and after, and where the time went."""

from zoowatch.dashboard import markup
from zoowatch.dashboard.markup import Html, join, tag
from zoowatch.dashboard.widgets.builds import brief
from zoowatch.dashboard.widgets.regression_rows import whole_zoo_note
from zoowatch.dashboard.widgets.series_chart import show_figure
from zoowatch.dashboard.widgets.tables import Cell, number, numeric, table
from zoowatch.zoo.analysis.latency.slowdowns import effect
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.history import History
from zoowatch.zoo.records.timings import MEMORY, Share, Timing
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.rows import Scope

AROUND = 25  # builds on either side of the change


def show(regression: Regression, history: History) -> None:
    change = regression.change
    timings = history.timings_of(regression)
    leader = timings[0]
    unit = "MiB" if change.kind == MEMORY else "ms"
    old = brief(history.builds[change.old.build])
    new = brief(history.builds[change.new.build])
    notes = [f"zoowatch measured {old} and {new} in turns on one node, {leader.rounds} times each."]
    if scope := whole_zoo_note(change, history):
        notes.append(f"The first row is {scope}.")
    if leader.loaded_growth:
        notes.append(
            f"The figures leave out {leader.loaded_growth:+,.0f} MiB of the loaded compiler."
        )
    markup.heading("Before and after", " ".join(notes))
    models = {member.change.new.pairing: member.case for member in regression.members}
    longest = max(max(timing.old_value, timing.new_value) for timing in timings)

    def cells(timing: Timing) -> list[object]:
        case = models.get(timing.subject)
        if timing.pass_name:
            measured = timing.pass_name
        elif case:
            model, pipeline, _ = case
            measured = f"{model} ({pipeline})"
        else:
            measured = "The typical model"
        bars = join(_bar(timing.old_value / longest, "before"), _bar(timing.new_value / longest))
        digits = 0 if min(timing.old_value, timing.new_value) >= 100 else 3
        return [
            measured,
            number(timing.old_value, digits),
            number(timing.new_value, digits),
            Cell(timing.ratio, effect(timing)),
            Cell("", bars, look="lengths"),
        ]

    columns = ["Measured", *numeric(f"Before, {unit}", f"After, {unit}"), "Ratio", ""]
    table("timings", columns, timings, cells, per_page=6)
    if shares := leader.pass_shares:
        most = max(abs(share["ms"]) for share in shares)

        def share_cells(share: Share) -> list[object]:
            ms = Cell(share["ms"], f"{share['ms']:+,.1f}", look="number")
            return [share["name"], ms, Cell("", _bar(abs(share["ms"]) / most), look="lengths")]

        table("shares", ["Pass", *numeric("Change in one job, ms"), ""], shares, share_cells)
    _over_builds(regression, history)


def _bar(share: float, look: str | None = None) -> Html:
    return tag("i", class_=look, style=f"width: {100 * share:.1f}%")


def _over_builds(regression: Regression, history: History) -> None:
    """Chart the figure of the job that leads `regression`, on the builds around the change."""
    line = regression.line
    model, pipeline, target = regression.lead.case
    index = line.places[regression.change.new.build]
    builds = line.builds[max(index - AROUND, 0) : index + AROUND]
    if len(builds) > 2:
        markup.show(markup.dim(f"{model} with {pipeline}, from a single sample on each build:"))
        scope = Scope(model=model, pipeline=pipeline, target=target)
        show_figure(regression.change.kind, trends.measures(history.store, builds, scope), builds)
