"""zoowatch gate"""

from pathlib import Path
from typing import Annotated

from typer import Option

from zoowatch.runners.cli import options
from zoowatch.runners.cli.report import FormOption, write_report


@options.with_session(*options.FOR_JOBS)
def gate(
    session: options.Session,
    base: Annotated[
        str | None,
        Option(
            "--base",
            metavar="SPEC",
            help="The branch that the change is for, as a build or as a plain name such as main. "
            "Default: `follow` in [watch].",
        ),
    ] = None,
    head: Annotated[
        str | None, Option("--head", metavar="SPEC", help="The commit to check. Default: HEAD.")
    ] = None,
    models: options.Models = None,
    pipelines: options.Pipelines = None,
    targets: options.Targets = None,
    tags: options.Tags = None,
    form: FormOption = None,
    out: Annotated[
        list[Path] | None,
        Option(
            "--out",
            metavar="FILE",
            help="Also write the report to this file: JUnit for .xml, JSON for .json, and "
            "otherwise Markdown. Repeatable.",
        ),
    ] = None,
    pr: Annotated[
        int | None,
        Option(
            "--pr",
            metavar="N",
            min=1,
            help="The pull request to comment on. Default: that of --head.",
        ),
    ] = None,
    github: options.GitHub = None,
    as_json: options.Json = False,
) -> None:
    """Check a pull request, and name what it breaks.

    zoowatch runs the models, pipelines and targets of [watch] on the pull request's head and on its
    merge base, and reuses stored results. For each regression it finds the commit and the pass.
    It exits as `diff` does. With [github] in the config, it keeps one comment on the pull request
    up to date.
    """
    files = out or []
    for file in files:
        if file.is_file():
            file.unlink()  # If this gate fails, an earlier report must not speak for it.
    chosen = options.selection(pipelines, targets, tags)
    result = session.gate(models, base=base, head=head, pr=pr, github=github, **chosen)
    # With --out, --format is that of the files.
    write_report(result, out=None, form=None if files else form, as_json=as_json)
    for file in files:
        write_report(result, out=file, form=form, as_json=False)
    options.finish(result.problems, result.exit_status)
