"""Any two builds."""

from functools import lru_cache, partial

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import dim, join, link, tag
from zoowatch.dashboard.widgets import triage
from zoowatch.dashboard.widgets.builds import (
    builds_in_scope,
    choose_build,
    lines_in_scope,
    with_link,
)
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.regression_rows import what, whole_zoo_note
from zoowatch.dashboard.widgets.tables import Cell, outcome_cell, prose, table
from zoowatch.zoo.analysis.decisions import triage_in
from zoowatch.zoo.analysis.diff import Diff, Group
from zoowatch.zoo.comparison import Comparison, compare
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build, changed_packages
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.timings import sizes
from zoowatch.zoo.support.words import count, first_line, listing, place

MOST_MODELS = 4


@lru_cache(maxsize=2)  # Pinning the two builds in the address draws the page again.
def _compared(history: History, old: str, new: str) -> Comparison:
    ends = history.builds[old], history.builds[new]
    return compare(history.store, *ends, history.config, history.scope)


def show(history: History) -> None:
    builds = builds_in_scope(history)
    if len(builds) < 2:
        markup.title("Compare two builds")
        markup.show("There is only one build. Run the same models on a second one.")
        return
    line = history.likeliest(lines_in_scope(history))
    defaults = [line.builds[at] for at in line.sweeps[-2:]] if line.builds[1:] else builds[-2:]
    with controls(tag("h1", "Compare two builds")) as row:
        old, new = (
            history.builds[
                choose_build(
                    row, history, f"{side.capitalize()} build", side, builds, default.label
                )
            ]
            for side, default in zip(("old", "new"), defaults, strict=True)
        )
    address.pin(old=old.label, new=new.label)
    if old.id == new.id:
        markup.banner(palette.GREY, tag("b", "– Nothing to compare: both sides are one build."))
        return
    comparison = _compared(history, old.label, new.label)
    diff = comparison.diff
    _verdict(diff)
    markup.facts([(name, with_link(b)) for name, b in [("Old", old), ("New", new)] if b.commit])
    sorts = {
        "regressions": ("Regressions", diff.regressions),
        "known": ("Acknowledged or known", diff.known),
        "fixes": ("Fixes", diff.fixes),
        "changed": ("Changed, and no worse", diff.changed),
    }
    for name, (title, groups) in sorts.items():
        if groups:
            markup.heading(title)
            columns = ["What", "Pipeline", "Old → new", "Where", "Models"]
            table(name, columns, groups, partial(_cells, history, comparison), per_page=10)
    for name, models in comparison.now_passing.items():
        markup.banner(palette.SKY, f"Passing, though [known.{name}] lists them: {listing(models)}")
    if comparison.suspects or comparison.timing_notes:
        markup.heading("Time and memory", " ".join(comparison.timing_notes))
    if comparison.suspects:
        markup.show(
            "These possible slowdowns are not confirmed. To measure them, give `zoowatch run` "
            "both builds."
        )
        table("suspects", ["Suspect"], comparison.suspects, lambda each: [str(each)], per_page=10)
    _packages(old, new)
    left_out = [("flaky", r) for r in diff.flaky] + [
        (first_line(r.message), r) for r in diff.untested
    ]
    listed = {result.case for result in diff.untested}
    left_out += [("unpaired", r) for r in diff.unpaired if r.case not in listed]
    left_out += [("taken out of the zoo", r) for r in diff.removed]
    if left_out:
        markup.heading("Not compared")
        columns = ["Model", "Pipeline", "Why", "Build", "Outcome"]
        table("left-out", columns, left_out, lambda pair: _left_out(*pair, old), per_page=10)


def _verdict(diff: Diff) -> None:
    jobs = count(diff.paired, "job")
    colour, text = {
        "regressions": (
            palette.VERMILION,
            f"✖ {count(len(diff.regressions), 'regression')} in {jobs}",
        ),
        "none": (palette.ORANGE, f"? No verdict: {diff.why_no_verdict}"),
        "clean": (palette.GREEN, f"✓ Nothing got worse in {jobs}"),
    }[diff.verdict]
    if diff.verdict == "clean" and diff.known:
        colour, text = palette.GREY, f"≈ Only what is acknowledged or known got worse in {jobs}"
    elif diff.verdict == "clean" and not diff.passing:
        colour, text = palette.ORANGE, f"! Nothing got worse, but none of {jobs} passes"
    rest = f" · {count(len(diff.fixes), 'fix', 'fixes')} · {diff.still_failing:,} fail on both"
    markup.banner(colour, tag("b", text), rest if diff.paired else "")
    if diff.caveat:
        markup.show(dim(diff.caveat))


def _old_to_new(group: Group) -> list[str]:
    if timing := group.first.timing:
        return [sizes(timing.kind, timing.old_value, timing.new_value)]
    return sorted({f"{each.old.outcome} → {each.new.outcome}" for each in group.changes})


def _cells(history: History, comparison: Comparison, group: Group) -> list[Cell]:
    first = group.first
    jobs = {}
    for change in group.changes:
        worse = change.failure.result
        jobs[worse.model] = link(worse.model, address.to_job(worse, change.better.build))
    where = place(first.pass_name, first.signature.stage).strip()
    hints = history.hints_on(group)[:1] if first.direction != "changed" else []
    shown = join(tag("b", where), " ", first_line(first.message, 240), *map(dim, hints))
    is_worse = first.direction == "regression"
    if decided := triage_in(comparison.diff, comparison.known, group) if is_worse else None:
        shown = join(shown, tag("div", triage.sentence(decided)))
    title, turns = what(first, group.operators), _old_to_new(group)
    return [
        Cell(
            title, join(markup.kind_badge(first.kind, title), dim(whole_zoo_note(first, history)))
        ),
        Cell(", ".join(sorted({change.new.pipeline for change in group.changes}))),
        Cell(", ".join(turns), join(*(tag("div", turn) for turn in turns)), look="tight"),
        Cell(f"{where}: {first.message}", shown, look="long"),
        Cell(", ".join(jobs), markup.some(list(jobs.values()), MOST_MODELS), look="long"),
    ]


def _packages(old: Build, new: Build) -> None:
    changes = changed_packages(old, new)
    changes += [("Python", old.python, new.python)] if old.python != new.python else []
    markup.heading("Packages that changed", "" if changes else "None.")
    if changes:
        table("packages", ["Package", "Old", "New"], changes, list, 30, "columns")


def _left_out(why: str, result: Result, old: Build) -> list[object]:
    side = "old" if result.build == old.label else "new"
    outcome = outcome_cell(result.outcome, address.to_job(result))
    return [prose(result.model), result.pipeline, prose(why), side, outcome]
