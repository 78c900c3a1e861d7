"""What `show` prints of a regression."""

from zoowatch.runners.api.by_id import Named
from zoowatch.runners.api.reading import matching_results
from zoowatch.runners.cli import options
from zoowatch.runners.cli.job_report import print_job
from zoowatch.runners.cli.terminal import command_line, indented, out, plain, print_json
from zoowatch.zoo.reports import commands
from zoowatch.zoo.reports.documents import as_json
from zoowatch.zoo.reports.entries import entry_for
from zoowatch.zoo.reports.report_results import ReportedRegression
from zoowatch.zoo.reports.results import job_json
from zoowatch.zoo.reports.sections import Section, Topic, sections_of
from zoowatch.zoo.store.queries import detail_of
from zoowatch.zoo.store.rows import Scope


def show_regression(
    named: Named, build: str | None, pipeline: str | None, target: str | None, is_json: bool
) -> None:
    """Print the job that stands for the regression, and last, where it stays in sight, the rest."""
    history = named.history
    job = named.regression.lead.failing
    if build or pipeline or target:
        scope = Scope(
            model=job.model, pipeline=pipeline or job.pipeline, target=target or job.target
        )
        job = matching_results(named.workspace, build or job.build, scope)[0]
    detail = detail_of(history.store, job.job)
    if is_json:
        entry = entry_for(history, named.regression, history.config.folder)
        print_json(job_json(job, detail) | {"regression": as_json(ReportedRegression.of(entry))})
    else:
        print_job(job, detail)
        _print_sections(named)


def _print_sections(named: Named) -> None:
    """Print all sections of the regression, with commands that work from the current folder."""
    history, regression = named.history, named.regression
    entry = entry_for(history, regression, folder=None)
    sections = sections_of(entry)
    if printing := commands.ir(history, regression):
        sections.append(Section(Topic.IR, commands=[printing]))
    out.print(plain(f"\n{entry.title}"), style="bold")
    for section in sections:
        lines = ["".join(map(str, phrases)) for phrases in section.lines]
        for arguments in section.commands:
            lines.append(command_line(*arguments, *options.location_flags()))
        first, *rest = "\n".join(lines).splitlines() or [""]
        out.print(indented(f"{section.topic}: {first}", 2))
        if rest:
            out.print(indented("\n".join(rest)))
    if why := commands.why_no_rerun(history, regression):
        out.print(indented(f"It cannot be run from here. {why}", 2), style="dim")
