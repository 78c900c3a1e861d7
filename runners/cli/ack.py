"""zoowatch ack"""

from typing import Annotated

from typer import Argument, Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import count, listing


@options.with_session()
def ack(
    session: options.Session,
    regression: Annotated[
        str | None,
        Argument(
            metavar="REGRESSION",
            help="The regression's id, as diff, gate, watch, report or the dashboard prints it.",
        ),
    ] = None,
    reason: Annotated[
        str | None, Option("--reason", metavar="TEXT", help="Why the regression may stay for now.")
    ] = None,
    owner: Annotated[
        str | None, Option("--owner", metavar="NAME", help="Who is working on it.")
    ] = None,
    until: Annotated[
        str | None,
        Option(
            "--until", metavar="DATE", help="The day on which it counts again, such as 2027-01-31."
        ),
    ] = None,
    link: Annotated[
        str | None, Option("--link", metavar="URL", help="A link, such as to its issue.")
    ] = None,
    accept: Annotated[
        bool, Option("--accept", help="The change is intended, and nobody is to fix it.")
    ] = False,
    withdraw: Annotated[bool, Option("--withdraw", help="Withdraw the acknowledgement.")] = False,
    list_all: Annotated[bool, Option("--list", help="List the acknowledgements.")] = False,
    as_json: options.Json = False,
) -> None:
    """Acknowledge one regression, or accept an intended change.

    An acknowledged regression no longer fails `diff`, `gate` or `watch`. They list it with its
    reason. The acknowledgement covers only the jobs that have the regression now, and only while
    they fail in the same way. A different failure still counts, and so does the same failure if
    it comes back after a fix.
    """
    has_terms = accept or any(term is not None for term in (reason, owner, until, link))
    if list_all and (regression or withdraw or has_terms):
        raise UserError("--list takes no regression, and no other option of ack.")
    if withdraw and has_terms:
        raise UserError(
            "--withdraw takes only the id. To change an acknowledgement, leave out --withdraw."
        )
    if list_all:
        result = session.acks()
    elif regression is None:
        raise UserError("Name a regression by its id, or ask for --list.")
    elif withdraw:
        result = session.withdraw(regression)
    elif reason is None:
        raise UserError("Say why the regression may stay, with --reason TEXT.")
    else:
        result = session.ack(
            regression, reason=reason, owner=owner, until=until, link=link, accept=accept
        )

    if as_json:
        terminal.print_json(result.as_json())
        return
    for entry in result.acknowledgements:
        state: str = entry.state
        if entry.until and state == "acknowledged":
            state += f" until {entry.until}"
        elif entry.until and state == "lapsed":
            state += f" on {entry.until}"
        terminal.out.print(terminal.plain(f"{entry.id}  {state}: {entry.title}"))
        who = f"{entry.owner}: " if entry.owner else ""
        jobs = f"{count(len(entry.jobs), 'job')} of {listing(entry.models, 8)}"
        terminal.out.print(terminal.indented(f"{jobs}\n{who}{entry.reason}\n{entry.link or ''}"))
    if not result.acknowledgements:
        terminal.out.print("Nothing is acknowledged.")
