"""zoowatch report"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runners.cli import options, terminal
from zoo.errors import UserError

if TYPE_CHECKING:
    from zoo.reports.content import Report


class Form(StrEnum):
    MARKDOWN = "markdown"
    JUNIT = "junit"
    JSON = "json"


FormOption = Annotated[
    Form | None,
    typer.Option("--format", case_sensitive=False, help="Default: by --out, or markdown."),
]


def report(
    old: Annotated[
        str | None, typer.Argument(metavar="[OLD]", help="Default: the last round's.")
    ] = None,
    new: Annotated[str | None, typer.Argument(metavar="[NEW]")] = None,
    form: FormOption = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Default: standard output.")
    ] = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Write what changed between two builds as Markdown, JUnit XML or JSON."""
    from zoo.history import History
    from zoo.reports.content import report_between
    from zoo.reports.latest import latest_report

    if old and not new:
        raise UserError("Name both builds, OLD and NEW, or neither.")
    history = History(options.open_store(config, store), config=options.locate(config, store)[0])
    if old and new:
        first, last = (options.find_build(history.store, text, config) for text in (old, new))
        content = report_between(history, first, last)
    elif history.builds:
        content = latest_report(history)
    else:
        raise UserError(
            "The store has no results yet. Use `zoowatch run` or `zoowatch watch` first."
        )
    write_report(content, out, form, as_json)


def write_report(content: "Report", out: Path | None, form: Form | None, as_json: bool) -> None:
    """To that file, or else to standard output."""
    from zoo.reports.junit import as_junit
    from zoo.reports.markdown import as_markdown

    by_suffix = {".xml": Form.JUNIT, ".json": Form.JSON}.get(out.suffix.lower() if out else "")
    form = Form.JSON if as_json else form or by_suffix or Form.MARKDOWN
    writers = {Form.MARKDOWN: as_markdown, Form.JUNIT: as_junit}
    text = (
        writers[form](content) if form in writers else terminal.json_text(content.as_json()) + "\n"
    )
    if out is None:
        print(terminal.plain(text), end="")
        return
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(terminal.plain(text), "utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from error
