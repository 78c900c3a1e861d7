"""Any two builds."""

import streamlit as st

from dashboard import address, markup, palette
from dashboard.builds import choose_build, lines_in_scope, with_link
from dashboard.markup import dim, join, link, tag
from dashboard.tables import Cell, outcome_cell, prose, table
from dashboard.views.regression import kind_badge
from zoo.analysis.diff import Diff, Group
from zoo.builds import Build, changed_packages
from zoo.comparison import compare
from zoo.history import History
from zoo.results import Result
from zoo.words import count, first_line, listing, place

MOST_MODELS = 6


def show(history: History) -> None:
    markup.title("Compare two builds")
    builds = list({b.label: b for line in lines_in_scope(history) for b in line.builds}.values())
    if len(builds) < 2:
        markup.show("There is only one build. Run the same models on a second one.")
        return
    recent = history.likeliest(lines_in_scope(history)).builds
    defaults = recent[-2:] if len(recent) > 1 else builds[-2:]
    with st.container(horizontal=True):
        old, new = (
            history.builds[choose_build(f"{name.capitalize()} build", name, builds, default.label)]
            for name, default in zip(("old", "new"), defaults, strict=True)
        )
    address.pin(old=old.label, new=new.label)
    comparison = compare(history.store, old, new, history.config, history.scope)
    diff = comparison.diff
    _verdict(diff)
    markup.facts([(name, with_link(b)) for name, b in [("Old", old), ("New", new)] if b.commit])
    sorts = {
        "regressions": diff.regressions,
        "known": diff.known,
        "fixes": diff.fixes,
        "changed": diff.changed,
    }
    for name, groups in sorts.items():
        if groups:
            markup.heading("Changed, and no worse" if name == "changed" else name.capitalize())
            columns = ["Failure", "Where", "Models"]
            table(name, columns, groups, lambda group: _cells(history, group), per_page=10)
    for name, models in comparison.now_passing.items():
        markup.banner(palette.SKY, f"Passing, though [known.{name}] lists them: {listing(models)}")
    if comparison.suspects or comparison.timing_notes:
        markup.heading("Time and memory", " ".join(comparison.timing_notes))
    if comparison.suspects:
        run = tag("code", "zoowatch run")
        markup.show("Suspects, from single samples. ", run, " with both builds decides them.")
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
    rest = f" · {count(len(diff.fixes), 'fix', 'fixes')} · {diff.still_failing:,} fail on both"
    markup.banner(colour, tag("b", text), rest if diff.paired else "")
    if diff.caveat:
        markup.show(dim(diff.caveat))


def _cells(history: History, group: Group) -> list[Cell]:
    first = group.first
    jobs = {}
    for change in group.changes:
        worse, better = (
            (change.old, change.new) if first.direction == "fix" else (change.new, change.old)
        )
        jobs[worse.model] = link(worse.model, address.to_job(worse, better.build))
    more = [f"and {len(jobs) - MOST_MODELS:,} more"] if len(jobs) > MOST_MODELS else []
    where = place(first.pass_name, first.signature.stage).strip()
    hints = history.hints_on(group)[:1] if first.direction != "changed" else []
    shown = join(tag("b", where), " ", first_line(first.message, 320), *map(dim, hints))
    return [
        Cell(first.kind, kind_badge(first.kind)),
        Cell(f"{where}: {first.message}", shown, look="long"),
        Cell(
            ", ".join(jobs),
            join(*list(jobs.values())[:MOST_MODELS], *more, between=", "),
            look="long",
        ),
    ]


def _packages(old: Build, new: Build) -> None:
    changes = changed_packages(old, new)
    changes += [("Python", old.python, new.python)] if old.python != new.python else []
    markup.heading("Packages that changed", "" if changes else "None.")
    if changes:
        table("packages", ["Package", "Old", "New"], changes, list, per_page=30)


def _left_out(why: str, result: Result, old: Build) -> list[object]:
    side = "old" if result.build == old.label else "new"
    outcome = outcome_cell(result.outcome, address.to_job(result))
    return [prose(result.model), result.pipeline, prose(why), side, outcome]
