"""zoowatch report"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.errors import UserError

if TYPE_CHECKING:
    from zoowatch.zoo.reports.report_results import ReportResult


class Form(StrEnum):
    MARKDOWN = "markdown"
    JUNIT = "junit"
    JSON = "json"


_FORMS_BY_SUFFIX = {".xml": Form.JUNIT, ".json": Form.JSON}

FormOption = Annotated[
    Form | None,
    Option(
        "--format",
        case_sensitive=False,
        help="The report's format. Default: what the ending of --out says, or else markdown.",
    ),
]


@options.with_session()
def report(
    session: options.Session,
    old: Annotated[str | None, Argument(metavar="OLD", help="The earlier build.")] = None,
    new: Annotated[str | None, Argument(metavar="NEW", help="The later build.")] = None,
    form: FormOption = None,
    out: Annotated[
        Path | None,
        Option("--out", metavar="FILE", help="The file to write. Default: standard output."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write what changed as Markdown, JUnit XML or JSON.

    Without OLD and NEW, it reports the last round of `watch`.
    """
    write_report(session.report(old, new), out, form, as_json)


def write_report(
    result: "ReportResult", out: Path | None, form: Form | None, as_json: bool
) -> None:
    """Write `result` to the file `out`, or else to standard output.

    `as_json` goes before `form`, and that before the file's suffix. The default is Markdown.
    """
    if form is None and out is not None:
        form = _FORMS_BY_SUFFIX.get(out.suffix.lower())
    if as_json or form == Form.JSON:
        text = terminal.json_text(result.as_json()) + "\n"
    elif form == Form.JUNIT:
        text = result.as_junit()
    else:
        text = result.as_markdown()
    if out is None:
        print(terminal.plain(text), end="")
        return
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(terminal.plain(text), "utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from error
