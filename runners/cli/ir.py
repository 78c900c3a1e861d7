"""zoowatch ir, and zoowatch blame"""

from typing import Annotated

import typer

from runners.cli import options, terminal
from runners.cli.options import Exit

BuildOption = Annotated[
    str | None,
    typer.Option("--build", metavar="SPEC", help="Default: the latest on which it failed."),
]


def ir(
    model: options.ModelArgument,
    build: BuildOption = None,
    pass_name: Annotated[
        str | None,
        typer.Option(
            "--pass", metavar="NAME", help="Or its number in `show`. Default: the failing one."
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            "--against", metavar="SPEC", help="Show where the two builds' IR first differs."
        ),
    ] = None,
    as_diff: Annotated[
        bool, typer.Option("--diff", help="Print only what the pass changed.")
    ] = False,
    pipeline: options.PipelineOption = None,
    target: options.TargetOption = None,
    address: options.AddressOption = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Compile a job again, and print its IR before and after a pass."""
    from runners.reduce.printing import around_pass, between_builds
    from runners.sweep.stored_jobs import likeliest_build, one_job
    from runners.sweep.workspace import Workspace

    workspace = Workspace(*options.locate(config, store), terminal, address=address)
    build = build or likeliest_build(workspace, model, pipeline, other_than=against)
    job, builds = one_job(workspace, model, [*filter(None, [against]), build], pipeline, target)
    with workspace.sweeping(terminal.Briefly(), aside=True) as sweeper:
        show = between_builds if against else around_pass
        found = show(sweeper, job, sweeper.prepare(builds), pass_name)
    diff = found.diff
    if as_json:
        terminal.print_json(
            {"pass": found.pass_name, "note": found.note, "ir": found.texts, "diff": diff}
        )
        return
    terminal.say(found.note)
    if diff is not None and (as_diff or against):
        print(terminal.plain(diff or "The two print alike."))
        return
    for title, text in found.texts.items():
        print(terminal.plain(f"# {title}\n{text or '# There is none.'}\n"))


def blame(
    model: options.ModelArgument,
    build: BuildOption = None,
    pipeline: options.PipelineOption = None,
    target: options.TargetOption = None,
    address: options.AddressOption = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Find the pass after which a model's answer turns wrong."""
    from runners.reduce.blame import blame_job
    from runners.sweep.stored_jobs import likeliest_build, one_job
    from runners.sweep.workspace import Workspace

    workspace = Workspace(*options.locate(config, store), terminal, address=address)
    build = build or likeliest_build(workspace, model, pipeline)
    job, builds = one_job(workspace, model, [build], pipeline, target)
    with workspace.sweeping(terminal.Briefly(), aside=True) as sweeper:
        sweeper.run([job], builds)
        found = blame_job(sweeper, job, builds[0])
    if as_json:
        terminal.print_json({"pass": found.pass_name, "note": found.note})
    else:
        terminal.out.print(terminal.plain(f"{found.pass_name or 'No single pass'}: {found.note}"))
    if found.pass_name is None:
        raise typer.Exit(Exit.NO_VERDICT)
