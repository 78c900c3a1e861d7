"""Which operators and passes of one build its stored results test."""

from collections import Counter

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html, badge, dim, join, link, tag
from zoowatch.dashboard.widgets import commands
from zoowatch.dashboard.widgets.builds import builds_in_scope, choose_build, lines_in_scope
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.tables import Cell, number, numeric, table
from zoowatch.zoo.analysis.coverage import FrontendCoverage, OperatorCoverage
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.history import History
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.coverage import CoverageResult, coverage_of
from zoowatch.zoo.support.words import count

# The worst first. Without the build's own list, an operator that was never tried is one that only
# models have which fail for another reason.
STATUSES = {
    "failing": ("! failing", palette.ORANGE),
    "unsupported": ("∅ unsupported", palette.SKY),
    "never tried": ("– never tried", palette.PALE),
    "passing": ("✓ passing", palette.GREEN),
}
MOST_NAMES = 12


def show(history: History) -> None:
    newest = history.likeliest(lines_in_scope(history)).builds[-1].label
    with controls(tag("h1", "Coverage")) as row:
        label = choose_build(row, history, "Build", "build", builds_in_scope(history), newest)
    address.pin(build=label)
    found = coverage_of(history.store, history.builds[label], history.scope, {}, [], [])
    if not found.jobs:
        markup.show("No job on this build matches the filters.")
        return
    line = history.line_of(label).name
    markup.heading(
        "Operators", f"The operators in the models of this build's {count(found.jobs, 'job')}."
    )
    _operators(found, line)
    _passes(found, line)
    for each in found.partitioning:
        share = f"{each.share:.0%} of operator calls are offloaded, in {count(each.jobs, 'job')}."
        markup.heading(f"Pipeline {each.pipeline}", share)
        calls = {"Offloaded": each.offloaded, "Left behind": each.left_behind}
        markup.facts(
            (title, markup.some([f"{name} × {n:,}" for name, n in own.items()], MOST_NAMES))
            for title, own in calls.items()
        )
    markup.heading(
        "What no model reaches",
        "Only the build can list all its operators and passes. This command asks the build:",
    )
    narrowing = commands.filter_flags("suite", "pipeline", "target")
    commands.show(["coverage", "--build", abbreviate(label), *narrowing], writes=False)


def _models(names: list[str], line: str, most: int) -> Html:
    return markup.some([link(n, address.to("model", model=n, line=line)) for n in names], most)


def _tally(frontend: FrontendCoverage, line: str) -> Html:
    counts = Counter[str](each.status for each in frontend.operators)
    badges = [
        badge(f"{text[:2]}{counts[status]:,} {status}", colour)
        for status, (text, colour) in STATUSES.items()
        if counts[status]
    ]
    unexplained = frontend.unexplained and dim(
        "No one operator explains the failure of ", _models(frontend.unexplained, line, 4)
    )
    return join(join(*badges, between=" "), unexplained or "")


def _operators(found: CoverageResult, line: str) -> None:
    if not found.frontends:
        markup.show("zoowatch cannot list the operators of models in these formats.")
        return
    markup.facts((each.frontend, _tally(each, line)) for each in found.frontends)
    rows = [(each.frontend, operator) for each in found.frontends for operator in each.operators]
    rows.sort(key=lambda row: (list(STATUSES).index(row[1].status), -len(row[1].blocks)))

    def cells(row: tuple[str, OperatorCoverage]) -> list[object]:
        frontend, each = row
        return [
            each.operator,
            frontend,
            Cell(each.status, badge(*STATUSES[each.status])),
            number(each.passing),
            Cell(", ".join(each.blocks), _models(each.blocks, line, 4), look="long"),
        ]

    columns = ["Operator", "Frontend", "Status", *numeric("Passing models"), "Blocks"]
    table("operators", columns, rows, cells, per_page=10)


def _passes(found: CoverageResult, line: str) -> None:
    sorts = {
        "Never changed any IR": found.passes.never_changed,
        "Not known to have changed any IR": found.passes.unknown,
        "Changed some IR": found.passes.changed,
    }
    ran = sum(map(len, sorts.values()))
    none = "This build reports no passes, or its pass runs were pruned or inherited."
    note = (
        f"{ran:,} ran, and {len(found.passes.changed):,} were seen to change IR." if ran else none
    )
    markup.heading("Passes", note)
    markup.facts(
        (
            f"{title} ({len(names):,})",
            markup.some(
                [link(n, address.to("passes", name=short_name(n), line=line)) for n in names],
                MOST_NAMES,
            ),
        )
        for title, names in sorts.items()
    )
