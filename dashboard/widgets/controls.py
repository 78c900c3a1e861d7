"""Boxes that show a parameter of the address. navigation.js writes a new choice there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache

import streamlit as st

from zoowatch.dashboard import address, markup, visit
from zoowatch.dashboard.markup import Html, tag
from zoowatch.dashboard.palette import ORANGE

_LONGEST_LIST = 100  # With more choices, a name is typed.
_MOST_SUGGESTIONS = 1_000  # Sending more to the browser would slow every drawing.
_MOST_MATCHES = 12


def matches(typed: str, name: str) -> bool:
    """Decides whether `name` contains each word that was `typed`, forgiving case and namespace.

    So `conv qdq` finds `qdq_conv_chain`, and `relax.transform.FuseOps` finds `FuseOps`.
    """
    if not typed:
        return True
    squeezed = _squeezed(name)
    words, bare = _words_of(typed)
    if all(word in squeezed for word in words):
        return True
    # What follows the last dot of a version is no name.
    return bare[:1].isalpha() and bare == squeezed.rpartition(".")[2]


@lru_cache(maxsize=1)  # One text is held against thousands of names.
def _words_of(typed: str) -> tuple[list[str], str]:
    """Returns the words of `typed`, and all of it without its namespace."""
    return [_squeezed(word) for word in typed.split()], _bare(typed)


def _bare(text: str) -> str:
    return _squeezed(text).rpartition(".")[2]


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split()).replace("_", "").replace("-", "").replace("::", ".")


def named_by(typed: str, texts: Mapping[str, str], whole: bool = False) -> list[str]:
    """Lists the values of `texts` that `typed` may mean, the shortest first.

    A name that was typed in full hides those that only contain it. With `whole`, those never count.
    """
    if typed in texts:
        return [typed]
    found = []
    for value, text in texts.items():
        if value and (matches(typed, value) or (text != value and matches(typed, text))):
            found.append(value)
    in_full = []
    for value in found:
        if _squeezed(typed) in (_squeezed(value), _squeezed(texts[value])):
            in_full.append(value)
    if in_full:
        return in_full
    if whole:  # Only a namespace may differ.
        return [value for value in found if _bare(value) == _bare(typed)]
    return sorted(found, key=len)


class Controls:
    """One row of boxes, beside a `title`."""

    def __init__(self, title: object = "") -> None:
        self.title = title
        self.boxes: list[Html] = []
        self.notes: list[Html] = []

    def choice(
        self,
        label: str,
        name: str,
        options: Sequence[str] | Mapping[str, str],
        default: str = "",
        clears: Sequence[str] = (),
        linked: str | None = None,
    ) -> str:
        """Adds a box for the parameter `name`, and returns the value that it shows.

        `options` may map values to their texts. `clears` has the parameters that depend on it.
        `linked` is the value that the address means, where it may be written in several ways.
        """
        texts = options if isinstance(options, Mapping) else {option: option for option in options}
        is_typed = len(texts) > _LONGEST_LIST
        linked = linked or address.given(name)
        found = named_by(linked, texts, whole=not is_typed) if linked else []
        value = found[0] if len(found) == 1 else default
        is_unclear = linked is not None and len(found) != 1

        if is_typed:
            written = texts[value] if len(found) == 1 else linked
            box = _search_box(label, name, texts, written or "", value, clears)
            if is_unclear:
                self.notes.append(_doubt(label, name, texts, found, value))
        else:
            box = select_box(label, name, texts, value, clears)
            if is_unclear:
                visit.current.get().stale.append((label.lower(), str(linked)))
        if name in address.filter_names():
            self.boxes.append(tag("label", box, class_="set" if value else None, data_key=name))
        else:
            self.add(label, name, box)
        return value

    def typed(self, label: str, name: str) -> str:
        """Adds a field in which to type the parameter `name`, and returns its text."""
        value = address.given(name) or ""
        self.add(label, name, _field(label, name, value, clears=()))
        return value

    def add(self, label: str, name: str, box: Html) -> None:
        self.boxes.append(tag("label", tag("span", label), box, data_key=name))

    def show(self) -> None:
        boxes = tag("div", *self.boxes, class_="boxes", data_key="boxes")
        heading = tag("div", self.title) if self.title else ""
        markup.show(tag("div", heading, boxes, class_="controls"), *self.notes)


def _attributes(label: str, name: str, clears: Sequence[str]) -> dict[str, str]:
    return {"data_name": name, "data_clears": " ".join(clears), "aria_label": label}


def _field(label: str, name: str, text: str, clears: Sequence[str], **more: str | None) -> Html:
    attributes = _attributes(label, name, clears)
    return tag("input", type="search", value=text, spellcheck="false", **attributes, **more)


def _search_box(
    label: str, name: str, texts: Mapping[str, str], text: str, shown: str, clears: Sequence[str]
) -> Html:
    """Returns a field that holds `text`. While it is empty, it names the value that is `shown`."""
    placeholder = texts.get(shown)
    if len(texts) > _MOST_SUGGESTIONS:
        return _field(label, name, text, clears, placeholder=placeholder)
    options = [tag("option", value=texts[value]) for value in texts if value]
    field = _field(label, name, text, clears, placeholder=placeholder, list=f"{name}-choices")
    return markup.join(field, tag("datalist", *options, id=f"{name}-choices"))


def select_box(
    label: str, name: str, texts: Mapping[str, str], chosen: str, clears: Sequence[str] = ()
) -> Html:
    options = []
    for value, text in texts.items():
        selected = "selected" if value == chosen else None
        options.append(tag("option", text, value=value, selected=selected))
    return tag("select", *options, **_attributes(label, name, clears))


def _doubt(label: str, name: str, texts: Mapping[str, str], found: list[str], shown: str) -> Html:
    """Says that what was typed means several values, which it links to, or none."""
    how_many = f"{len(found):,} names match" if found else "Nothing matches"
    parts: list[object] = [tag("b", f"{label}: {how_many} “{address.given(name)}”. ")]
    if shown:
        parts.append(f"This page shows {texts.get(shown, shown)} instead.")
    links: list[object] = []
    for value in found[:_MOST_MATCHES]:
        links.append(markup.link(texts[value], address.here(**{name: value})))
    if len(found) > _MOST_MATCHES:
        links.append(f"and {len(found) - _MOST_MATCHES:,} more")
    if links:
        parts.append(tag("div", "Choose one, or type more: ", markup.join(*links, between=", ")))
    return tag("div", *parts, class_="banner doubt", role="alert", style=f"--colour: {ORANGE}")


@contextmanager
def controls(title: object = "") -> Iterator[Controls]:
    """Yields a row to add boxes to, and draws it above whatever the block itself draws."""
    place = st.container()  # An st.empty() would take the old boxes away at each drawing.
    row = Controls(title)
    yield row
    if row.title or row.boxes:
        with place:
            row.show()
