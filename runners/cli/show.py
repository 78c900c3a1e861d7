"""zoowatch show"""

from typing import Annotated

import typer

from runners.cli import options, terminal


def show(
    model: Annotated[
        str | None,
        typer.Argument(metavar="[MODEL]", help="A model's name. Default: list all jobs."),
    ] = None,
    build: Annotated[str | None, typer.Option("--build", metavar="SPEC", help="Its build.")] = None,
    pipeline: Annotated[
        str | None, typer.Option("--pipeline", metavar="NAME", help="Its pipeline.")
    ] = None,
    target: Annotated[str | None, typer.Option("--target", metavar="T", help="Its target.")] = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Print one job's stages, passes and diagnostic. Where several jobs match, list them."""
    from pathlib import Path

    from runners.cli.diff_report import result_json
    from runners.cli.job_report import job_json, print_job, print_jobs
    from zoo.analysis.pairing import latest
    from zoo.errors import UserError, suggest
    from zoo.store import queries

    opened = options.open_store(config, store)
    builds = [options.find_build(opened, build, config)] if build else queries.stored_builds(opened)
    results = latest(queries.results_of(opened, builds))
    for field, wanted in [("model", model), ("pipeline", pipeline), ("target", target)]:
        known = {getattr(result, field) for result in results}
        if wanted is not None:
            # A model may be named by its file, as it was for `run`.
            name = Path(wanted).stem if field == "model" and wanted not in known else wanted
            if name not in known:
                raise UserError(
                    f"No stored job has the {field} {wanted!r}. {suggest(wanted, known)}"
                )
            results = [result for result in results if getattr(result, field) == name]

    if len(results) == 1:
        detail = queries.detail_of(opened, results[0].job)
        if as_json:
            terminal.print_json(job_json(results[0], detail))
        else:
            print_job(results[0], detail)
        return
    order = {each.label: index for index, each in enumerate(builds)}
    results.sort(key=lambda result: (result.case, order[result.build]))
    if as_json:
        terminal.print_json({"results": list(map(result_json, results))})
    else:
        print_jobs(results)
