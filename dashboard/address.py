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
_OF_ONE_JOB, _NAMING = ("job", "model"), ("pipeline", "target")


class Stale(Exception):
    """The address names something that the store lacks."""


def given(name: str) -> str | None:
    return visit.current.get().parameters.get(name) or None


def filter_names() -> list[str]:
    is_of_one_job = visit.current.get().page in _OF_ONE_JOB
    return [name for name in FILTERS if not (is_of_one_job and name in _NAMING)]


def filters() -> dict[str, str]:
    return {name: value for name in filter_names() if (value := given(name))}


def to(page: str, **parameters: str | None) -> str:
    """The filters come along."""
    return _address(page, {**filters(), **parameters})


def here(**changes: str | None) -> str:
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
    path = "/".join(["", *filter(None, [root]), "" if page == "overview" else page])
    return f"{path}?{query}" if query else path


def pin(**parameters: str | None) -> None:
    """Have defaults written into the address: "the latest build" will be another one tomorrow."""
    missing = {name: value for name, value in parameters.items() if value and not given(name)}
    visit.current.get().pinned.update(missing)


def mark_drawn(query: str) -> None:
    """Tells navigation.js which address the page now shows."""
    now = visit.current.get()
    pinned = here() if now.pinned else None
    about = {"data_page": now.page, "data_query": f"?{query}", "data_pinned": pinned}
    st.html(markup.tag("span", id="drawn", **about))
