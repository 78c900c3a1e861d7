"""One job's nested passes with their verdicts, beside the same job on another build."""

from collections import Counter
from collections.abc import Sequence

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import dim, join, link, tag
from zoowatch.dashboard.widgets import commands, evidence, timeline
from zoowatch.dashboard.widgets.builds import brief, full, given_build, with_link
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.job_sides import JobSides, Side, regressions_of, side_badge
from zoowatch.dashboard.widgets.pass_table import Column, show_passes
from zoowatch.dashboard.widgets.tables import Cell, prose, table
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.ir.divergence import first_difference, side_by_side
from zoowatch.zoo.analysis.ir.timeline import ancestors, length_of, subtree
from zoowatch.zoo.analysis.verdicts.failures import PRECISION
from zoowatch.zoo.history import History
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import PassRun
from zoowatch.zoo.reports.commands import blame_job, ir_of_job
from zoowatch.zoo.reports.job import (
    fault_title,
    figures_of,
    imprecision_of,
    not_static,
    run_to_open,
)
from zoowatch.zoo.store.bundles import stored_bundles
from zoowatch.zoo.support.words import count, first_line, place


def show(history: History) -> None:
    model, pipeline, target = (address.given(key) or "" for key in ("model", "pipeline", "target"))
    jobs = JobSides(history, (model, pipeline, target))
    label = given_build(history, "build")
    if label is None or not jobs.results:
        raise address.Stale("This store has no job with that model, build, pipeline and target.")
    this = jobs.on(label)
    with controls(tag("h1", f"{model} on {full(this.build)}")) as row:
        other = jobs.choose_other(row, this)
    if this.detail is None:
        reason = this.result.message
        markup.banner(palette.ORANGE, tag("b", "? This job has no result on this build. "), reason)
        if other is None:
            return
        markup.heading(f"On {full(other.build)}")
        this, other = other, None
    _outcome(history, this, other)
    sides = [this, other] if other else [this]
    _figures(sides)
    if this.detail:
        _passes(history, sides)
        _details(this)


def _outcome(history: History, this: Side, other: Side | None) -> None:
    """Says how the job ended, and all that is wrong with it though it may pass."""
    result = this.result
    model, pipeline, target = result.case
    line = history.line_of(this.build.label).name
    over_builds = address.to("model", line=line, model=model, pipeline=pipeline, target=target)
    findings = _findings(history, this, other)
    markup.show(
        side_badge(result, flaw=next(iter(findings), None)),
        tag("b", place(result.pass_name, result.stage)),
        f" · pipeline {pipeline} · target {target} · ",
        link("this model over builds", over_builds),
    )
    for kind, text in findings.items():
        markup.banner(palette.look_of(kind)[1], text)
    is_shared = this.detail and this.detail.is_shared
    if result.message:
        markup.code(result.message)
        if is_shared:
            markup.show(dim(evidence.CUT))
    for fault in result.faults:
        markup.heading(fault_title(fault), evidence.CUT if is_shared else "")
        markup.code(fault["diagnostic"])
    if this.detail and this.detail.blame:
        markup.show(this.detail.blame.note)
    commands.show(blame_job(history, result), note="To find the pass that causes the wrong answer:")
    bundles = {}
    for bundle in stored_bundles(history.store):
        if bundle.job == result.job:
            bundles[bundle.id] = bundle
    evidence.offer_bundles(history.store, list(bundles.values()))


def _findings(history: History, this: Side, other: Side | None) -> dict[str, markup.Html]:
    """Describes, by kind, the job's regressions, and what else is worse than on the `other`."""
    result = this.result
    found: dict[str, markup.Html] = {}
    if result.outcome == Outcome.UNTESTED:
        return found

    def describe(kind: str, where: object, message: str) -> None:
        # The job's own message is shown in full below.
        text = "" if kind == result.outcome else first_line(message, 300)
        found.setdefault(kind, join(markup.kind_badge(kind), " ", where, ". ", text))

    for regression, member in regressions_of(history, this):
        assert member.onset
        since = f"A regression since {brief(member.onset.after)}"
        page = address.to("regression", id=regression.id)
        describe(regression.kind, link(since, page), member.incident.latest_form.message)
    if other:
        for change in diff_results([other.result], [result]).changes_towards("regression"):
            describe(change.kind, f"Not so on {full(other.build)}", change.message)
    if sentence := imprecision_of(result):
        found.setdefault(PRECISION, join(markup.kind_badge(PRECISION), " ", sentence))
    return found


def _figures(sides: Sequence[Side]) -> None:
    """Shows what the job measured, with a column for each side that has an attempt."""
    figures = {}
    for side in sides:
        if side.detail:
            figures[side.build.label] = figures_of(side.detail) | _circumstances(side)
    names: dict[str, str] = {}
    for of_one in figures.values():
        names |= of_one

    def cells(name: str) -> list[object]:
        return [
            Cell(name, tag("b", name), look="tight"),
            *(prose(of_one.get(name)) for of_one in figures.values()),
        ]

    name_of = brief if len({side.build.compiler for side in sides}) == 1 else full
    heads = [Cell(side.build.label, name_of(side.build)) for side in sides if side.detail]
    if names:
        table("figures", [Cell("Figure", ""), *heads], list(names), cells)


def _circumstances(side: Side) -> dict[str, str]:
    assert side.detail
    attempt = side.detail.attempt
    stages = []
    for stage in attempt["stages"] or []:
        if stage["wall_ms"] is not None:
            stages.append(f"{stage['name']} {stage['wall_ms']:,.1f} ms")
    outcomes = Counter(tried["outcome"] for tried in side.detail.attempts)
    texts = {
        "Stages": stages,
        "Attempts": [f"{outcome} × {times}" for outcome, times in sorted(outcomes.items())],
        "Machine": [attempt[key] for key in ("host", "hardware") if attempt[key]],
    }
    return {name: ", ".join(parts) for name, parts in texts.items() if parts}


def _passes(history: History, sides: list[Side]) -> None:
    this = sides[0]
    result = this.result
    difference = None
    note: object = ""
    if len(sides) > 1 and sides[1].detail:
        difference = first_difference(this.passes, sides[1].passes)
        note = _difference_text(this, sides[1], difference)
    markup.heading("Timeline", note)
    columns = _columns(sides)
    _timelines(sides, columns, difference)
    show_passes(columns, difference)
    if this.detail and this.detail.ir:
        opened = columns[0].blamed
        evidence.show_ir(this.detail, result, opened.name if opened else result.pass_name)
    elif result.outcome != Outcome.PASS and (printing := ir_of_job(history, result)):
        markup.heading("The IR", "The store holds no IR for this job. To print the IR:")
        commands.show(printing)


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
        blamed = run_to_open(side.passes, side.result, address.given("pass"))
        columns.append(Column(full(side.build), runs, blamed, side.result.outcome))
    return columns


def _inside(run: PassRun | None) -> str:
    """Return the address of this page, narrowed to `run`, or with None of the whole job."""
    return address.here(inside=str(run.seq) if run else None, show=None, **{"passes-page": None})


def _why_no_passes(side: Side) -> str:
    if side.passes:
        return "The job did not run that pass on this build."
    if side.detail is None:
        return side.result.message or ""
    if side.result.inherited_from:
        return f"Inherited from {side.result.inherited_from}."
    is_pruned = side.detail.attempt["pruned"]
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
            "" if is_this else side_badge(side.result),  # Its own is above, with its regressions.
            " ",
            with_link(side.build),
            " · ",
            tag("span", about, class_="dim"),
        )
        if column.runs:
            links = {run.seq for run in column.runs if is_this and run.seq in parents}
            timeline.show(column.runs, width, column.blamed or parting, links, _inside)
    all_runs: list[PassRun] = []
    for column in columns:
        all_runs += column.runs
    timeline.show_legend(all_runs)


def _details(side: Side) -> None:
    assert side.detail
    attempt = side.detail.attempt
    texts = {
        "Not static": not_static(side.result),
        "Diagnostic": attempt["diagnostic"],
        "Output": attempt["log"] or attempt["printed"],
    }
    for title, text in texts.items():
        if text and text.strip():
            markup.heading(title)
            markup.code(text)
