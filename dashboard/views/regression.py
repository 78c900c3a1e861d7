"""One regression: the models, the diagnostic, the culprit, and how it was found."""

import shlex

from dashboard import address, evidence, markup, palette
from dashboard.builds import full, with_link
from dashboard.markup import Html, badge, dim, join, link, tag
from dashboard.tables import Cell, number, outcome_cell, prose, table
from zoo.analysis.headlines import bisect_arguments, cause, headline
from zoo.analysis.regressions import Member, Regression, Transition
from zoo.analysis.signatures import short_name
from zoo.history import History
from zoo.outcomes import Outcome
from zoo.searches import Search, SearchStep, Status
from zoo.specs import abbreviate
from zoo.words import count, listing, place

STATES = {
    "new": ("✖ new", palette.VERMILION),
    "open": ("✖ open", palette.ORANGE),
    "known": ("≈ known", palette.PURPLE),
    "fixed": ("✓ fixed", palette.GREEN),
    "gone": ("– gone", palette.PALE),
}


def state_of(regression: Regression) -> str:
    if regression.is_open:
        return "known" if regression.excuse else "new" if regression.is_new else "open"
    return "fixed" if regression.fixes else "gone"


def state_badge(regression: Regression) -> Html:
    return badge(*STATES[state_of(regression)])


def kind_badge(kind: str) -> Html:
    return markup.outcome_badge(kind) if kind in list(Outcome) else badge(kind, palette.YELLOW)


def address_of(regression: Regression) -> str:
    return f"{address.to('regression')}?{regression.query}"


def show(history: History) -> None:
    names = (address.given(name) or "" for name in ("id", "model", "build"))
    regression = history.find_regression(*names)
    if regression is None:
        address.stale("This store has no such regression. A rerun may have shown it to be flaky.")
    change, first = regression.change, regression.members[0]
    markup.title(headline(regression))
    markup.show(state_badge(regression), " ", kind_badge(change.kind))
    job = _job_address(first)
    where = link(regression.pass_name or f"None is named{place(None, change.signature.stage)}", job)
    if name := short_name(regression.pass_name):
        everywhere = address.to("passes", line=regression.line.name, name=name)
        where = join(tag("b", where), " · ", link("its history", everywhere))
    known = history.config.known.get(regression.excuse or "")
    hints = history.hints_for(regression)
    markup.facts(
        [
            ("Known", known and join(known.reason, " ", link(known.link, known.link))),
            ("Leading pass" if change.timing else "Failing pass", where),
            ("Culprit", _turn(regression.onset, history) if regression.onset else None),
            ("Failing since", not regression.onset and "before the first build that was tested"),
            *(("Fix", _turn(transition, history)) for transition in regression.fixes[:5]),
            (
                "In common",
                join(*(tag("div", hint) for hint in hints)) or "Nothing sets them apart.",
            ),
        ]
    )
    evidence.offer_bundles(history.store, history.bundles(regression))
    transitions = [*filter(None, [regression.onset]), *regression.fixes[:5]]
    commands = [
        bisect_arguments(regression, transition)
        for transition in transitions
        if not transition.is_settled
    ]
    if any(commands):
        markup.heading("To close the range")
        markup.code("\n".join(shlex.join(["zoowatch", *words]) for words in commands if words))

    if change.timing:
        markup.heading(
            "Measurement", f"Both builds in turns on one node, {change.timing.rounds} times."
        )
    else:
        markup.heading("Diagnostic", f"Of {first.incident.failing.model}.")
    markup.code(change.message)
    markup.heading(count(len(regression.models), "model"))
    sides = [Cell(side, look="cell") for side in ("Before", "After")]
    columns = ["Model", "Frontend", "Pipeline", "Target", *sides, "Since then"]
    table("models", columns, regression.members, _member_cells, per_page=20)
    for index, search in enumerate(
        {id(t.search): t.search for t in transitions if t.search}.values()
    ):
        _steps(search, history, f"steps-{index + 1}")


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
            f"{'still so' if alike else incident.last.outcome} on {abbreviate(incident.last.build)}"
        )
    model = address.to(
        "model", model=job.model, pipeline=job.pipeline, target=job.target, line=member.line.name
    )
    return [
        prose(job.model, model),
        job.frontend,
        job.pipeline,
        job.target,
        outcome_cell(old.outcome, address.to_job(old, new.build)),
        outcome_cell(new.outcome, address.to_job(new, old.build)),
        since,
    ]


def _steps(search: Search, history: History, name: str) -> None:
    markup.heading(
        f"The search for the {'fix' if search.fix else 'culprit'}",
        f"{count(search.tested, 'revision')} tested, with "
        f"{count(search.native_builds, 'native build')} in {search.native_seconds:,.0f} s. "
        "The counts are of the jobs that were tested there.",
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
