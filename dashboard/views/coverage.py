"""Which operators and passes of one build its stored results test."""

from collections import Counter
from collections.abc import Mapping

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
from zoowatch.zoo.reports.commands import on_builds
from zoowatch.zoo.reports.coverage import CoverageResult, coverage_of
from zoowatch.zoo.support.words import count

# The worst come first. This page lacks the build's own list of operators, so here "never tried"
# means that every model with the operator fails for another reason.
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
    coverage = coverage_of(history.store, history.builds[label], history.scope, {}, [], [])
    if not coverage.jobs:
        markup.show("No job on this build matches the filters.")
        return
    line = history.line_of(label).name
    markup.heading(
        "Operators", f"The operators in the models of this build's {count(coverage.jobs, 'job')}."
    )
    _operators(coverage, line)
    _passes(coverage, line)
    _partitioning(coverage)
    narrowing = commands.filter_flags("suite", "pipeline", "target")
    if asking := on_builds(
        history, [label], ["coverage", "--build", abbreviate(label), *narrowing]
    ):
        markup.heading(
            "What no model reaches",
            "Only the build can list all its operators and passes. This command asks the build:",
        )
        commands.show(asking)


def _calls(counts: Mapping[str, int]) -> Html:
    return markup.some([f"{name} × {calls:,}" for name, calls in counts.items()], MOST_NAMES)


def _partitioning(coverage: CoverageResult) -> None:
    for split in coverage.partitioning:
        share = f"{split.share:.0%} of operator calls are offloaded, in {count(split.jobs, 'job')}."
        markup.heading(f"Pipeline {split.pipeline}", share)
        markup.facts(
            [("Offloaded", _calls(split.offloaded)), ("Left behind", _calls(split.left_behind))]
        )


def _models(names: list[str], line: str) -> Html:
    links = [link(name, address.to("model", model=name, line=line)) for name in names]
    return markup.some(links, most=4)


def _tally(frontend: FrontendCoverage, line: str) -> Html:
    counts = Counter[str](operator.status for operator in frontend.operators)
    badges = []
    for status, (text, colour) in STATUSES.items():
        if counts[status]:
            symbol = text[0]
            badges.append(badge(f"{symbol} {counts[status]:,} {status}", colour))
    tally = join(*badges, between=" ")
    if not frontend.unexplained:
        return tally
    models = _models(frontend.unexplained, line)
    return join(tally, dim("No one operator explains the failure of ", models))


def _operators(coverage: CoverageResult, line: str) -> None:
    if not coverage.frontends:
        markup.show("zoowatch cannot list the operators of models in these formats.")
        return
    tallies = []
    rows = []
    for frontend in coverage.frontends:
        tallies.append((frontend.frontend, _tally(frontend, line)))
        for operator in frontend.operators:
            rows.append((frontend.frontend, operator))
    markup.facts(tallies)

    def rank(row: tuple[str, OperatorCoverage]) -> tuple[int, int]:
        _, operator = row
        return list(STATUSES).index(operator.status), -len(operator.blocks)

    def cells(row: tuple[str, OperatorCoverage]) -> list[object]:
        frontend_name, operator = row
        return [
            operator.operator,
            frontend_name,
            Cell(operator.status, badge(*STATUSES[operator.status])),
            number(operator.passing),
            Cell(", ".join(operator.blocks), _models(operator.blocks, line), look="long"),
        ]

    columns = ["Operator", "Frontend", "Status", *numeric("Passing models"), "Blocks"]
    table("operators", columns, sorted(rows, key=rank), cells, per_page=10)


def _passes(coverage: CoverageResult, line: str) -> None:
    passes = coverage.passes
    groups = {
        "Never changed any IR": passes.never_changed,
        "Not known to have changed any IR": passes.unknown,
        "Changed some IR": passes.changed,
    }
    ran = sum(map(len, groups.values()))
    if ran:
        note = f"{ran:,} ran, and {len(passes.changed):,} were seen to change IR."
    else:
        note = "This build reports no passes, or its pass runs were pruned or inherited."
    markup.heading("Passes", note)
    rows = []
    for title, names in groups.items():
        links = [
            link(name, address.to("passes", name=short_name(name), line=line)) for name in names
        ]
        rows.append((f"{title} ({len(names):,})", markup.some(links, MOST_NAMES)))
    markup.facts(rows)
