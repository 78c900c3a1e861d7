"""zoowatch steps"""

from typing import Annotated

import typer

from runners.cli import options, terminal


def steps(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="Default: all.")] = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Find where times and memory stepped in a long history. They are leads for `bisect`."""
    from zoo.history import History
    from zoo.specs import abbreviate
    from zoo.store.rows import Scope
    from zoo.words import count, listing

    history = History(
        options.open_store(config, store), Scope(model=model), options.locate(config, store)[0]
    )
    found = [step for line in history.lines for step in history.steps(line)]
    if as_json:
        terminal.print_json({"steps": list(map(vars, found))})
        return
    for step in found:
        ends = abbreviate(f"{step.old} → {step.new}")
        terminal.out.print(
            terminal.plain(f"{ends}: {step.kind} {step.ratio:.2f}× in {listing(step.models)}")
        )
    advice = " None is confirmed: `zoowatch bisect` between its builds measures one." * bool(found)
    terminal.out.print(f"{count(len(found), 'step')}.{advice}")
