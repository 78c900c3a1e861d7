"""zoowatch conform"""

from typing import Annotated

from typer import Argument

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.reports.documents import Exit


@options.with_session("jobs")
def conform(
    session: options.Session,
    builds: Annotated[list[str], Argument(metavar="SPEC", help="Builds, such as acme@installed.")],
    as_json: options.Json = False,
) -> None:
    """Check that an adapter for a compiler reports the right outcomes.

    It runs a few models whose right outcomes are known, and stores nothing. Use it while you write
    an adapter.
    """
    from zoowatch.runners.api import conformance
    from zoowatch.zoo.support.words import count

    with session.workspace() as workspace:
        checks, problems = conformance.conform(workspace, builds)
    if as_json:
        terminal.print_json({label: list(map(vars, each)) for label, each in checks.items()})
    for label, found in {} if as_json else checks.items():
        terminal.out.print(
            f"{label}: {sum(c.holds for c in found)} of {count(len(found), 'check')} hold"
        )
        for check in (each for each in found if not each.holds):
            terminal.out.print(
                terminal.indented(f"{check.model}: {check.rule}. Seen: {check.seen}", 2)
            )
    do_all_hold = all(check.holds for found in checks.values() for check in found)
    status = Exit.DONE if do_all_hold else Exit.REGRESSIONS
    options.finish(problems, status if all(checks.values()) else Exit.NO_VERDICT)
