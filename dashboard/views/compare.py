"""The page that compares any two builds."""

from collections.abc import Sequence
from functools import partial

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html, dim, join, link, tag
from zoowatch.dashboard.widgets import moved_outputs
from zoowatch.dashboard.widgets.builds import (
    builds_in_scope,
    choose_build,
    chosen_line,
    with_link,
)
from zoowatch.dashboard.widgets.controls import controls, matches
from zoowatch.dashboard.widgets.regression_rows import (
    TableRow,
    address_of,
    head_cell,
    rows_of,
    subject_and_kind,
    what,
    whole_zoo_note,
)
from zoowatch.dashboard.widgets.section_lines import lines_html
from zoowatch.dashboard.widgets.tables import Cell, outcome_cell, prose, table
from zoowatch.zoo.analysis.regressions.headlines import about, how_compiled, outcome_turns
from zoowatch.zoo.analysis.regressions.listing import by_cause, fold_unsupported, folded_line
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.targets import for_targets
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import Comparison, compare
from zoowatch.zoo.history.remembering import remembered
from zoowatch.zoo.records.builds import Build, changed_packages
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.records.timings import sizes
from zoowatch.zoo.reports.sections import triage_lines
from zoowatch.zoo.support.words import count, first_line, listing, place

MOST_MODELS = 4
MOST_LINKS = 200
COLUMNS = ["What", "Pipeline", "Old → new", "Where", "Models"]


@remembered()  # Paging a table draws the page again.
def _compared(history: History, old: str, new: str) -> Comparison:
    return compare(history, history.builds[old], history.builds[new])


def show(history: History) -> None:
    builds = builds_in_scope(history)
    if len(builds) < 2:
        markup.title("Compare two builds")
        markup.show("There is only one build. Run the same models on a second one.")
        return
    old, new, typed = _choose(history, builds)
    address.pin(old=old.label, new=new.label)
    if old.id == new.id:
        markup.banner(palette.GREY, tag("b", "– Nothing to compare: both sides are one build."))
        return
    comparison = _compared(history, old.label, new.label)
    _verdict(comparison)
    sides = [("Old", old), ("New", new)]
    markup.facts([(side, with_link(build)) for side, build in sides if build.commit])
    if typed:
        _say_what_matches(comparison, typed)
    _changes(comparison, typed)
    moved_outputs.show(comparison, typed)
    _suspects(comparison, typed)
    _packages(old, new)
    _not_compared(comparison, typed)


def _choose(history: History, builds: Sequence[Build]) -> tuple[Build, Build, str]:
    """Return the two chosen `builds`, and the name that was typed.

    The last two sweeps of the chosen line are preselected.
    """
    line = chosen_line(history)
    if len(line.builds) > 1:
        default_old, default_new = line.sweep_before(line.sweeps[-1]), line.builds[-1]
    else:
        default_old, default_new = builds[-2:]
    with controls(tag("h1", "Compare two builds")) as row:
        old = choose_build(row, history, "Old build", "old", builds, default_old.label)
        new = choose_build(row, history, "New build", "new", builds, default_new.label)
        typed = row.typed("Model name contains", "name")
    return history.builds[old], history.builds[new], typed


def _say_what_matches(comparison: Comparison, typed: str) -> None:
    models = {result.model for side in comparison.sides for result in side}
    matching = sum(matches(typed, model) for model in models)
    markup.show(dim(f"The tables show only {matching:,} of {count(len(models), 'model')}."))


def _changes(comparison: Comparison, typed: str) -> None:
    worked = [worse for worse in comparison.regressions if not worse.had_failed]
    had_failed = [worse for worse in comparison.regressions if worse.had_failed]
    sections = [
        ("regressions", "Regressions", worked),
        ("worse", "Regressions of models that already failed", had_failed),
        ("known", "Acknowledged or known", comparison.known),
        ("fixes", "Fixes", comparison.fixes),
        ("changed", "Changed, and no worse", comparison.changed),
    ]
    for name, title, regressions in sections:
        wanted = [item for item in regressions if any(matches(typed, m) for m in item.models)]
        if wanted:
            markup.heading(f"{title} ({len(wanted):,})")
            _table(comparison, name, wanted, typed)
    for name, models in comparison.now_passing.items():
        markup.banner(palette.SKY, f"Passing, though [known.{name}] lists them: {listing(models)}")


def _table(comparison: Comparison, name: str, regressions: list[Regression], typed: str) -> None:
    """List `regressions`, with many `unsupported` ones in a line that opens them."""
    listed, folded = fold_unsupported(regressions)
    if address.given("unfold") == name:
        listed, folded = regressions, []
    if listed:
        rows = rows_of(by_cause(listed))
        table(name, COLUMNS, rows, partial(_cells, comparison, typed), per_page=10)
    if folded:
        unfold = tag("a", "List them", href=address.here(unfold=name), class_="stay")
        markup.show(dim(folded_line(folded), ". ", unfold))


def _suspects(comparison: Comparison, typed: str) -> None:
    rows = [[str(suspect)] for suspect in comparison.suspects if matches(typed, str(suspect))]
    if rows or comparison.timing_notes:
        markup.heading("Time and memory", " ".join(comparison.timing_notes))
    if rows:
        markup.show(
            "These possible slowdowns are not confirmed. To measure them, give `zoowatch run` "
            "both builds."
        )
        table("suspects", ["Suspect"], rows, list, per_page=10)


def _not_compared(comparison: Comparison, typed: str) -> None:
    diff = comparison.diff
    untested = {result.case for result in diff.untested}
    left_out = [("flaky", result) for result in diff.flaky]
    for result in [*diff.untested, *diff.unfed, *diff.unreached]:
        left_out.append((first_line(result.message), result))
    left_out += [("unpaired", result) for result in diff.unpaired if result.case not in untested]
    left_out += [("taken out of the zoo", result) for result in diff.removed]
    left_out = [(why, result) for why, result in left_out if matches(typed, result.model)]
    if left_out:
        markup.heading(f"Not compared ({len(left_out):,})")
        columns = ["Model", "Pipeline", "Why", "Build", "Outcome"]
        table("left-out", columns, left_out, lambda pair: _left_out(*pair, comparison), per_page=10)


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
    if comparison.verdict == "regressions" and diff.untested:
        rest += f" · {diff.why_no_verdict}"
    markup.banner(colour, tag("b", text), rest)
    for build in (comparison.old, comparison.new):
        if build.problem:
            markup.show(dim(f"{abbreviate(build.label)} is broken. {build.problem}"))
    if comparison.flavours:
        markup.show(dim(str(comparison.flavours)))
    if comparison.libraries:
        markup.show(dim(comparison.libraries))
    if diff.caveat:
        markup.show(dim(diff.caveat))


def _cells(comparison: Comparison, typed: str, row: TableRow) -> list[object]:
    regression = row.regression
    if regression is None:
        return [head_cell(row.effects), *[""] * (len(COLUMNS) - 1)]
    history = comparison.history
    change = regression.change
    title = subject_and_kind(regression)
    where = place(regression.pass_name, change.signature.stage).strip()
    story = join(tag("b", where), " ", first_line(change.message, 240))
    if regression.transitions:
        title = link(title, address_of(regression))
    if regression.onset and regression.is_open:
        story = join(story, *map(dim, [*change.causes, *history.hints_for(regression)[:1]]))
    if triage := comparison.triage_of(regression):
        story = join(story, tag("div", lines_html(triage_lines(triage))))

    turns = outcome_turns(regression)
    if timing := change.timing:
        turns = [sizes(timing.kind, timing.old_value, timing.new_value)]
    look = "long effect" if row.is_below_a_head else "long"
    note = dim(whole_zoo_note(change, history))
    return [
        Cell(about(regression, what(regression)), join(title, note), look=look),
        Cell(how_compiled(regression, comparison.diff.targets)),
        Cell(", ".join(turns), join(*(tag("div", turn) for turn in turns)), look="tight"),
        Cell(f"{where}: {change.message}", story, look="long"),
        Cell(", ".join(regression.models_by_size), _models(regression, typed), look="long"),
    ]


def _models(regression: Regression, typed: str) -> Html:
    """Link to the jobs of `regression` whose names have the `typed` text."""
    members = {member.case[0]: member for member in regression.members}
    names = [name for name in members if matches(typed, name)]
    links: list[object] = []
    for name in names[:MOST_LINKS]:
        member = members[name]
        links.append(link(name, address.to_job(member.failing, member.change.better.build)))
    shown = markup.some(links, MOST_MODELS)
    if len(names) > MOST_LINKS:
        return join(shown, dim(f"{len(names):,} in all, which the CSV lists."))
    return shown


def _packages(old: Build, new: Build) -> None:
    changes = changed_packages(old, new)
    if old.python != new.python:
        changes.append(("Python", old.python, new.python))
    markup.heading("Packages that changed", "" if changes else "None.")
    if changes:
        table("packages", ["Package", "Old", "New"], changes, list, per_page=30, layout="columns")


def _left_out(why: str, result: Result, comparison: Comparison) -> list[object]:
    side, other = "new", comparison.old
    if result.build == comparison.old.label:
        side, other = "old", comparison.new
    outcome = outcome_cell(result.outcome, address.to_job(result, other.label))
    how = result.pipeline + for_targets([result.target], comparison.diff.targets)
    return [prose(result.model), how, prose(why), side, outcome]
