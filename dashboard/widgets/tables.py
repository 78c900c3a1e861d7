"""Tables whose cells are links, a page at a time, with all their rows as CSV."""

import contextvars
import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import streamlit as st

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html, link, tag
from zoowatch.dashboard.widgets.builds import brief, full
from zoowatch.dashboard.widgets.controls import Controls, select_box
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import SYMBOL, Outcome

Item = TypeVar("Item")
# On a phone, each of the `rows` becomes a block of text. The `columns` stay, and scroll. So does a
# `grid`, whose columns are builds: it pins its names and its head, and starts at the newest.
Layout = Literal["rows", "columns", "grid"]

CSV_ONLY = "csv-only"  # a look
WARNING = "⚠"
MOST_BUILDS_IN_WORDS = 6  # With more, a grid's cells have room only for a symbol.
# Spreadsheets run a cell that starts so, also after blanks, and in its full-width form.
_FORMULA = re.compile("[\t\r\n]|\\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


@dataclass(frozen=True)
class Cell:
    value: object  # what the CSV holds
    shown: object = None  # by default, the value
    href: str | None = None
    look: str | None = None  # classes of the style sheet
    colour: str | None = None
    tooltip: str | None = None

    def html(self, name: str, label: str | None = None) -> Html:
        if self.look == CSV_ONLY:
            return Html()
        if self.shown is not None:
            shown = self.shown
        elif self.value is not None:
            shown = self.value
        else:
            shown = ""
        return tag(
            name,
            link(shown, self.href),
            class_=self.look,
            data_label=label,
            style=markup.tint(self.colour) if self.colour else None,
            title=self.tooltip,
        )


def number(value: float | None, digits: int = 0) -> Cell:
    return Cell(value, "" if value is None else f"{value:,.{digits}f}", look="number")


def numeric(*titles: str) -> list[Cell]:
    return [Cell(title, look="number") for title in titles]


def prose(text: str | None, href: str | None = None) -> Cell:
    return Cell(text, href=href, look="long")


def outcome_cell(
    outcome: str, href: str | None = None, narrow: bool = False, warned: bool = False
) -> Cell:
    """Returns the cell for `outcome`, with only its symbol if it is `narrow`.

    `warned` marks a job that passes with a failed type check.
    """
    if warned:
        value = "pass, with a failed type check"
        shown = WARNING if narrow else f"{WARNING} pass"
        colour = palette.YELLOW
    else:
        value = outcome
        shown = SYMBOL[Outcome(outcome)] if narrow else palette.label(outcome)
        colour = palette.COLOUR[Outcome(outcome)]
    return Cell(value, shown, href=href, look="cell", colour=colour, tooltip=value)


def build_heads(builds: Sequence[Build]) -> list[Cell]:
    look = "upright" if len(builds) > MOST_BUILDS_IN_WORDS else "cell"
    return [
        Cell(build.label, tag("span", brief(build)), look=look, tooltip=full(build))
        for build in builds
    ]


def _defused(value: object) -> object:
    """Keeps a spreadsheet from running `value` as a formula."""
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # All quoted, or a spreadsheet that splits at semicolons would start a new cell inside one.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(_defused(value) for value in row)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel misreads UTF-8.


def _as_cell(value: object) -> Cell:
    if isinstance(value, Cell):
        return value
    return Cell(value)


def _html_row(values: Sequence[object], heads: Sequence[Cell], layout: Layout) -> Html:
    cells = []
    for value, head in zip(values, heads, strict=True):
        label = None
        if layout == "rows":  # On a phone. The head's value is for the CSV, and may name a unit.
            label = markup.text_of(markup.join(head.shown or head.value))
        cells.append(_as_cell(value).html("td", label))
    return tag("tr", *cells)


def _page_of(name: str, pages: int) -> int:
    """Returns the page that the address asks for, or the last if the table has shrunk since."""
    try:
        asked = int(address.given(f"{name}-page") or 1)
    except ValueError:
        return 1
    return max(min(asked, pages), 1)


def table(
    name: str,
    columns: Sequence[object],
    items: Sequence[Item],
    cells_of: Callable[[Item], Sequence[object]],
    per_page: int = 50,
    layout: Layout = "rows",
) -> None:
    """Shows one page of `items`, with the row that `cells_of` makes of each, and offers a CSV.

    `name` names the CSV file, and the parameter that holds the page.
    """
    spans = {}
    for page_number, first in enumerate(range(0, len(items), per_page), start=1):
        end = min(first + per_page, len(items))
        spans[str(page_number)] = f"{first + 1:,}–{end:,} of {len(items):,}"
    page = _page_of(name, len(spans))
    start = (page - 1) * per_page

    heads = [_as_cell(column) for column in columns]
    head_row = tag("tr", *[head.html("th") for head in heads])
    rows = [_html_row(cells_of(item), heads, layout) for item in items[start : start + per_page]]
    whole = tag("table", tag("thead", head_row), tag("tbody", *rows), id=name)
    markup.show(tag("div", whole, class_=f"scroll {layout}", data_key=f"{name} {page}"))

    def content() -> bytes:
        values = [[head.value for head in heads]]
        for item in items:
            values.append([_as_cell(cell).value for cell in cells_of(item)])
        return as_csv(values)

    context = contextvars.copy_context()  # The file is made later, in another thread.
    with st.container(horizontal=True, vertical_alignment="center", key=f"foot-{name}"):
        if len(spans) > 1:
            row = Controls()
            row.add("Rows", f"{name}-page", select_box("Rows", f"{name}-page", spans, str(page)))
            row.show()
        st.download_button(
            "CSV",
            data=lambda: context.copy().run(content),
            file_name=f"{name}.csv",
            mime="text/csv",
            key=f"{name}-csv",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )
