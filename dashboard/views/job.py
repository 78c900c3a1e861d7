"""One job's nested passes with their verdicts, beside the same job on another build."""

import shlex
from collections import Counter
from dataclasses import dataclass

import streamlit as st

from dashboard import address, charts, evidence, markup, palette
from dashboard.builds import full, with_link
from dashboard.markup import join, link, outcome_badge, tag
from dashboard.tables import Cell, number, table
from zoo.analysis.divergence import Pair, blamed_run, first_difference, near, side_by_side
from zoo.analysis.pairing import latest
from zoo.builds import Build
from zoo.history import History
from zoo.outcomes import Outcome
from zoo.results import PassRun, Result
from zoo.specs import abbreviate
from zoo.store import queries, trends
from zoo.store.queries import Detail
from zoo.store.rows import Scope
from zoo.words import place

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
    this = _side(history, address.given("build") or "", scope)
    if this is None:
        address.stale("This store has no job with that model, build, pipeline and target.")
    result, line = this.result, history.line_of(this.build.label)
    markup.title(f"{result.model} on {full(this.build)}")
    markup.show(
        outcome_badge(result.outcome),
        tag("b", place(result.pass_name, result.stage)),
        f" · pipeline {result.pipeline} · target {result.target} · ",
        link("this model over builds", address.to("model", line=line.name, **names)),
    )
    if result.message:
        markup.code(result.message)
    if this.detail and this.detail.blame:
        markup.show(this.detail.blame.note)
    elif result.outcome == Outcome.MISMATCH and this.passes:
        markup.show(markup.dim("To find the pass behind it:"))
        markup.code(_command("blame", result))
    bundles = queries.bundles_of(history.store, [result.model])
    evidence.offer_bundles(history.store, [row for row in bundles if row["job"] == result.job])

    ran_on = trends.builds_with(history.store, scope) - {this.build.label}
    others = {label: full(b) for label, b in reversed(history.builds.items()) if label in ran_on}
    at = line.places[this.build.label]
    neighbours = [
        b.label for b in [*line.builds[:at][::-1], *line.builds[at:]] if b.label in ran_on
    ]
    choices = others | {NOTHING: "No other build"}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        against = address.choice(
            "Beside",
            "against",
            list(choices),
            next(iter(neighbours), NOTHING),
            choices.__getitem__,
            320,
        )
        address.pin(against=against)
        other = _side(history, against or "", scope)
        if other and other.result.inherited_from not in (None, this.build.label):
            # Only the commit that ran it has passes to show.
            other = _side(history, str(other.result.inherited_from), scope) or other
        difference = first_difference(this.passes, other.passes) if other else None
        if other:
            markup.show(_difference_text(this, other, difference))
    sides = [this, *filter(None, [other])]
    _timelines(sides)
    _pass_table(sides, difference)
    if this.detail and this.detail.ir:
        usual = {fault["pass_name"] for fault in result.faults if fault["usual"]}
        evidence.show_ir(this.detail.ir, usual - {result.pass_name})
    elif this.passes and result.outcome != Outcome.PASS:
        markup.heading("The IR", "This store holds none for the job. To print it:")
        markup.code(_command("ir", result))
    _details(this)


def _command(name: str, result: Result) -> str:
    flags = ["--build", abbreviate(result.build), "--pipeline", result.pipeline]
    return shlex.join(["zoowatch", name, result.model, *flags, "--target", result.target])


def _side(history: History, label: str, scope: Scope) -> Side | None:
    build = history.builds.get(label)
    for result in latest(queries.results_of(history.store, [build] if build else [], scope)):
        assert build
        return Side(build, result, queries.detail_of(history.store, result.job))
    return None


def _difference_text(this: Side, other: Side, difference: tuple[PassRun, PassRun] | None) -> object:
    if this.result.pairing != other.result.pairing:
        return "The model or its settings differ between these two jobs, so their IR may too."
    if not all(any(run.fingerprint for run in side.passes) for side in (this, other)):
        return "One of the two has no fingerprints of its IR, so they cannot be compared."
    if difference is None:
        return "The IR is the same after every pass that both ran."
    ours, theirs = difference
    around = this.passes[ours.parent].name if ours.parent is not None else None
    name = join(tag("b", ours.name), f" (inside {around})" if around else "")
    if ours.wall_ms is None or theirs.wall_ms is None:
        return join("They part in ", name, ", which ends on one build only.")
    from_start = ours.stage == "import" or ours.seq == 0
    command = tag("code", "zoowatch ir --against")
    doubt = (
        [" That may be only in form; ", command, " compares the substance."] if from_start else []
    )
    return join("The IR first differs after ", name, ".", *doubt)


def _verdict(run: PassRun) -> tuple[str, str]:
    return palette.VERDICTS["unfinished" if run.wall_ms is None else run.verdict]


def _why_no_passes(side: Side) -> str:
    if side.result.inherited_from:
        return f"Inherited from {side.result.inherited_from}."
    is_pruned = side.detail and side.detail.attempt["pruned"]
    return "Its pass runs were pruned." if is_pruned else "No pass was recorded."


def _bars(runs: list[PassRun]) -> list[dict[str, object]]:
    zero = min(run.start_ms for run in runs)
    # A pass that never ended is drawn to a little past all that did.
    last = 1.08 * (max(run.start_ms + (run.wall_ms or 0) for run in runs) - zero) + 0.01
    bars: list[dict[str, object]] = []
    for run in runs:
        start = run.start_ms - zero
        end = last if run.wall_ms is None else start + run.wall_ms
        extent = {"start": start, "end": end, "ms": run.wall_ms, "depth": run.depth}
        bars.append({"name": run.name, "verdict": _verdict(run)[0], **extent})
    return bars


def _timelines(sides: list[Side]) -> None:
    bars = [_bars(side.passes) if side.passes else [] for side in sides]
    longest = max((float(str(bar["end"])) for each in bars for bar in each), default=0.0)
    deepest = max((run.depth for side in sides for run in side.passes), default=0)
    for column, side, own in zip(st.columns(len(sides)), sides, bars, strict=True):
        with column:
            markup.show(outcome_badge(side.result.outcome), " ", with_link(side.build))
            if own:
                charts.timeline(own, longest, deepest)
            else:
                markup.show(markup.dim(_why_no_passes(side)))


def _pass_table(sides: list[Side], difference: tuple[PassRun, PassRun] | None) -> None:
    rows = side_by_side(sides[0].passes, sides[1].passes if sides[1:] else [])
    if not rows:
        return
    blamed = [blamed_run(side.passes, side.result) for side in sides]
    notable = near(rows, [run for run in [*blamed, *(difference or ())] if run])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        markup.heading("Passes")
        if notable and len(notable) < len(rows):
            options = {"near": "Near the change", "all": f"All {len(rows):,}"}
            if address.choice("Show", "show", list(options), "near", options.__getitem__) == "near":
                rows = notable

    def cells(pair: Pair) -> list[object]:
        found: list[object] = []
        for run, culprit, side in zip(pair, blamed, sides, strict=False):
            if run is None:
                found += [None] * 3
                continue
            text, colour = _verdict(run)
            name = join("    " * run.depth, tag("b", run.name) if run is culprit else run.name)
            # The pass behind a wrong answer passes its check.
            guilt = palette.COLOUR[side.result.outcome] if colour == palette.GREEN else colour
            found += [
                Cell(run.name, name, look="tight", colour=guilt if run is culprit else None),
                number(run.self_cpu_ms, 2),
                Cell(text[2:], markup.badge(text, colour), tooltip=run.diagnostic),
            ]
        marks = [run.fingerprint for run in pair if run and run.fingerprint]
        same = "" if len(marks) < 2 else "same" if marks[0] == marks[1] else "differs"
        first = bool(difference and pair[0] is difference[0])
        verdict = Cell("first difference", colour=palette.YELLOW, look="tight") if first else same
        return found + [verdict] * (len(sides) - 1)

    columns = [
        c for s in sides for c in (full(s.build), Cell("Self ms", look="number"), "Type check")
    ]
    table("passes", columns + ["IR"] * (len(sides) - 1), rows, cells, per_page=200)


def _details(side: Side) -> None:
    if side.detail is None:
        return
    attempt = side.detail.attempt
    for fault in side.result.faults:
        usual = "This build does the same to a known-good model." if fault["usual"] else ""
        where = place(fault["pass_name"], fault["stage"])
        markup.heading(f"The {fault['checker']} check failed{where}", usual)
        markup.code(fault["diagnostic"])
    output = attempt["log"] or attempt["printed"]
    for title, text in [("Diagnostic", attempt["diagnostic"]), ("Output", output)]:
        if text and text.strip():
            markup.heading(title)
            markup.code(text)
    stages = (
        f"{s['name']} {s['wall_ms']:,.0f} ms" for s in attempt["stages"] or [] if s["wall_ms"]
    )
    outcomes = Counter(each["outcome"] for each in side.detail.attempts)
    composites = sorted((attempt["composites"] or {}).items())
    fallbacks = sorted((attempt["fallbacks"] or {}).items())
    markup.heading("The job")
    markup.facts(
        [
            ("Stages", ", ".join(stages)),
            ("Converted", attempt["conversion"]),
            (
                "Layers",
                ", ".join(f"{e['name']} {e['ms']:,.3f} ms" for e in attempt["layers"] or []),
            ),
            ("Composites", ", ".join(f"{name} × {uses}" for name, uses in composites)),
            ("Fallbacks", ", ".join(f"{name} × {uses}" for name, uses in fallbacks)),
            ("Attempts", ", ".join(f"{name} × {times}" for name, times in outcomes.items())),
            ("Machine", ", ".join(filter(None, [attempt["host"], attempt["hardware"]]))),
        ]
    )
