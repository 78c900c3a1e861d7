"""The page's address holds all of its state, so that any view can be pasted.

Only the browser changes it, in navigation.js. If the server did too, a drawing of the old
address could undo a choice.
"""

import time
from collections.abc import Mapping
from urllib.parse import urlencode

import streamlit as st

from zoowatch.dashboard import markup, visit
from zoowatch.zoo.records.results import Result

FILTERS = ("compiler", "suite", "frontend", "pipeline", "target")
_SEARCH = "name"  # what was typed to find models
# These go from page to page, also through those that make no use of them.
_KEPT = (*FILTERS, "line", _SEARCH)
# On these pages, some of them name what is shown. What is kept then travels as `kept-NAME`.
_NAMING = {"job": ("pipeline", "target"), "model": ("pipeline", "target"), "passes": (_SEARCH,)}
_PAGES_OF_ONE_THING = ("job", "model", "regression", "passes")


class Stale(Exception):
    """The address names something that the store lacks."""


def given(name: str) -> str | None:
    """Returns the address's parameter `name`, or None if it is missing or empty."""
    return visit.current.get().parameters.get(name) or None


def filter_names() -> list[str]:
    naming = _NAMING.get(visit.current.get().page, ())
    return [name for name in FILTERS if name not in naming]


def filters() -> dict[str, str]:
    values = {}
    for name in filter_names():
        if value := given(name):
            values[name] = value
    return values


def _spelled(name: str, page: str) -> str:
    return f"kept-{name}" if name in _NAMING.get(page, ()) else name


def kept_for(page: str) -> dict[str, str]:
    """Maps each parameter that `page` takes over to the one that holds its value now."""
    current = visit.current.get().page
    kept = {}
    for name in _KEPT:
        kept[_spelled(name, page)] = _spelled(name, current)
        if page == "model" and name in FILTERS:  # It opens on a job that the filters select.
            kept[name] = _spelled(name, current)
    return kept


def to(page: str, **parameters: str | None) -> str:
    """Returns the address of `page` with `parameters`, and with the current filters and line.

    A link to a list shows all that it has promised, so it leaves a typed model name behind.
    """
    kept = {there: given(here) for there, here in kept_for(page).items()}
    if page not in _PAGES_OF_ONE_THING:
        kept[_SEARCH] = None
    return _address(page, {**kept, **parameters})


def here(**changes: str | None) -> str:
    """Returns the current address with `changes`. A value of None removes its parameter."""
    now = visit.current.get()
    return _address(now.page, {**now.parameters, **now.pinned, **changes})


def to_job(result: Result, against: str | None = None) -> str:
    model, pipeline, target = result.case
    return to(
        "job", model=model, build=result.build, pipeline=pipeline, target=target, against=against
    )


def _address(page: str, parameters: Mapping[str, str | None]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value}, safe="@:")
    root = st.get_option("server.baseUrlPath").strip("/")
    path = f"/{root}/" if root else "/"
    if page != "overview":
        path += page
    if query:
        return f"{path}?{query}"
    return path


def pin(**parameters: str | None) -> None:
    """Has those `parameters` that the address lacks written into it.

    A default such as "the latest build" will mean another one tomorrow.
    """
    for name, value in parameters.items():
        if value and not given(name):
            visit.current.get().pinned[name] = value


def mark_drawn(query: str) -> None:
    """Tells navigation.js which address the page now shows."""
    now = visit.current.get()
    pinned = here() if now.pinned else None
    marker = markup.tag(
        "span",
        id="drawn",
        data_page=now.page,
        data_query=f"?{query}",
        data_pinned=pinned,
        data_at=str(time.monotonic()),  # Streamlit would skip a mark that is just like the last.
    )
    st.html(marker)
