"""zoowatch ir, and zoowatch blame"""

from typing import Annotated

import typer
from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.reports.documents import Exit

BuildOption = Annotated[
    str | None,
    Option(
        "--build", metavar="SPEC", help="The build. Default: the latest on which the model failed."
    ),
]


@options.with_session("address")
def ir(
    session: options.Session,
    model: options.Model,
    build: BuildOption = None,
    pass_name: Annotated[
        str | None,
        Option(
            "--pass",
            metavar="NAME",
            help="The pass, by its name or its number in `show`. Default: the pass that failed.",
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(
            "--against", metavar="SPEC", help="Show where the IR first differs from this build's."
        ),
    ] = None,
    as_diff: Annotated[bool, Option("--diff", help="Print only what the pass changed.")] = False,
    pipeline: options.Pipeline = None,
    target: options.Target = None,
    as_json: options.Json = False,
) -> None:
    """Print a model's IR before and after a pass.

    zoowatch compiles the job again to get the IR.
    """
    from zoowatch.runners.api.inspecting import printed_ir

    with session.workspace() as workspace:
        printed = printed_ir(workspace, model, build, pipeline, target, pass_name, against)
    diff = printed.diff
    if as_json:
        terminal.print_json(
            {"pass": printed.pass_name, "note": printed.note, "ir": printed.texts, "diff": diff}
        )
        return
    terminal.say(printed.note)
    if diff is not None and (as_diff or against):
        print(terminal.plain(diff or "The printed IR is the same."))
        return
    for title, text in printed.texts.items():
        print(terminal.plain(f"# {title}\n{text or '# There is none.'}\n"))


@options.with_session("address")
def blame(
    session: options.Session,
    model: options.Model,
    build: BuildOption = None,
    pipeline: options.Pipeline = None,
    target: options.Target = None,
    as_json: options.Json = False,
) -> None:
    """Find the pass after which a model's answer turns wrong.

    It exits with 3 if no single pass is to blame.
    """
    from zoowatch.runners.api.inspecting import blamed_pass

    with session.workspace() as workspace:
        blamed = blamed_pass(workspace, model, build, pipeline, target)
    if as_json:
        terminal.print_json({"pass": blamed.pass_name, "note": blamed.note})
    else:
        terminal.out.print(terminal.plain(f"{blamed.pass_name or 'No single pass'}: {blamed.note}"))
    if blamed.pass_name is None:
        raise typer.Exit(Exit.NO_VERDICT)
