"""zoowatch steps"""

from typing import Annotated

from typer import Argument

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import count, listing


@options.with_session()
def steps(
    session: options.Session,
    model: Annotated[
        str | None, Argument(metavar="MODEL", help="A model's name. Default: all models.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find lasting changes of time or memory in a long history.

    It reads stored results only, so each step that it lists is a lead and not a regression. To
    measure a step, run `bisect` between its two builds.
    """
    from zoowatch.runners.api.reading import matching_results
    from zoowatch.zoo.history import History
    from zoowatch.zoo.records.timings import sizes
    from zoowatch.zoo.store.rows import Scope

    with session.workspace() as workspace:
        if model:  # Else a misspelt name would have no steps.
            model = matching_results(workspace, None, Scope(model=model))[0].model
        history = History(workspace.existing_store, Scope(model=model), session.config)
    all_steps = []
    for line in history.lines:
        all_steps += history.steps(line)
    if as_json:
        terminal.print_json({"steps": list(map(vars, all_steps))})
        return
    for step in all_steps:
        ends = abbreviate(f"{step.old} → {step.new}")
        change = f"{step.ratio:.2f}× ({sizes(step.kind, step.old_value, step.new_value)})"
        terminal.out.print(
            terminal.plain(f"{ends}: {step.kind} {change} in {listing(step.models)}")
        )
    summary = f"{count(len(all_steps), 'step')}."
    if all_steps:
        summary += " To confirm a step, run `zoowatch bisect` between its two builds."
    terminal.out.print(summary)
