"""One regression: the culprit, the evidence, the models, and what to do next."""

from collections.abc import Sequence

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html, dim, join, link, tag
from zoowatch.dashboard.widgets import commands, evidence, slowdown, triage
from zoowatch.dashboard.widgets.builds import full, with_link
from zoowatch.dashboard.widgets.regression_rows import state_of, what
from zoowatch.dashboard.widgets.tables import Cell, number, outcome_cell, prose, table
from zoowatch.zoo.analysis.decisions import triage_of
from zoowatch.zoo.analysis.headlines import bisect_arguments, cause, headline, reproduce_arguments
from zoowatch.zoo.analysis.ir.divergence import first_difference
from zoowatch.zoo.analysis.regressions import Member, Regression, Transition
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.history import History
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.searches import Search, SearchStep, Status
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.words import count, listing, place

MOST_FIXES = 5


def show(history: History) -> None:
    regression = _find(history)
    change, first = regression.change, regression.members[0]
    pipelines = listing(sorted({member.incident.case[1] for member in regression.members}), 3)
    title = f"{what(change, regression.operators)} on {count(len(regression.models), 'model')}"
    markup.title(f"{title}, with {pipelines}")
    decided = triage_of(history.known, regression)
    state = state_of(regression, decided)
    markup.show(markup.kind_badge(change.kind, change.kind), " ", state, dim(headline(regression)))
    job = _job_address(first)
    where = link(f"Not known: the job fails{place(None, change.signature.stage)}", job)
    if name := short_name(regression.pass_name):
        everywhere = address.to("passes", line=regression.line.name, name=name)
        where = join(
            tag("b", link(regression.pass_name, job)), " · ", link("its history", everywhere)
        )
    hints = join(*(tag("div", hint) for hint in history.hints_for(regression)))
    markup.facts(
        [
            ("Triage", triage.sentence(decided)),
            ("Leading pass" if change.timing else "Failing pass", where),
            ("Culprit", _turn(regression.onset, history) if regression.onset else None),
            ("Failing since", not (regression.onset or change.timing) and "the first build tested"),
            *(("Fix", _turn(each, history)) for each in regression.fixes[:MOST_FIXES]),
            ("In common", hints or "Nothing sets these models apart from those that pass."),
        ]
    )
    evidence.offer_bundles(history.store, history.bundles(regression))
    if change.timing:
        slowdown.show(regression, history)
    else:
        _failure(regression, history)
    transitions = [*filter(None, [regression.onset]), *regression.fixes[:MOST_FIXES]]
    _next_steps(regression, transitions)
    triage.show_command(regression, decided, history)
    markup.heading(count(len(regression.models), "model"))
    sides = [Cell(side, look="cell") for side in ("Before", "After")]
    columns = ["Model", "Frontend", "Pipeline", "Target", *sides, "Since then"]
    table("models", columns, regression.members, _member_cells, per_page=20)
    for index, search in enumerate(
        {id(t.search): t.search for t in transitions if t.search}.values()
    ):
        _steps(search, history, f"steps-{index + 1}")


def _find(history: History) -> Regression:
    signature, model, build = (address.given(name) or "" for name in ("id", "model", "build"))
    job = address.given("in"), address.given("on")
    found = history.find_regression(signature, model, build, *job, bool(address.given("fix")))
    if found:
        return found
    if history.scope != Scope():
        raise address.Stale("No such regression matches the filters.")
    raise address.Stale("This store has no such regression. A rerun may have shown it to be flaky.")


def _failure(regression: Regression, history: History) -> None:
    change = regression.change
    job, better = change.failure.result, change.better
    detail, other = (queries.detail_of(history.store, each.job) for each in (job, better))
    evidence.show_message(change.message, detail, f"Of {job.model}, on {abbreviate(job.build)}.")
    if detail is None or not detail.passes:
        return
    note = join(link("Its passes, side by side", address.to_job(job, better.build)), ". ")
    if other and other.passes:
        difference = first_difference(detail.passes, other.passes)
        parting = evidence.where_they_part(detail.passes, other.passes, difference)
        note = join(f"Against {abbreviate(better.build)}: ", parting, " ", note)
    if detail.ir:
        evidence.show_ir(detail, job, regression.pass_name, note)
    else:
        markup.heading(
            "The IR", join(note, "The store holds no IR. To print where the IR differs:")
        )
        commands.show(commands.about_job("ir", job, "--against", abbreviate(better.build)))


def _next_steps(regression: Regression, transitions: Sequence[Transition]) -> None:
    job = regression.members[0].incident.failing
    is_unblamed = regression.change.kind == Outcome.MISMATCH and not regression.pass_name
    unsettled = (each for each in transitions if not each.is_settled)
    steps: dict[str, Sequence[list[str] | None]] = {
        "To find the pass": [commands.about_job("blame", job)] if is_unblamed else [],
        "To narrow the range down to one change": [
            bisect_arguments(regression, each) for each in unsettled
        ],
        "To see it on one model": [reproduce_arguments(regression, None)],
    }
    for title, own in steps.items():
        if found := list(filter(None, own)):
            markup.heading(title)
            commands.show(*found)


def _job_address(member: Member) -> str:
    change = member.incident.change
    better = change.old if member.onset else change.new
    return address.to_job(member.incident.failing, against=better.build)


def _turn(transition: Transition, history: History) -> Html:
    before, after = (label if label in history.builds else None for label in transition.span)
    compare = link("compare the two", address.to("compare", old=before, new=after))
    ends = join(*map(abbreviate, transition.span), between=" → ")
    finding = transition.finding
    if finding is None or finding.status in (Status.FLAKY, Status.INCONCLUSIVE):
        why = finding.title(False) if finding else "Not bisected yet"
        adjacent = transition.after.parents[:1] == [transition.before.commit]
        suspect = (
            join(" The suspect, unconfirmed: ", with_link(transition.after)) if adjacent else ""
        )
        if finding and finding.note:
            return join(f"{why}.", dim(finding.note), dim(ends, " · ", compare))
        return join(f"{why}.", suspect, dim(ends, " · ", compare))
    about = [finding.subject, finding.author and f"({finding.author})"]
    notes = [finding.note]
    if finding.status == Status.HIDDEN:
        notes.append(f"Candidates: {listing([each[:10] for each in finding.candidates], 12)}")
    return join(
        join(tag("b", link(cause(transition), finding.link)), *filter(None, about), between=" "),
        *map(dim, filter(None, notes)),
        dim(ends, " · ", compare),
    )


def _member_cells(member: Member) -> list[object]:
    incident = member.incident
    old, new, job = incident.change.old, incident.change.new, incident.failing
    if member.fix:
        since = f"fixed on {full(member.fix.after)}"
    elif incident.removed:
        since = "taken out of the zoo"
    elif incident.retired:
        since = "the job was redefined"
    else:
        alike = incident.last.outcome == job.outcome
        since = (
            f"{'the same' if alike else incident.last.outcome} on {abbreviate(incident.last.build)}"
        )
    model = address.to(
        "model", model=job.model, pipeline=job.pipeline, target=job.target, line=member.line.name
    )
    return [
        prose(job.model, model),
        job.frontend,
        job.pipeline,
        job.target,
        *(
            outcome_cell(
                one.outcome,
                address.to_job(one, other.build),
                warned=one.outcome == Outcome.PASS and bool(one.faults),
            )
            for one, other in [(old, new), (new, old)]
        ),
        since,
    ]


def _steps(search: Search, history: History, name: str) -> None:
    markup.heading(
        f"The search for the {'fix' if search.fix else 'culprit'}",
        f"{count(search.tested, 'revision')} tested, with "
        f"{count(search.native_builds, 'native build')} in {search.native_seconds:,.0f} s. "
        "Good, Bad and Masked count the jobs that were tested on each revision.",
    )

    def cells(entry: tuple[SearchStep, int]) -> list[object]:
        step, times = entry
        build = history.builds.get(step.build)
        return [
            Cell(step.build, with_link(build) if build else abbreviate(step.build), look="long"),
            step.purpose + (f" × {times}" if times > 1 else ""),
            *(
                Cell(
                    jobs,
                    f"{symbol} {jobs:,}" if jobs else "",
                    None,
                    "cell",
                    colour if jobs else None,
                )
                for jobs, symbol, colour in [
                    (step.good, "✓", palette.GREEN),
                    (step.bad, "✖", palette.VERMILION),
                    (step.masked, "?", palette.PALE),
                ]
            ),
            "yes" if step.built else "",
            number(step.seconds),
        ]

    sides = [Cell(side, look="cell") for side in ("Good", "Bad", "Masked")]
    columns = ["Revision", "Purpose", *sides, "Built", Cell("Seconds", look="number")]
    table(name, columns, search.condensed_steps(), cells)
