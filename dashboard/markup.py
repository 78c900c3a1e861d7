"""Writes the page's text. Streamlit would render Markdown, and fetch its images; this escapes all.

So whatever comes from the store goes through here, st.code or a chart.
"""

import re
from collections.abc import Iterable, Sequence
from html import escape, unescape

import streamlit as st

from zoowatch.dashboard import palette
from zoowatch.zoo.analysis.gravity import name_of
from zoowatch.zoo.records.outcomes import Outcome

LONGEST_CODE = 6_000


class Html(str):
    """Text that is already escaped."""


def join(*parts: object, between: str = "") -> Html:
    return Html(between.join(p if isinstance(p, Html) else escape(str(p)) for p in parts))


def tag(name: str, *content: object, **attributes: str | None) -> Html:
    """An attribute's name has `_` for `-`, and ends in one where Python would take it."""
    named = ((key.rstrip("_").replace("_", "-"), value) for key, value in attributes.items())
    given = "".join(f' {key}="{escape(value)}"' for key, value in named if value is not None)
    return Html(f"<{name}{given}>{join(*content)}</{name}>")


def link(text: object, address: str | None) -> Html:
    """An imported store may hold any link, so only our own pages and the web are followed."""
    if not address or not re.match(r"/(?![/\\\s])|https?://", address):
        return join(text)
    away = address.startswith("http")
    return tag(
        "a", text, href=address, **({"target": "_blank", "rel": "noreferrer"} if away else {})
    )


def text_of(html: Html) -> str:
    return unescape(re.sub("<[^>]*>", "", html))


def tint(colour: str) -> str:
    if len(colour) > len(palette.GREEN):  # It has its own opacity.
        return f"background: {colour}"
    return f"background: {colour}{'33' if colour in (palette.GREEN, palette.PALE) else '66'}"


def badge(text: object, colour: str) -> Html:
    return tag("span", text, class_="badge", style=tint(colour))


def outcome_badge(outcome: str) -> Html:
    return badge(palette.label(outcome), palette.COLOUR[Outcome(outcome)])


def kind_badge(kind: str, text: str | None = None) -> Html:
    """For an outcome, or another kind of regression."""
    symbol, colour = palette.look_of(kind)
    return badge(f"{symbol} {text or name_of(kind)}", colour)


def some(items: Sequence[object], most: int) -> Html:
    """The first few, and the rest behind a click."""
    if len(items) <= most + 1:
        return join(*items, between=", ")
    rest = tag("summary", f"and {len(items) - most:,} more"), join(*items[most:], between=", ")
    return join(join(*items[:most], between=", "), " ", tag("details", *rest))


def dim(*content: object) -> Html:
    return tag("div", *content, class_="dim")


def show(*content: object) -> None:
    st.html(tag("div", *content, class_="zw"))


def title(*content: object) -> None:
    show(tag("h1", *content))


def heading(text: str, note: object = "") -> None:
    show(headed(text, note))


def headed(text: str, note: object = "") -> Html:
    return join(tag("h2", text), note and dim(note))


def banner(colour: str, *content: object) -> None:
    show(tag("div", *content, class_="banner", role="status", style=f"--colour: {colour}"))


def facts(rows: Iterable[tuple[str, object]]) -> None:
    lines = (tag("tr", tag("th", name), tag("td", v)) for name, v in rows if v)
    show(tag("table", *lines, class_="facts"))


def code(text: str) -> None:
    cut = text if len(text) <= LONGEST_CODE else f"{text[:LONGEST_CODE]}\n[cut]"
    st.code(cut, language=None, wrap_lines=True, height=360 if cut.count("\n") > 16 else "content")
