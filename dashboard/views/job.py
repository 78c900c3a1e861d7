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
from zoowatch.zoo.analysis.regressions.commands import job_arguments
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import PassRun, Result
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.bundles import stored_bundles
from zoowatch.zoo.store.queries import Detail
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.words import count, place

NOTHING = "nothing"


@dataclass(frozen=True)
class Side:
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
    result, line = this.result, history.line_of(this.build.label)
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
    elif result.outcome == Outcome.MISMATCH and this.passes:
        markup.show(dim("To find the pass that causes the wrong answer:"))
        commands.show(job_arguments("blame", result))
    bundles = {
        bundle.id: bundle for bundle in stored_bundles(history.store) if bundle.job == result.job
    }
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
        difference = first_difference(this.passes, other.passes) if other else None
        row.title = markup.headed(
            "Timeline", _difference_text(this, other, difference) if other else ""
        )
    sides = [this, *filter(None, [other])]
    columns = _columns(sides)
    _timelines(sides, columns, difference)
    show_passes(columns, difference)
    if this.detail and this.detail.ir:
        evidence.show_ir(this.detail, result, result.pass_name)
    elif this.passes and result.outcome != Outcome.PASS:
        markup.heading("The IR", "The store holds no IR for this job. To print the IR:")
        commands.show(job_arguments("ir", result))
    _details(this)


def _badge(result: Result) -> markup.Html:
    if result.outcome == Outcome.PASS and result.faults:
        return markup.badge(f"{WARNING} pass, with a failed type check", palette.YELLOW)
    return outcome_badge(result.outcome)


def _side(history: History, label: str, scope: Scope) -> Side | None:
    build = history.builds.get(label)
    for result in latest(queries.results_of(history.store, [build] if build else [], scope)):
        assert build
        return Side(build, result, queries.detail_of(history.store, result.job))
    return None


def _others(history: History, this: Side, scope: Scope) -> tuple[dict[str, str], str]:
    """The builds that have the same job, and the nearest of them."""
    line = history.line_of(this.build.label)
    ran_on = trends.builds_with(history.store, scope) - {this.build.label}
    others = {label: full(b) for label, b in reversed(history.builds.items()) if label in ran_on}
    at = line.places[this.build.label]
    nearest = (b.label for b in [*line.builds[:at][::-1], *line.builds[at:]] if b.label in ran_on)
    return others | {NOTHING: "No other build"}, next(nearest, NOTHING)


def _difference_text(this: Side, other: Side, difference: tuple[PassRun, PassRun] | None) -> object:
    if this.result.pairing != other.result.pairing:
        return "The model or its settings differ between these two jobs, so their IR may too."
    return evidence.where_they_part(this.passes, other.passes, difference)


def _columns(sides: list[Side]) -> list[Column]:
    """Each side's runs. With `inside` in the address, only that run and those in it."""
    runs, inside = [side.passes for side in sides], address.given("inside")
    if inside:
        root = next((run for run in runs[0] if str(run.seq) == inside), None)
        if root is None:
            raise address.Stale("This job has no such pass run.")
        pairs = side_by_side(runs[0], runs[1] if runs[1:] else [])
        roots = next(pair for pair in pairs if pair[0] is root)
        runs = [subtree(own, top) if top else [] for own, top in zip(runs, roots, strict=False)]
        path = [link(run.name, _inside(run)) for run in ancestors(sides[0].passes, root)]
        whole = link("The whole job", _inside(None))
        markup.show(join(whole, *path, tag("b", root.name), between=" › "))
    return [
        Column(full(side.build), own, blamed_run(side.passes, side.result), side.result.outcome)
        for side, own in zip(sides, runs, strict=True)
    ]


def _inside(run: PassRun | None) -> str:
    return address.here(inside=run and str(run.seq), show=None, **{"passes-page": None})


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
        opens = " Click a pass to see the passes inside it." if is_this and parents - {None} else ""
        about = (
            f"{count(len(column.runs), 'pass run')}.{opens}"
            if column.runs
            else _why_no_passes(side)
        )
        markup.show(
            _badge(side.result), " ", with_link(side.build), " · ", tag("span", about, class_="dim")
        )
        if column.runs:
            links = {run.seq for run in column.runs if is_this and run.seq in parents}
            timeline.show(column.runs, width, column.blamed or parting, links, _inside)
    timeline.show_legend([run for column in columns for run in column.runs])


def _details(side: Side) -> None:
    if side.detail is None:
        return
    attempt = side.detail.attempt
    for fault in side.result.faults:
        usual = "On this build, a known-good model fails the same check. " if fault["usual"] else ""
        where = place(fault["pass_name"], fault["stage"])
        note = usual + (evidence.CUT if side.detail.is_shared else "")
        markup.heading(f"The {fault['checker']} check failed{where}", note)
        markup.code(fault["diagnostic"])
    output = attempt["log"] or attempt["printed"]
    for title, text in [("Diagnostic", attempt["diagnostic"]), ("Output", output)]:
        if text and text.strip():
            markup.heading(title)
            markup.code(text)
    stages = (
        f"{s['name']} {s['wall_ms']:,.0f} ms" for s in attempt["stages"] or [] if s["wall_ms"]
    )
    layers = (f"{each['name']} {each['ms']:,.3f} ms" for each in attempt["layers"] or [])
    counted = {
        "Composites": attempt["composites"] or {},
        "Fallbacks": attempt["fallbacks"] or {},
        "Attempts": Counter(each["outcome"] for each in side.detail.attempts),
    }
    markup.heading("The job")
    markup.facts(
        [
            ("Stages", ", ".join(stages)),
            ("Converted", attempt["conversion"]),
            ("Layers", ", ".join(layers)),
            *(
                (title, ", ".join(f"{name} × {times}" for name, times in sorted(own.items())))
                for title, own in counted.items()
            ),
            ("Machine", ", ".join(filter(None, [attempt["host"], attempt["hardware"]]))),
        ]
    )
