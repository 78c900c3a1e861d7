"""zoowatch conform"""

from itertools import chain
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.reports.documents import Exit
from zoowatch.zoo.support.words import count

if TYPE_CHECKING:
    from zoowatch.runners.api.conformance import Check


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

    with session.workspace() as workspace:
        by_build, problems = conformance.conform(workspace, builds)
    if as_json:
        terminal.print_json({label: list(map(vars, checks)) for label, checks in by_build.items()})
    else:
        for label, checks in by_build.items():
            _print(label, checks)
    if not all(by_build.values()):  # A broken build has no checks.
        status = Exit.NO_VERDICT
    elif all(check.holds for check in chain.from_iterable(by_build.values())):
        status = Exit.DONE
    else:
        status = Exit.REGRESSIONS
    options.finish(problems, status)


def _print(label: str, checks: "list[Check]") -> None:
    broken = [check for check in checks if not check.holds]
    holding = len(checks) - len(broken)
    terminal.out.print(f"{label}: {holding} of {count(len(checks), 'check')} hold")
    for check in broken:
        terminal.out.print(terminal.indented(f"{check.model}: {check.rule}. Seen: {check.seen}", 2))
