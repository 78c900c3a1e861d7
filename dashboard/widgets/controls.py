"""Boxes that show a parameter of the address. navigation.js writes a new choice there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import streamlit as st

from zoowatch.dashboard import address, markup, visit
from zoowatch.dashboard.markup import Html, tag

_LONGEST_LIST = 60  # With more choices, a box can be searched.


def matches(typed: str, name: str) -> bool:
    """Decides whether `name` contains what was `typed`, forgiving case, spaces and namespace.

    So `qdq conv` finds `qdq_conv_chain`, and `relax.transform.FuseOps` finds `FuseOps`.
    """
    typed, name = _squeezed(typed), _squeezed(name)
    if typed in name:
        return True
    bare = typed.rpartition(".")[2]
    # What follows the last dot of a version is no name.
    return bare[:1].isalpha() and bare == name.rpartition(".")[2]


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split()).replace("_", "").replace("-", "").replace("::", ".")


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
        """Adds a box for the parameter `name`, and returns the value that it shows.

        `options` may map values to their texts. `clears` has the parameters that depend on it.
        `linked` is the value that the address means, where it may be written in several ways.
        """
        texts = options if isinstance(options, Mapping) else {option: option for option in options}
        linked = linked or address.given(name)
        value = default
        if linked and linked in texts:
            value = linked
        elif linked:
            visit.current.get().stale.append((label.lower(), linked))

        attributes = {"data_name": name, "data_clears": " ".join(clears), "aria_label": label}
        if len(texts) > _LONGEST_LIST and _texts_are_values(texts):
            box = _search_box(f"{name}s", texts, value, attributes)
        else:
            box = _select_box(texts, value, attributes)
        if name in address.filter_names():
            self.boxes.append(tag("label", box, class_="set" if value else None))
        else:
            self.boxes.append(tag("label", tag("span", label), box))
        return value

    def typed(self, label: str, name: str) -> str:
        """Adds a field in which to type the parameter `name`, and returns its text."""
        value = address.given(name) or ""
        box = tag("input", type="search", value=value, data_name=name, aria_label=label)
        self.boxes.append(tag("label", tag("span", label), box))
        return value


def _texts_are_values(texts: Mapping[str, str]) -> bool:
    return all(value in ("", text) for value, text in texts.items())


def _search_box(
    list_id: str, texts: Mapping[str, str], chosen: str, attributes: dict[str, str]
) -> Html:
    options = [tag("option", value=value) for value in texts if value]
    field = tag("input", list=list_id, placeholder=texts[chosen], **attributes)
    return markup.join(field, tag("datalist", *options, id=list_id))


def _select_box(texts: Mapping[str, str], chosen: str, attributes: dict[str, str]) -> Html:
    options = []
    for value, text in texts.items():
        selected = "selected" if value == chosen else None
        options.append(tag("option", text, value=value, selected=selected))
    return tag("select", *options, **attributes)


@contextmanager
def controls(title: object = "") -> Iterator[Controls]:
    """Yields a row to add boxes to, and draws it above whatever the block itself draws."""
    place = st.empty()
    row = Controls(title)
    yield row
    if row.title or row.boxes:
        with place:
            boxes = tag("div", *row.boxes, class_="boxes")
            heading = tag("div", row.title) if row.title else ""
            markup.show(tag("div", heading, boxes, class_="controls"))
