"""Boxes that show a parameter of the address. navigation.js writes a new choice there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import streamlit as st

from zoowatch.dashboard import address, markup, visit
from zoowatch.dashboard.markup import Html, tag

_LONGEST_LIST = 60  # With more choices, a box can be searched.


class Controls:
    """One row of boxes, beside a `title`."""

    def __init__(self, title: object = "") -> None:
        self.title = title
        self.boxes: list[Html] = []

    def choice(
        self,
        label: str,
        name: str,
        options: Sequence[str] | Mapping[str, str],
        default: str = "",
        clears: Sequence[str] = (),
        linked: str | None = None,
    ) -> str:
        """`options` may map values to their texts. `clears` has the parameters that depend on it.

        `linked` is the value that the address means, where it may be written in several ways.
        """
        texts = options if isinstance(options, Mapping) else {each: each for each in options}
        linked = linked or address.given(name)
        if linked and linked not in texts:
            visit.current.get().stale.append((label.lower(), linked))
        value = linked if linked and linked in texts else default
        about = {"data_name": name, "data_clears": " ".join(clears), "aria_label": label}
        if len(texts) > _LONGEST_LIST and all(key in ("", text) for key, text in texts.items()):
            offered = tag("datalist", *(tag("option", value=k) for k in texts if k), id=f"{name}s")
            field = tag("input", list=f"{name}s", placeholder=texts[value], **about)
            box = markup.join(field, offered)
        else:
            box = tag(
                "select", *(_option(k, text, k == value) for k, text in texts.items()), **about
            )
        is_filter = name in address.filter_names()
        caption = "" if is_filter else tag("span", label)
        self.boxes.append(tag("label", caption, box, class_="set" if is_filter and value else None))
        return value

    def typed(self, label: str, name: str) -> str:
        value = address.given(name) or ""
        box = tag("input", type="search", value=value, data_name=name, aria_label=label)
        self.boxes.append(tag("label", tag("span", label), box))
        return value


def _option(value: str, text: str, is_chosen: bool) -> Html:
    return tag("option", text, value=value, selected="selected" if is_chosen else None)


@contextmanager
def controls(title: object = "") -> Iterator[Controls]:
    """The row keeps its place above whatever is drawn inside the block."""
    place, row = st.empty(), Controls(title)
    yield row
    if row.title or row.boxes:
        with place:
            boxes = tag("div", *row.boxes, class_="boxes")
            markup.show(tag("div", row.title and tag("div", row.title), boxes, class_="controls"))
