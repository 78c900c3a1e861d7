"""Tables whose cells are links, a page at a time, with all their rows as CSV."""

import contextvars
import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import streamlit as st

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html, link, tag
from zoowatch.dashboard.widgets.builds import brief, full
from zoowatch.dashboard.widgets.controls import controls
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
        shown = self.shown if self.shown is not None else "" if self.value is None else self.value
        about = {"style": self.colour and markup.tint(self.colour), "title": self.tooltip}
        return tag(name, link(shown, self.href), class_=self.look, data_label=label, **about)


def number(value: float | None, digits: int = 0) -> Cell:
    return Cell(value, "" if value is None else f"{value:,.{digits}f}", look="number")


def numeric(*titles: str) -> list[Cell]:
    return [Cell(title, look="number") for title in titles]


def prose(text: str | None, href: str | None = None) -> Cell:
    return Cell(text, href=href, look="long")


def outcome_cell(
    outcome: str, href: str | None = None, narrow: bool = False, warned: bool = False
) -> Cell:
    """`warned` is for a job that passes, with a failed type check."""
    shown = SYMBOL[Outcome(outcome)] if narrow else palette.label(outcome)
    cell = Cell(outcome, shown, href, "cell", palette.COLOUR[Outcome(outcome)], outcome)
    if not warned:
        return cell
    shown, about = WARNING if narrow else f"{WARNING} pass", "pass, with a failed type check"
    return replace(cell, value=about, shown=shown, colour=palette.YELLOW, tooltip=about)


def build_heads(builds: Sequence[Build]) -> list[Cell]:
    look = "upright" if len(builds) > MOST_BUILDS_IN_WORDS else "cell"
    return [Cell(b.label, tag("span", brief(b)), look=look, tooltip=full(b)) for b in builds]


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # All quoted, or a spreadsheet that splits at semicolons would start a new cell inside one.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(f"'{v}" if isinstance(v, str) and _FORMULA.match(v) else v for v in row)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel misreads UTF-8.


def _cells(row: Sequence[object]) -> list[Cell]:
    return [each if isinstance(each, Cell) else Cell(each) for each in row]


def table(
    name: str,
    columns: Sequence[object],
    items: Sequence[Item],
    cells_of: Callable[[Item], Sequence[object]],
    per_page: int = 50,
    layout: Layout = "rows",
) -> None:
    """`name` names the CSV file, and the parameter that holds the page."""
    starts = {str(page): at for page, at in enumerate(range(0, len(items), per_page), 1)}
    start, heads = starts.get(address.given(f"{name}-page") or "", 0), _cells(columns)
    labels = [str(head.value) if layout == "rows" else None for head in heads]
    rows = (
        tag("tr", *(c.html("td", label) for c, label in zip(row, labels, strict=True)))
        for row in map(_cells, map(cells_of, items[start : start + per_page]))
    )
    head = tag("thead", tag("tr", *(cell.html("th") for cell in heads)))
    whole = tag("table", head, tag("tbody", *rows), id=name)
    markup.show(tag("div", whole, class_=f"scroll {layout}"))

    def content() -> bytes:
        everything = [columns, *map(cells_of, items)]
        return as_csv([cell.value for cell in _cells(row)] for row in everything)

    context = contextvars.copy_context()  # The file is made later, in another thread.
    with st.container(horizontal=True, vertical_alignment="center", key=f"foot-{name}"):
        if len(starts) > 1:
            spans = {
                page: f"{at + 1:,}–{min(at + per_page, len(items)):,} of {len(items):,}"
                for page, at in starts.items()
            }
            with controls() as row:
                row.choice("Rows", f"{name}-page", spans, "1")
        st.download_button(
            "CSV",
            lambda: context.copy().run(content),
            f"{name}.csv",
            "text/csv",
            key=f"{name}-csv",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )
