"""Which operators and passes of one build its stored results test."""

from collections.abc import Mapping, Sequence

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html, badge, dim, join, link, tag
from zoowatch.dashboard.widgets import commands
from zoowatch.dashboard.widgets.builds import builds_in_scope, choose_build, chosen_line
from zoowatch.dashboard.widgets.controls import controls, matches
from zoowatch.dashboard.widgets.tables import Cell, number, numeric, table
from zoowatch.zoo.analysis.coverage import FrontendCoverage, OperatorCoverage, OperatorStatus
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.history import History
from zoowatch.zoo.history.remembering import remembered
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.commands import on_builds
from zoowatch.zoo.reports.coverage import CoverageResult, coverage_of
from zoowatch.zoo.store.coverage import stored_inventory
from zoowatch.zoo.support.words import count

# The worst come first.
STATUSES: dict[OperatorStatus, tuple[str, str]] = {
    "failing": ("! failing", palette.ORANGE),
    "unsupported": ("∅ unsupported", palette.SKY),
    "never tried": ("– never tried", palette.PALE),
    "passing": ("✓ passing", palette.GREEN),
}
MOST_NAMES = 12
MOST_MODELS = 500  # behind a click


@remembered()
def _coverage(history: History, label: str) -> CoverageResult:
    build = history.builds[label]
    return coverage_of(history, build, stored_inventory(history.store, build), problems=[])


def show(history: History) -> None:
    newest = chosen_line(history).builds[-1].label
    with controls(tag("h1", "Coverage")) as row:
        label = choose_build(row, history, "Build", "build", builds_in_scope(history), newest)
    address.pin(build=label)
    coverage = _coverage(history, label)
    if coverage.caveat:
        markup.banner(palette.ORANGE, tag("b", "? Not the whole zoo. "), coverage.caveat)
    if not coverage.progress.tested:
        markup.show("No job that matches the filters has a result on this build.")
        return
    if not coverage.has_inventory:
        markup.banner(
            palette.GREY,
            tag("b", "What no model reaches is not known. "),
            "This store lacks the build's own list of its operators and passes.",
        )
        commands.show(_command(history, label), note="This command asks the build for it:")
    line = history.line_of(label).name
    _operators(coverage, line)
    _passes(coverage, line)
    _partitioning(coverage)
    if coverage.has_inventory:
        commands.show(_command(history, label), note="The same in a terminal:")


def _command(history: History, label: str) -> Sequence[str] | None:
    narrowing = commands.filter_flags("suite", "pipeline", "target")
    return on_builds(history, [label], ["coverage", "--build", abbreviate(label), *narrowing])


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
    links: list[object] = []
    for name in names[:MOST_MODELS]:
        links.append(link(name, address.to("model", model=name, line=line)))
    if len(names) > MOST_MODELS:
        return join(*links[:4], f"and {len(names) - 4:,} more", between=", ")
    return markup.some(links, most=4)


def _tally(frontend: FrontendCoverage, line: str) -> Html:
    badges = []
    for status, (text, colour) in STATUSES.items():
        symbol = text[0]
        operators = len(frontend.having(status))
        if status == "never tried" and frontend.converts is None:
            badges.append(badge(f"{symbol} never tried: not known", colour))
        elif operators:
            badges.append(badge(f"{symbol} {operators:,} {status}", colour))
    tally = tag("div", *badges, class_="counts")
    if frontend.converts is not None:
        tally = join(tally, dim(f"{frontend.summary.capitalize()}."))
    if not frontend.unexplained:
        return tally
    models = _models(frontend.unexplained, line)
    return join(tally, dim("No one operator explains the failure of ", models))


def _operators(coverage: CoverageResult, line: str) -> None:
    markup.heading("Operators", f"In the {count(coverage.progress.tested, 'job')} with a result.")
    if not coverage.frontends:
        markup.show("zoowatch knows the operators of none of these jobs' models.")
        return
    markup.facts((frontend.frontend, _tally(frontend, line)) for frontend in coverage.frontends)
    with controls() as boxes:
        statuses = {"": "any"} | {status: status for status in STATUSES}
        status = boxes.choice("Status", "status", statuses)
        wanted = boxes.typed("Operator", "operator")
    rows = []
    for frontend in coverage.frontends:
        for operator in frontend.operators:
            if status in ("", operator.status) and matches(wanted, operator.operator):
                rows.append((frontend.frontend, operator))
    if not rows:
        markup.show("No operator matches.")
        return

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
    markup.heading("Passes", " ".join([f"{passes.summary}.", *passes.caveats]))
    rows = []
    for title, names in (passes.groups | {"Changed some IR": passes.changed}).items():
        shown: list[object] = list(names)
        if names is not passes.never_ran:  # Those have no page.
            shown = [link(name, _pass_page(name, line)) for name in names]
        rows.append((f"{title} ({len(names):,})", markup.some(shown, MOST_NAMES)))
    markup.facts(rows)


def _pass_page(name: str, line: str) -> str:
    return address.to("passes", name=short_name(name), line=line)
