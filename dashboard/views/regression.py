"""One regression: the culprit, the evidence, the models, and what to do next."""

from collections.abc import Sequence

from zoowatch.dashboard import address, markup
from zoowatch.dashboard.markup import Html, dim, join, link, tag
from zoowatch.dashboard.widgets import commands, evidence, search_steps, slowdown
from zoowatch.dashboard.widgets.builds import full, with_link
from zoowatch.dashboard.widgets.regression_rows import state_of, what
from zoowatch.dashboard.widgets.section_lines import line_html, lines_html
from zoowatch.dashboard.widgets.tables import Cell, outcome_cell, prose, table
from zoowatch.zoo.analysis.ir.divergence import first_difference
from zoowatch.zoo.analysis.regressions.headlines import about
from zoowatch.zoo.analysis.regressions.regression import Member, Regression, Transition
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.history import History
from zoowatch.zoo.history.lookup import regressions_named
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.commands import ir, why_no_rerun
from zoowatch.zoo.reports.entries import Entry, entry_for
from zoowatch.zoo.reports.sections import MOST_FIXES, Section, Topic, sections_of
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.words import count, listing

# The page shows these in full below its table of facts.
_SHOWN_BELOW = (Topic.MODELS, Topic.PAGE, Topic.MESSAGE)


def show(history: History) -> None:
    regression = _named_in_the_address(history)
    entry = entry_for(history, regression, folder=None)
    sections = sections_of(entry)
    models = count(len(regression.models), "model")
    title = f"{what(regression)} on {models}, with {listing(regression.pipelines, 3)}"
    markup.title(about(regression, title))
    badge = markup.kind_badge(regression.kind, regression.kind)
    markup.show(badge, " ", state_of(regression, entry.triage, history), dim(entry.title))

    markup.facts(_facts(entry, sections, history))
    evidence.offer_bundles(history.store, entry.bundles)
    if regression.change.timing:
        slowdown.show(regression, history)
    else:
        _show_failure(regression, history)
    for section in sections:
        if section.commands:
            markup.heading(section.topic, _advice(section.topic, history))
            commands.show(*section.commands)
    if why := why_no_rerun(history, regression):
        markup.show(dim(f"It cannot be run from here. {why}"))

    markup.heading(models)
    sides = [Cell(side, look="cell") for side in ("Before", "After")]
    columns = ["Model", "Frontend", "Pipeline", "Target", *sides, "Since then"]
    live_first = sorted(regression.members, key=lambda member: not member.is_open)
    table("models", columns, live_first, _member_cells, per_page=20)
    searches = {}
    for transition in regression.transitions[: MOST_FIXES + 1]:
        if transition.search:
            searches[transition.search.id] = transition.search
    for number, search in enumerate(searches.values(), 1):
        search_steps.show(search, history, f"steps-{number}")


def _named_in_the_address(history: History) -> Regression:
    named = regressions_named(history, address.given("id") or "")
    if len(named) != 1:
        raise address.Stale(
            "This store has no such regression. A rerun may have shown it to be flaky."
        )
    regression = history.narrowed(named[0])
    if regression is None:
        raise address.Stale("No such regression matches the filters.")
    return regression


def _facts(entry: Entry, sections: Sequence[Section], history: History) -> list[tuple[str, object]]:
    """Make a row of each section, with links to the other pages that tell more."""
    regression = entry.regression
    lead = regression.lead
    job = address.to_job(lead.failing, against=lead.change.better.build)
    rows: list[tuple[str, object]] = []
    for section in sections:
        if section.commands or section.topic in _SHOWN_BELOW:
            continue
        if section.topic is Topic.BUNDLE and not entry.bundle_path:
            continue
        text = lines_html(section.lines)
        if section.topic is Topic.FAILURE:
            text = link(text, job)
        elif section.topic in (Topic.PASS, Topic.LEADING_PASS):
            name = short_name(regression.pass_name)
            everywhere = address.to("passes", line=regression.line.name, name=name)
            text = join(tag("b", link(text, job)), " · ", link("its history", everywhere))
        elif section.topic in (Topic.HINTS, Topic.CAUSE):
            text = join(*(tag("div", line_html(line)) for line in section.lines))
        rows.append((section.topic.replace("`", ""), text))

    if regression.onset:
        rows.append(("Began", _range(regression.onset, history)))
    elif not regression.change.timing:
        rows.append(("Failing since", "the first build tested"))
    for fix in regression.fixes[:MOST_FIXES]:
        rows.append(("Partly ended" if regression.is_open else "Ended", _range(fix, history)))
    return rows


def _range(transition: Transition, history: History) -> Html:
    before, after = transition.span
    if before == after:
        return join(f"on {abbreviate(after)}, when the machine changed")
    text = join(abbreviate(before), " → ", abbreviate(after))
    if before in history.builds and after in history.builds:
        comparison = address.to("compare", old=before, new=after)
        text = join(text, " · ", link("compare the two", comparison))
    if transition.finding:
        return text
    doubt = join("Not bisected yet.")
    if transition.after.parents[:1] == [transition.before.commit]:
        doubt = join(doubt, " The suspect, unconfirmed: ", with_link(transition.after))
    return join(text, dim(doubt))


def _advice(topic: Topic, history: History) -> str:
    if topic is not Topic.ACK:
        return ""
    advice = (
        "An acknowledged regression fails no gate. You can add --owner, --until and --link, "
        "or --accept if the change is intended."
    )
    if history.scope != Scope():
        advice += " The acknowledgement also covers the jobs that the filters hide."
    return advice


def _show_failure(regression: Regression, history: History) -> None:
    change = regression.change
    job, better = regression.lead.failing, change.better
    detail = queries.detail_of(history.store, job.job)
    evidence.show_message(change.message, detail, f"Of {job.model}, on {abbreviate(job.build)}.")
    if detail is None or not detail.passes:
        return

    if change.new.replaces(change.old):  # The machine changed, so no other build is to compare.
        if detail.ir:
            evidence.show_ir(detail, job, regression.pass_name)
        return

    note = join(link("Its passes, side by side", address.to_job(job, better.build)), ". ")
    other = queries.detail_of(history.store, better.job)
    if other and other.passes:
        difference = first_difference(detail.passes, other.passes)
        parting = evidence.where_they_part(detail.passes, other.passes, difference)
        note = join(f"Against {abbreviate(better.build)}: ", parting, " ", note)
    if detail.ir:
        evidence.show_ir(detail, job, regression.pass_name, note)
    else:
        markup.heading("The IR", join(note, "The store holds no IR."))
        commands.show(ir(history, regression), note=f"{Topic.IR}:")


def _member_cells(member: Member) -> list[object]:
    job, old, new = member.failing, member.change.old, member.change.new
    model_page = address.to(
        "model", model=job.model, pipeline=job.pipeline, target=job.target, line=member.line.name
    )
    return [
        prose(job.model, model_page),
        job.frontend,
        job.pipeline,
        job.target,
        _outcome(old, beside=new),
        _outcome(new, beside=old),
        _since_then(member),
    ]


def _outcome(result: Result, beside: Result) -> Cell:
    has_warning = result.outcome == Outcome.PASS and bool(result.faults)
    return outcome_cell(result.outcome, address.to_job(result, beside.build), warned=has_warning)


def _since_then(member: Member) -> str:
    incident = member.incident
    if member.fix and member.successor:
        return f"{member.successor.outcome} instead, on {full(member.fix.after)}"
    if member.fix:
        return f"fixed on {full(member.fix.after)}"
    if incident.removed:
        return "taken out of the zoo"
    if incident.retired:
        return "the job was redefined"
    last = incident.last
    outcome = "the same" if last.outcome == member.failing.outcome else last.outcome
    return f"{outcome} on {abbreviate(last.build)}"
