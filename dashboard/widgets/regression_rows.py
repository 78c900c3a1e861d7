"""Regressions and standing failures in a few words each, for the Overview's table."""

from urllib.parse import parse_qsl

from zoowatch.dashboard import address, markup
from zoowatch.dashboard.markup import Html, join, link, tag
from zoowatch.dashboard.widgets import triage
from zoowatch.dashboard.widgets.builds import brief, full
from zoowatch.dashboard.widgets.tables import Cell
from zoowatch.zoo.analysis.decisions import Triage, triage_of
from zoowatch.zoo.analysis.gravity import name_of
from zoowatch.zoo.analysis.headlines import cause, headline
from zoowatch.zoo.analysis.regressions import Regression, Transition
from zoowatch.zoo.analysis.verdicts.operators import with_operators
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.timings import WHOLE_ZOO
from zoowatch.zoo.reports.overview import StandingFailure
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.words import first_line, listing

COLUMNS = [
    *["What", "State", "Pipeline", "Pass"],
    Cell("Models", look="number"),
    *["Since", "Culprit", "Owner"],
]


def address_of(regression: Regression) -> str:
    return address.to("regression", **dict(parse_qsl(regression.query)))


def what(change: Change, operators: tuple[str, ...] = ()) -> str:
    size = f" {change.timing.ratio:.2f}×" if change.timing else ""
    return f"{name_of(change.kind)}{size}{with_operators(operators)}"


def whole_zoo_note(change: Change, history: History) -> str:
    """A figure that was measured on a sample of all models cannot be narrowed to some."""
    is_wide = change.timing and change.timing.subject.startswith(WHOLE_ZOO)
    return "of the whole zoo, unfiltered" if is_wide and history.scope != Scope() else ""


def state_of(regression: Regression, decided: Triage | None) -> Html:
    fixes = regression.fixes
    if regression.is_open:
        state = decided.state if decided else "new" if regression.is_new else "open"
        text = f"{state}, partly fixed" if fixes else state
        return join(text) if regression.excuse else tag("b", text, class_="alarm")
    if not fixes:
        return join("gone")
    verb = "gained" if regression.change.timing and not regression.onset else "fixed"
    if len(fixes) > 1:
        return join(f"{verb} in {len(fixes)} steps")
    if fixes[0].is_settled and fixes[0].after.commit:
        return join(f"{verb} by ", culprit_of(fixes[0]))
    return join(f"{verb} in {_name(fixes[0].after)}")


def culprit_of(transition: Transition) -> Html:
    finding = transition.finding
    if finding is None:
        return tag("span", "not bisected", class_="dim")
    if finding.status in (Status.FLAKY, Status.INCONCLUSIVE):
        return tag("span", "not found", class_="dim")
    return link(cause(transition), finding.link)


def cells(entry: Regression | StandingFailure, history: History) -> list[object]:
    if isinstance(entry, StandingFailure):
        return _standing_cells(entry, history)
    change, onset = entry.change, entry.onset
    said = "" if change.timing else change.message
    detail = whole_zoo_note(change, history) or _detail(change.kind, said)
    if change.timing and not detail:
        detail = "the typical model" if change.timing.is_broad else listing(entry.models, 2)
    decided = triage_of(history.known, entry)
    title, state = what(change, entry.operators), state_of(entry, decided)
    culprit = culprit_of(onset) if onset else Html()
    return [
        _what(change.kind, title, detail, address_of(entry), headline(entry), entry.is_open),
        Cell(markup.text_of(state), state, look="tight", tooltip=decided.text if decided else None),
        *_where(
            [each.incident.failing for each in entry.members],
            entry.pass_name,
            change.signature.stage,
        ),
        _models(entry.models),
        "" if change.timing and not onset else _since(onset.after if onset else None, history),
        Cell(markup.text_of(culprit), culprit, look="tight"),
        triage.owner_cell(decided),
    ]


def _standing_cells(failure: StandingFailure, history: History) -> list[object]:
    first = failure.results[0]
    title = name_of(failure.kind) + with_operators(failure.operators)
    detail, about = _detail(failure.kind, first.message), first_line(first.message, 400)
    return [
        _what(failure.kind, title, detail, address.to_job(first), about, True),
        Cell(
            "standing",
            tooltip=f"It fails on {full(failure.line.builds[-1])}, and is not a regression.",
        ),
        *_where(failure.results, first.pass_name, first.stage),
        _models(failure.models),
        Cell("", look="tight"),
        "",
        "",
    ]


def _detail(kind: str, message: str | None) -> str:
    """Of wrong answers, one model's figures say nothing about the others."""
    line = first_line(message, 240)
    return line.partition(":")[0] if kind == Outcome.MISMATCH else line


def _what(kind: str, title: str, detail: str, href: str, about: str, is_open: bool) -> Cell:
    shown = join(markup.kind_badge(kind, title), " ", tag("span", detail, class_="dim"))
    look = "what" if is_open else "what past"
    return Cell(f"{title}: {detail}", shown, href, look, tooltip=about)


def _where(jobs: list[Result], pass_name: str | None, stage: str | None) -> list[Cell]:
    pipelines = sorted({job.pipeline for job in jobs})
    name = short_name(pass_name)
    at = tag("span", f"at {stage}", class_="dim") if stage not in (None, "compare") else ""
    return [
        Cell(", ".join(pipelines), listing(pipelines, 2), look="clip"),
        Cell(name, name or at, look="clip", tooltip=pass_name),
    ]


def _models(models: list[str]) -> Cell:
    return Cell(", ".join(models), f"{len(models):,}", look="number", tooltip=listing(models, 20))


def _name(build: Build) -> str:
    """Without its PR's number, which would pass for a culprit's."""
    return build.commit[:7] if build.commit else brief(build)


def _since(build: Build | None, history: History) -> Cell:
    if build is None:
        return Cell("the first build", tag("span", "the first build", class_="dim"), look="tight")
    has_rivals = len({line.compiler for line in history.lines}) > 1
    shown = f"{build.compiler} {_name(build)}" if has_rivals else _name(build)
    return Cell(build.label, shown, look="tight", tooltip=f"{full(build)} {build.date or ''}")
