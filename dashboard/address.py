"""The page's address holds all of its state, so that any view can be pasted."""

from collections.abc import Callable, Sequence
from typing import NoReturn
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from dashboard import markup, palette
from zoo.results import Result

FILTERS = ("compiler", "suite", "frontend", "pipeline", "target")
# The pages of one thing, which no filter narrows. Their `pipeline` and `target` name that thing.
UNFILTERED = ("regression", "job", "model")


def filters() -> dict[str, str]:
    # A download is made outside any session.
    if get_script_run_ctx(suppress_warning=True) is None or st.session_state["page"] in UNFILTERED:
        return {}
    return {name: st.query_params[name] for name in FILTERS if st.query_params.get(name)}


def to(page: str, **parameters: str | None) -> str:
    query = {} if page in UNFILTERED else filters()
    query |= {name.rstrip("_"): value for name, value in parameters.items() if value}
    root = st.get_option("server.baseUrlPath").strip("/")
    path = f"/{root}/{page}" if root else f"/{page}"
    return f"{path}?{urlencode(query, safe='@:')}" if query else path


def to_job(result: Result, against: str | None = None) -> str:
    model, pipeline, target = result.case
    return to(
        "job", model=model, build=result.build, pipeline=pipeline, target=target, against=against
    )


def choice(
    label: str,
    name: str,
    options: Sequence[str],
    default: str | None = None,
    describe: Callable[[str], str] = str,
    width: int = 220,
    empty: str | None = None,
) -> str | None:
    """A select box that is bound to one parameter. With `empty`, it may be left so."""
    linked = given(name)
    if linked and linked not in options:
        st.session_state["stale"].append((label.lower(), linked))
    value = linked if linked in options else default
    # A new key for each value, so that the address wins over what the box remembers.
    key = f"{st.session_state['page']} {name} {value}"
    st.selectbox(
        label,
        options,
        None if empty or value is None else options.index(value),
        describe,
        key=_preset(key, value) if empty else key,
        on_change=_follow,
        args=(key, name),
        placeholder=empty,
        label_visibility="collapsed" if name in FILTERS and empty else "visible",
        width=width,
    )
    return value


def _preset(key: str, value: str | None) -> str:
    """Only a box with no index can be cleared, so its value is set through its key."""
    st.session_state[key] = value
    return key


def pin(**parameters: str | None) -> None:
    """Write defaults into the address: "the latest build" will be another one tomorrow."""
    for name, value in parameters.items():
        if value and not st.query_params.get(name):
            st.query_params[name] = value


def stale(reason: str) -> NoReturn:
    markup.banner(palette.ORANGE, markup.tag("b", "This link is stale. "), reason)
    markup.show(markup.link("Go to the overview", to("")))
    st.stop()


def given(name: str) -> str | None:
    return st.query_params.get(name) or None


def typed(label: str, name: str) -> str:
    """A text box that is bound to one parameter."""
    value = given(name) or ""
    key = f"{st.session_state['page']} {name} {value}"
    st.text_input(label, value, key=key, on_change=_follow, args=(key, name), width=260)
    return value


def _follow(key: str, name: str) -> None:
    for outdated in [each for each in st.query_params if each == name or each.endswith("-page")]:
        del st.query_params[outdated]
    if chosen := st.session_state.pop(key):
        st.query_params[name] = chosen
