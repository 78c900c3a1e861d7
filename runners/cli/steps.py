"""zoowatch steps"""

from typing import Annotated

from typer import Argument

from runners.cli import options, terminal


@options.with_session()
def steps(
    session: options.Session,
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="Default: all.")] = None,
    as_json: options.Json = False,
) -> None:
    """Find where times and memory stepped in a long history. They are leads for `bisect`."""
    from zoo.history import History
    from zoo.specs import abbreviate
    from zoo.store.rows import Scope
    from zoo.words import count, listing

    with session.workspace() as workspace:
        history = History(workspace.existing_store, Scope(model=model), session.config)
    found = [step for line in history.lines for step in history.steps(line)]
    if as_json:
        terminal.print_json({"steps": list(map(vars, found))})
        return
    for step in found:
        ends = abbreviate(f"{step.old} → {step.new}")
        terminal.out.print(
            terminal.plain(f"{ends}: {step.kind} {step.ratio:.2f}× in {listing(step.models)}")
        )
    advice = (
        " None is confirmed: `zoowatch bisect` between its builds measures one." if found else ""
    )
    terminal.out.print(f"{count(len(found), 'step')}.{advice}")
