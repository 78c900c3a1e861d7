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


def _escaped(part: object) -> str:
    if isinstance(part, Html):
        return part
    return escape(str(part))


def join(*parts: object, between: str = "") -> Html:
    return Html(between.join(_escaped(part) for part in parts))


def tag(name: str, *content: object, **attributes: str | None) -> Html:
    """Returns the element `name` around `content`, without the `attributes` that are None.

    An attribute is spelled with `_` for `-`, and with a last `_` if it is one of Python's keywords.
    """
    opening = name
    for keyword, value in attributes.items():
        if value is not None:
            attribute = keyword.rstrip("_").replace("_", "-")
            opening += f' {attribute}="{escape(value)}"'
    return Html(f"<{opening}>{join(*content)}</{name}>")


def link(text: object, address: str | None) -> Html:
    """Links `text` to `address` if that is one of our pages or on the web.

    Any other address gives plain text, since an imported store may hold any link at all.
    """
    if not address or not re.match(r"/(?![/\\\s])|https?://", address):
        return join(text)
    if address.startswith("http"):
        return tag("a", text, href=address, target="_blank", rel="noreferrer")
    return tag("a", text, href=address)


def text_of(html: Html) -> str:
    return unescape(re.sub("<[^>]*>", "", html))


def tint(colour: str) -> str:
    if len(colour) > len(palette.GREEN):  # It has its own opacity.
        return f"background: {colour}"
    opacity = "33" if colour in (palette.GREEN, palette.PALE) else "66"
    return f"background: {colour}{opacity}"


def badge(text: object, colour: str) -> Html:
    return tag("span", text, class_="badge", style=tint(colour))


def outcome_badge(outcome: str) -> Html:
    return badge(palette.label(outcome), palette.COLOUR[Outcome(outcome)])


def kind_badge(kind: str, text: str | None = None) -> Html:
    """Returns the badge of `kind`, which is an outcome or another kind of regression."""
    symbol, colour = palette.look_of(kind)
    return badge(f"{symbol} {text or name_of(kind)}", colour)


def some(items: Sequence[object], most: int) -> Html:
    """Lists the first `most` of `items`, and puts the rest behind a click."""
    if len(items) <= most + 1:
        return join(*items, between=", ")
    shown = join(*items[:most], between=", ")
    hidden = join(*items[most:], between=", ")
    summary = tag("summary", f"and {len(items) - most:,} more")
    return join(shown, " ", tag("details", summary, hidden))


def dim(*content: object) -> Html:
    return tag("div", *content, class_="dim")


def show(*content: object) -> None:
    st.html(tag("div", *content, class_="zw"))


def title(*content: object) -> None:
    show(tag("h1", *content))


def heading(text: str, note: object = "") -> None:
    show(headed(text, note))


def headed(text: str, note: object = "") -> Html:
    if note:
        return join(tag("h2", text), dim(note))
    return tag("h2", text)


def banner(colour: str, *content: object) -> None:
    show(tag("div", *content, class_="banner", role="status", style=f"--colour: {colour}"))


def facts(rows: Iterable[tuple[str, object]]) -> None:
    """Shows `rows` of a name and a value, except those whose value is empty."""
    lines = [tag("tr", tag("th", name), tag("td", value)) for name, value in rows if value]
    show(tag("table", *lines, class_="facts"))


def code(text: str) -> None:
    if len(text) > LONGEST_CODE:
        text = f"{text[:LONGEST_CODE]}\n[cut]"
    is_tall = text.count("\n") > 16
    st.code(text, language=None, wrap_lines=True, height=360 if is_tall else "content")
