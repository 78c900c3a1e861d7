"""The page that compares any two builds."""

from collections.abc import Sequence
from functools import lru_cache, partial

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import dim, join, link, tag
from zoowatch.dashboard.widgets.builds import (
    builds_in_scope,
    choose_build,
    lines_in_scope,
    with_link,
)
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.regression_rows import address_of, what, whole_zoo_note
from zoowatch.dashboard.widgets.section_lines import lines_html
from zoowatch.dashboard.widgets.tables import Cell, outcome_cell, prose, table
from zoowatch.zoo.analysis.regressions.headlines import outcome_turns
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import Comparison, compare
from zoowatch.zoo.records.builds import Build, changed_packages
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.timings import sizes
from zoowatch.zoo.reports.sections import triage_lines
from zoowatch.zoo.support.words import count, first_line, listing, place

MOST_MODELS = 4


@lru_cache(maxsize=2)  # Pinning the two builds in the address draws the page again.
def _compared(history: History, old: str, new: str) -> Comparison:
    return compare(history, history.builds[old], history.builds[new])


def show(history: History) -> None:
    builds = builds_in_scope(history)
    if len(builds) < 2:
        markup.title("Compare two builds")
        markup.show("There is only one build. Run the same models on a second one.")
        return
    old, new = _choose_builds(history, builds)
    address.pin(old=old.label, new=new.label)
    if old.id == new.id:
        markup.banner(palette.GREY, tag("b", "– Nothing to compare: both sides are one build."))
        return
    comparison = _compared(history, old.label, new.label)
    _verdict(comparison)
    sides = [("Old", old), ("New", new)]
    markup.facts([(side, with_link(build)) for side, build in sides if build.commit])
    _changes(comparison)
    _suspects(comparison)
    _packages(old, new)
    _not_compared(comparison, old)


def _choose_builds(history: History, builds: Sequence[Build]) -> tuple[Build, Build]:
    """Offer `builds` for both sides. The last two sweeps of the likeliest line are preselected."""
    line = history.likeliest(lines_in_scope(history))
    if len(line.builds) > 1:
        default_old, default_new = (line.builds[index] for index in line.sweeps[-2:])
    else:
        default_old, default_new = builds[-2:]
    with controls(tag("h1", "Compare two builds")) as row:
        old = choose_build(row, history, "Old build", "old", builds, default_old.label)
        new = choose_build(row, history, "New build", "new", builds, default_new.label)
    return history.builds[old], history.builds[new]


def _changes(comparison: Comparison) -> None:
    sections = [
        ("regressions", "Regressions", comparison.regressions),
        ("known", "Acknowledged or known", comparison.known),
        ("fixes", "Fixes", comparison.fixes),
        ("changed", "Changed, and no worse", comparison.changed),
    ]
    for name, title, groups in sections:
        if groups:
            markup.heading(title)
            columns = ["What", "Pipeline", "Old → new", "Where", "Models"]
            table(name, columns, groups, partial(_cells, comparison), per_page=10)
    for name, models in comparison.now_passing.items():
        markup.banner(palette.SKY, f"Passing, though [known.{name}] lists them: {listing(models)}")


def _suspects(comparison: Comparison) -> None:
    if comparison.suspects or comparison.timing_notes:
        markup.heading("Time and memory", " ".join(comparison.timing_notes))
    if comparison.suspects:
        markup.show(
            "These possible slowdowns are not confirmed. To measure them, give `zoowatch run` "
            "both builds."
        )
        rows = [[str(suspect)] for suspect in comparison.suspects]
        table("suspects", ["Suspect"], rows, list, per_page=10)


def _not_compared(comparison: Comparison, old: Build) -> None:
    diff = comparison.diff
    untested = {result.case for result in diff.untested}
    left_out = [("flaky", result) for result in diff.flaky]
    left_out += [(first_line(result.message), result) for result in diff.untested]
    left_out += [("unpaired", result) for result in diff.unpaired if result.case not in untested]
    left_out += [("taken out of the zoo", result) for result in diff.removed]
    if left_out:
        markup.heading("Not compared")
        columns = ["Model", "Pipeline", "Why", "Build", "Outcome"]
        table("left-out", columns, left_out, lambda pair: _left_out(*pair, old), per_page=10)


def _verdict(comparison: Comparison) -> None:
    diff = comparison.diff
    jobs = count(diff.paired, "job")
    if comparison.verdict == "regressions":
        colour = palette.VERMILION
        text = f"✖ {count(len(comparison.regressions), 'regression')} in {jobs}"
    elif comparison.verdict == "none":
        colour = palette.ORANGE
        text = f"? No verdict: {diff.why_no_verdict}"
    elif comparison.known:
        colour = palette.GREY
        text = f"≈ Only what is acknowledged or known got worse in {jobs}"
    elif not diff.passing:
        colour = palette.ORANGE
        text = f"! Nothing got worse, but none of {jobs} passes"
    else:
        colour = palette.GREEN
        text = f"✓ Nothing got worse in {jobs}"
    fixes = count(len(comparison.fixes), "fix", "fixes")
    rest = f" · {fixes} · {diff.still_failing:,} fail on both" if diff.paired else ""
    markup.banner(colour, tag("b", text), rest)
    if comparison.flavours:
        markup.show(dim(str(comparison.flavours)))
    if comparison.libraries:
        markup.show(dim(comparison.libraries))
    if diff.caveat:
        markup.show(dim(diff.caveat))


def _cells(comparison: Comparison, regression: Regression) -> list[Cell]:
    history = comparison.history
    change = regression.change
    title = what(regression)
    badge = markup.kind_badge(change.kind, title)
    where = place(regression.pass_name, change.signature.stage).strip()
    story = join(tag("b", where), " ", first_line(change.message, 240))
    if regression.transitions:
        badge = link(badge, address_of(regression))
        if hints := history.hints_for(regression):
            story = join(story, dim(hints[0]))
    if triage := comparison.triage_of(regression):
        story = join(story, tag("div", lines_html(triage_lines(triage))))

    turns = outcome_turns(regression)
    if timing := change.timing:
        turns = [sizes(timing.kind, timing.old_value, timing.new_value)]
    models = {}
    for member in regression.members:
        job = member.failing
        models[job.model] = link(job.model, address.to_job(job, member.change.better.build))
    return [
        Cell(title, join(badge, dim(whole_zoo_note(change, history)))),
        Cell(", ".join(regression.pipelines)),
        Cell(", ".join(turns), join(*(tag("div", turn) for turn in turns)), look="tight"),
        Cell(f"{where}: {change.message}", story, look="long"),
        Cell(", ".join(models), markup.some(list(models.values()), MOST_MODELS), look="long"),
    ]


def _packages(old: Build, new: Build) -> None:
    changes = changed_packages(old, new)
    if old.python != new.python:
        changes.append(("Python", old.python, new.python))
    markup.heading("Packages that changed", "" if changes else "None.")
    if changes:
        table("packages", ["Package", "Old", "New"], changes, list, per_page=30, layout="columns")


def _left_out(why: str, result: Result, old: Build) -> list[object]:
    side = "old" if result.build == old.label else "new"
    outcome = outcome_cell(result.outcome, address.to_job(result))
    return [prose(result.model), result.pipeline, prose(why), side, outcome]
