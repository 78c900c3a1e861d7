"""The page's address holds all of its state, so that any view can be pasted.

Only the browser changes it, in navigation.js. If the server did too, a poll that carries the old
address could undo a choice.
"""

from collections.abc import Mapping
from urllib.parse import urlencode

import streamlit as st

from zoowatch.dashboard import markup, visit
from zoowatch.zoo.records.results import Result

FILTERS = ("compiler", "suite", "frontend", "pipeline", "target")
# On the pages of one job, these two name it, and filter nothing.
_NAMING_A_JOB = ("pipeline", "target")
_PAGES_OF_ONE_JOB = ("job", "model")


class Stale(Exception):
    """The address names something that the store lacks."""


def given(name: str) -> str | None:
    """Returns the address's parameter `name`, or None if it is missing or empty."""
    return visit.current.get().parameters.get(name) or None


def filter_names() -> list[str]:
    if visit.current.get().page in _PAGES_OF_ONE_JOB:
        return [name for name in FILTERS if name not in _NAMING_A_JOB]
    return list(FILTERS)


def filters() -> dict[str, str]:
    values = {}
    for name in filter_names():
        if value := given(name):
            values[name] = value
    return values


def to(page: str, **parameters: str | None) -> str:
    """Returns the address of `page` with `parameters`, and with the current filters."""
    return _address(page, {**filters(), **parameters})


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
        "span", id="drawn", data_page=now.page, data_query=f"?{query}", data_pinned=pinned
    )
    st.html(marker)
