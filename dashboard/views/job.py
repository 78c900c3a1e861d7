"""One job's nested passes with their verdicts, beside the same job on another build."""

from collections import Counter
from dataclasses import dataclass

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import dim, join, link, outcome_badge, tag
from zoowatch.dashboard.widgets import commands, evidence, timeline
from zoowatch.dashboard.widgets.builds import full, given_build, with_link
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.pass_table import Column, show_passes
from zoowatch.dashboard.widgets.tables import WARNING
from zoowatch.zoo.analysis.ir.divergence import blamed_run, first_difference, side_by_side
from zoowatch.zoo.analysis.ir.timeline import ancestors, length_of, subtree
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.analysis.verdicts.static_shapes import left_unknown, lines_on
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import PassRun, Result
from zoowatch.zoo.reports.commands import blame_job, ir_of_job
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.bundles import stored_bundles
from zoowatch.zoo.store.queries import Detail
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.words import count, place

NOTHING = "nothing"


@dataclass(frozen=True)
class Side:
    """The job on one of the builds that the page shows."""

    build: Build
    result: Result
    detail: Detail | None

    @property
    def passes(self) -> list[PassRun]:
        return self.detail.passes if self.detail else []


def show(history: History) -> None:
    names = {name: address.given(name) or "" for name in ("model", "pipeline", "target")}
    scope = Scope(**names)
    this = _side(history, given_build(history, "build") or "", scope)
    if this is None:
        raise address.Stale("This store has no job with that model, build, pipeline and target.")
    result = this.result
    line = history.line_of(this.build.label)
    markup.title(f"{result.model} on {full(this.build)}")
    markup.show(
        _badge(result),
        tag("b", place(result.pass_name, result.stage)),
        f" · pipeline {result.pipeline} · target {result.target} · ",
        link("this model over builds", address.to("model", line=line.name, **names)),
    )
    if result.message:
        markup.code(result.message)
        if this.detail and this.detail.is_shared:
            markup.show(dim(evidence.CUT))
    if this.detail and this.detail.blame:
        markup.show(this.detail.blame.note)
    commands.show(blame_job(history, result), note="To find the pass that causes the wrong answer:")
    bundles = {}
    for bundle in stored_bundles(history.store):
        if bundle.job == result.job:
            bundles[bundle.id] = bundle
    evidence.offer_bundles(history.store, list(bundles.values()))

    with controls() as row:
        options, default = _others(history, this, scope)
        against = row.choice(
            "Beside", "against", options, default, linked=given_build(history, "against")
        )
        address.pin(against=against)
        other = _side(history, against, scope)
        if other and other.result.inherited_from not in (None, this.build.label):
            # Only the commit that ran it has passes to show.
            other = _side(history, str(other.result.inherited_from), scope) or other
        sides = [this]
        difference = None
        note: object = ""
        if other:
            sides.append(other)
            difference = first_difference(this.passes, other.passes)
            note = _difference_text(this, other, difference)
        row.title = markup.headed("Timeline", note)
    columns = _columns(sides)
    _timelines(sides, columns, difference)
    show_passes(columns, difference)
    if this.detail and this.detail.ir:
        evidence.show_ir(this.detail, result, result.pass_name)
    elif result.outcome != Outcome.PASS and (printing := ir_of_job(history, result)):
        markup.heading("The IR", "The store holds no IR for this job. To print the IR:")
        commands.show(printing)
    _details(this)


def _badge(result: Result) -> markup.Html:
    if result.outcome == Outcome.PASS and result.faults:
        return markup.badge(f"{WARNING} pass, with a failed type check", palette.YELLOW)
    return outcome_badge(result.outcome)


def _side(history: History, label: str, scope: Scope) -> Side | None:
    build = history.builds.get(label)
    if build is None:
        return None
    results = latest(queries.results_of(history.store, [build], scope))
    if not results:
        return None
    return Side(build, results[0], queries.detail_of(history.store, results[0].job))


def _others(history: History, this: Side, scope: Scope) -> tuple[dict[str, str], str]:
    """Return the other builds that have the job, as options, and the one to preselect.

    That is the nearest earlier build on the line of `this`, or else the nearest later one.
    """
    ran_on = trends.builds_with(history.store, scope) - {this.build.label}
    options = {}
    for label, build in reversed(history.builds.items()):
        if label in ran_on:
            options[label] = full(build)
    options[NOTHING] = "No other build"

    line = history.line_of(this.build.label)
    index = line.places[this.build.label]
    for build in [*reversed(line.builds[:index]), *line.builds[index:]]:
        if build.label in ran_on:
            return options, build.label
    return options, NOTHING


def _difference_text(this: Side, other: Side, difference: tuple[PassRun, PassRun] | None) -> object:
    if this.result.pairing != other.result.pairing:
        return "The model or its settings differ between these two jobs, so their IR may too."
    return evidence.where_they_part(this.passes, other.passes, difference)


def _columns(sides: list[Side]) -> list[Column]:
    """Make a column of each side's runs, narrowed to the run that the address has as `inside`."""
    shown = [side.passes for side in sides]
    if inside := address.given("inside"):
        ours = sides[0].passes
        theirs = sides[1].passes if len(sides) > 1 else []
        root = next((run for run in ours if str(run.seq) == inside), None)
        if root is None:
            raise address.Stale("This job has no such pass run.")
        roots = next(pair for pair in side_by_side(ours, theirs) if pair[0] is root)
        shown = []
        for side, top in zip(sides, roots, strict=False):
            shown.append(subtree(side.passes, top) if top else [])
        path = [link(run.name, _inside(run)) for run in ancestors(ours, root)]
        whole = link("The whole job", _inside(None))
        markup.show(join(whole, *path, tag("b", root.name), between=" › "))
    columns = []
    for side, runs in zip(sides, shown, strict=True):
        blamed = blamed_run(side.passes, side.result)
        columns.append(Column(full(side.build), runs, blamed, side.result.outcome))
    return columns


def _inside(run: PassRun | None) -> str:
    """Return the address of this page, narrowed to `run`, or with None of the whole job."""
    return address.here(inside=str(run.seq) if run else None, show=None, **{"passes-page": None})


def _why_no_passes(side: Side) -> str:
    if side.passes:
        return "The job did not run that pass on this build."
    if side.result.inherited_from:
        return f"Inherited from {side.result.inherited_from}."
    is_pruned = side.detail and side.detail.attempt["pruned"]
    return "Its pass runs were pruned." if is_pruned else "No pass was recorded."


def _timelines(
    sides: list[Side], columns: list[Column], difference: tuple[PassRun, PassRun] | None
) -> None:
    width = max(length_of(column.runs) for column in columns)
    parents = {run.parent for run in sides[0].passes}
    for side, column, parting in zip(sides, columns, difference or (None, None), strict=False):
        is_this = side is sides[0]
        if column.runs:
            about = f"{count(len(column.runs), 'pass run')}."
            if is_this and parents - {None}:
                about += " Click a pass to see the passes inside it."
        else:
            about = _why_no_passes(side)
        markup.show(
            _badge(side.result), " ", with_link(side.build), " · ", tag("span", about, class_="dim")
        )
        if column.runs:
            links = {run.seq for run in column.runs if is_this and run.seq in parents}
            timeline.show(column.runs, width, column.blamed or parting, links, _inside)
    all_runs: list[PassRun] = []
    for column in columns:
        all_runs += column.runs
    timeline.show_legend(all_runs)


def _details(side: Side) -> None:
    if side.detail is None:
        return
    attempt = side.detail.attempt
    for fault in side.result.faults:
        note = ""
        if fault["usual"]:
            note += "On this build, a known-good model fails the same check. "
        if side.detail.is_shared:
            note += evidence.CUT
        where = place(fault["pass_name"], fault["stage"])
        markup.heading(f"The {fault['checker']} check failed{where}", note)
        markup.code(fault["diagnostic"])
    if lines := lines_on(left_unknown(side.result)):
        markup.heading("Not static")
        markup.code("\n".join(lines))
    output = attempt["log"] or attempt["printed"]
    for title, text in [("Diagnostic", attempt["diagnostic"]), ("Output", output)]:
        if text and text.strip():
            markup.heading(title)
            markup.code(text)
    _facts(side.detail)


def _facts(detail: Detail) -> None:
    attempt = detail.attempt
    stages = []
    for stage in attempt["stages"] or []:
        if stage["wall_ms"]:
            stages.append(f"{stage['name']} {stage['wall_ms']:,.0f} ms")
    layers = [f"{layer['name']} {layer['ms']:,.3f} ms" for layer in attempt["layers"] or []]
    outcomes = Counter(tried["outcome"] for tried in detail.attempts)
    machine = [attempt[key] for key in ("host", "hardware") if attempt[key]]
    markup.heading("The job")
    markup.facts(
        [
            ("Stages", ", ".join(stages)),
            ("Converted", attempt["conversion"]),
            ("Layers", ", ".join(layers)),
            ("Composites", _tally(attempt["composites"] or {})),
            ("Fallbacks", _tally(attempt["fallbacks"] or {})),
            ("Attempts", _tally(outcomes)),
            ("Machine", ", ".join(machine)),
        ]
    )


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} × {times}" for name, times in sorted(counts.items()))
