"""Tables whose cells are links, a page at a time, with all their rows as CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import streamlit as st

from dashboard import address, markup, palette
from dashboard.markup import Html, link, tag
from zoo.outcomes import SYMBOL, Outcome

Item = TypeVar("Item")

# Spreadsheets run a cell that starts so, also after blanks, and in its full-width form.
_FORMULA = re.compile("[\t\r\n]|\\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


@dataclass(frozen=True)
class Cell:
    value: object  # what the CSV holds
    shown: object = None  # by default, the value
    href: str | None = None
    look: str | None = None  # a class of the style sheet
    colour: str | None = None
    tooltip: str | None = None

    def html(self, name: str) -> Html:
        shown = self.shown if self.shown is not None else "" if self.value is None else self.value
        style = self.colour and markup.tint(self.colour)
        return tag(name, link(shown, self.href), class_=self.look, style=style, title=self.tooltip)


def number(value: float | None, digits: int = 0) -> Cell:
    return Cell(value, "" if value is None else f"{value:,.{digits}f}", look="number")


def prose(text: str | None, href: str | None = None) -> Cell:
    return Cell(text, href=href, look="long")


def outcome_cell(outcome: str, href: str | None = None, brief: bool = False) -> Cell:
    shown = SYMBOL[Outcome(outcome)] if brief else palette.label(outcome)
    return Cell(outcome, shown, href, "cell", palette.COLOUR[Outcome(outcome)], outcome)


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # All quoted, or a spreadsheet that splits at semicolons would start a new cell inside one.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(f"'{v}" if isinstance(v, str) and _FORMULA.match(v) else v for v in row)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel misreads UTF-8.


def table(
    name: str,
    columns: Sequence[object],
    items: Sequence[Item],
    cells_of: Callable[[Item], Sequence[object]],
    per_page: int = 50,
) -> None:
    """`name` names the CSV file, and the parameter that holds the page."""

    def cells(row: Sequence[object]) -> list[Cell]:
        return [each if isinstance(each, Cell) else Cell(each) for each in row]

    starts = {str(page): at for page, at in enumerate(range(0, len(items), per_page), 1)}
    start = starts.get(st.query_params.get(f"{name}-page", ""), 0)
    head = tag("tr", *(cell.html("th") for cell in cells(columns)))
    body = [cells(cells_of(item)) for item in items[start : start + per_page]]
    rows = (tag("tr", *(cell.html("td") for cell in row)) for row in body)
    whole = tag("table", tag("thead", head), tag("tbody", *rows), id=name)
    markup.show(tag("div", whole, class_="scroll"))

    def content() -> bytes:
        everything = [columns, *map(cells_of, items)]
        return as_csv([cell.value for cell in cells(row)] for row in everything)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(starts) > 1:

            def span(page: str) -> str:
                last = min(starts[page] + per_page, len(items))
                return f"{starts[page] + 1:,}–{last:,} of {len(items):,}"

            address.choice("Rows", f"{name}-page", list(starts), "1", span)
        st.download_button(
            "CSV",
            content,
            f"{name}.csv",
            "text/csv",
            key=f"{name}-csv",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )
