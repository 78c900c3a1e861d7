"""Writes the page's text. Streamlit would render Markdown, and fetch its images; this escapes all.

So whatever comes from the store goes through here, st.code, a select box or a chart.
"""

from collections.abc import Iterable
from html import escape

import streamlit as st

from dashboard import palette
from zoo.outcomes import Outcome

LONGEST_CODE = 6_000


class Html(str):
    """Text that is already escaped."""


def join(*parts: object, between: str = "") -> Html:
    return Html(between.join(p if isinstance(p, Html) else escape(str(p)) for p in parts))


def tag(name: str, *content: object, **attributes: str | None) -> Html:
    given = "".join(f' {k.rstrip("_")}="{escape(v)}"' for k, v in attributes.items() if v)
    return Html(f"<{name}{given}>{join(*content)}</{name}>")


def link(text: object, address: str | None) -> Html:
    """An imported store may hold any link, so only our own pages and the web are followed."""
    if not address or not address.startswith(("/", "https://", "http://")):
        return join(text)
    away = address.startswith("http")
    return tag(
        "a", text, href=address, **({"target": "_blank", "rel": "noreferrer"} if away else {})
    )


def tint(colour: str) -> str:
    return f"background: {colour}{'33' if colour in (palette.GREEN, palette.PALE) else '66'}"


def badge(text: str, colour: str) -> Html:
    return tag("span", text, class_="badge", style=tint(colour))


def outcome_badge(outcome: str) -> Html:
    return badge(palette.label(outcome), palette.COLOUR[Outcome(outcome)])


def dim(*content: object) -> Html:
    return tag("div", *content, class_="dim")


def show(*content: object) -> None:
    st.html(tag("div", *content, class_="zw"))


def title(*content: object) -> None:
    show(tag("h1", *content))


def heading(text: str, note: object = "") -> None:
    show(tag("h2", text), dim(note))


def banner(colour: str, *content: object) -> None:
    show(tag("div", *content, class_="banner", role="status", style=f"background: {colour}2e"))


def facts(rows: Iterable[tuple[str, object]]) -> None:
    lines = (tag("tr", tag("th", name), tag("td", v, class_="long")) for name, v in rows if v)
    show(tag("table", *lines, class_="facts"))


def code(text: str) -> None:
    cut = text if len(text) <= LONGEST_CODE else f"{text[:LONGEST_CODE]}\n[cut]"
    st.code(cut, language=None, wrap_lines=True, height=360 if cut.count("\n") > 16 else "content")
