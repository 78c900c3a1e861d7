"""zoowatch show"""

from typing import Annotated

from typer import Argument, Option

from zoowatch.runners.cli import options, terminal


@options.with_session()
def show(
    session: options.Session,
    model: Annotated[
        str | None,
        Argument(
            metavar="MODEL", help="A model's name, or a regression's id. Default: list all jobs."
        ),
    ] = None,
    build: Annotated[str | None, Option("--build", metavar="SPEC", help="The job's build.")] = None,
    pipeline: Annotated[
        str | None, Option("--pipeline", metavar="NAME", help="The job's pipeline.")
    ] = None,
    target: Annotated[str | None, Option("--target", metavar="T", help="The job's target.")] = None,
    as_json: options.Json = False,
) -> None:
    """Print one job's stages, passes and diagnostic.

    If several jobs match, it lists them instead. For a regression's id, it prints the smallest
    job, and then all that is known of the regression, with the commands to run next.
    """
    from zoowatch.runners.api.by_id import named_in
    from zoowatch.runners.api.reading import matching_results
    from zoowatch.runners.cli.job_report import print_job, print_jobs
    from zoowatch.runners.cli.regression_report import show_regression
    from zoowatch.zoo.history.lineage import Lineage
    from zoowatch.zoo.reports.documents import as_json as to_json
    from zoowatch.zoo.reports.results import job_json, job_results
    from zoowatch.zoo.store.queries import detail_of
    from zoowatch.zoo.store.rows import Scope

    with session.workspace() as workspace:
        if model and (named := named_in(workspace, [model], writes=False)):
            show_regression(named, build, pipeline, target, as_json)
            return
        scope = Scope(model=model, pipeline=pipeline, target=target)
        results = matching_results(workspace, build, scope)
        progress = None
        if build and not model:  # That lists a build, which may be half run.
            progress = Lineage(workspace.existing_store, scope).progress(
                workspace.stored_build(build)
            )
    if len(results) == 1:
        detail = detail_of(workspace.existing_store, results[0].job)
        if as_json:
            terminal.print_json(job_json(results[0], detail))
        else:
            print_job(results[0], detail)
    elif as_json:
        terminal.print_json({"results": to_json(job_results(results))})
    else:
        print_jobs(results)
    if progress and not progress.is_whole:
        terminal.err.print(terminal.plain(str(progress)), style="yellow")
