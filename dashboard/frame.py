"""The frame around every page: the filters, and following the store as it changes."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from dashboard import address, markup, palette
from dashboard.views import compare, job, matrix, model, overview, passes, regression, runs
from zoo.config import load_config
from zoo.errors import UserError
from zoo.history import History
from zoo.store import trends
from zoo.store.database import Store
from zoo.store.exchange import recording_day
from zoo.store.rows import Scope

REFRESH_SECONDS = 5
VIEWS: dict[str, Callable[[History], None]] = {
    "overview": overview.show,
    "matrix": matrix.show,
    "passes": passes.show,
    "model": model.show,
    "compare": compare.show,
    "runs": runs.show,
    "regression": regression.show,
    "job": job.show,
}


@st.cache_resource(max_entries=4, show_spinner=False)
def history_of(path: Path, scope: Scope, config: Path | None, stamp: object) -> History:
    return History(Store(path), scope, load_config(config) if config else None)


@st.fragment(run_every=REFRESH_SECONDS)
def follow(store: Store) -> None:
    if store.stamp() != st.session_state["stamp"]:
        st.rerun()


def choose_scope(history: History) -> Scope:
    choices = trends.scope_choices(history.store)
    choices = {"compiler": sorted({line.compiler for line in history.lines}), **choices}
    with st.container(horizontal=True):
        chosen = {
            name: address.choice(name.capitalize(), name, values, width=190, empty=f"All {name}s")
            for name, values in choices.items()
        }
    return Scope(chosen["suite"], chosen["frontend"], chosen["pipeline"], chosen["target"])


def show(name: str, store: Store, config: Path | None) -> None:
    stamp = st.session_state["stamp"], config and config.exists() and config.stat().st_mtime_ns
    history = history_of(store.path, Scope(), config, stamp)
    if not store.exists() or not history.builds:
        markup.title("There are no results yet")
        markup.show("This makes some, and they will appear here:")
        markup.code("zoowatch run smoke --build tvm@0.26.0 --build tvm@0.27.0.post1")
        return
    if name not in address.UNFILTERED:
        history = history_of(store.path, choose_scope(history), config, stamp)
    notices = st.container()
    if day := recording_day(store):
        markup.show(markup.dim(f"Recorded results, exported on {day}. Nothing was run here."))
    VIEWS[name](history)
    with notices:
        for what, value in st.session_state["stale"]:
            text = f"Its {what}, {value}, is not among the choices here, so the default is shown."
            markup.banner(palette.ORANGE, markup.tag("b", "This link is stale. "), text)


def draw(name: str, path: Path, config: Path | None = None) -> None:
    store = Store(path)
    st.session_state.update(page=name, stale=[], stamp=store.stamp())
    follow(store)
    try:
        show(name, store, config)
    except UserError as error:
        markup.banner(palette.VERMILION, "The store or the config cannot be read. ", str(error))
