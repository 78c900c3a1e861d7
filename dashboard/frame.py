"""The frame around every page: the navigation, the filters, and following the store."""

from collections.abc import Callable
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from zoowatch.dashboard import address, markup, palette, visit
from zoowatch.dashboard.markup import dim, link, tag
from zoowatch.dashboard.views import (
    compare,
    coverage,
    job,
    matrix,
    model,
    overview,
    passes,
    regression,
    runs,
    scoreboard,
)
from zoowatch.dashboard.visit import Source, Visit
from zoowatch.dashboard.widgets import commands
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.zoo.config import load_config
from zoowatch.zoo.history import History
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import recording_day
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.store.runs import Run
from zoowatch.zoo.support.errors import UserError

REFRESH_SECONDS = 5
VIEWS: dict[str, Callable[[History], None]] = {
    "overview": overview.show,
    "matrix": matrix.show,
    "passes": passes.show,
    "model": model.show,
    "compare": compare.show,
    "coverage": coverage.show,
    "scoreboard": scoreboard.show,
    "runs": runs.show,
    "regression": regression.show,
    "job": job.show,
}
_UNLISTED = ("regression", "job")
# The parameters that choose among one compiler's builds and jobs, and so go when it changes.
_OF_A_COMPILER = ("line", "until", "old", "new", "build", "model", *scoreboard.COLUMNS)


@st.cache_resource(max_entries=4, show_spinner=False)
def _history(
    path: str, scope: Scope, config: str | None, stamp: object, _source: Source
) -> History:
    """Loads the history once for each key. Streamlit leaves `_source` out of that key."""
    loaded = load_config(_source.config) if _source.config else None
    return History(Store(_source.store), scope, loaded)


def _history_of(source: Source, scope: Scope, stamp: object) -> History:
    return _history(str(source.store), scope, str(source.config), stamp, source)


def _stamp(source: Source) -> object:
    """Returns a value that changes whenever a page may have to.

    That includes the date, as an acknowledgement lapses with it.
    """
    config_time = None
    if source.config and source.config.exists():
        config_time = source.config.stat().st_mtime_ns
    return Store(source.store).stamp(), config_time, datetime.now(UTC).date()


@st.fragment(run_every=REFRESH_SECONDS)
def _follow(source: Source, stamp: object, run: Run | None, state: str | None, href: str) -> None:
    """Shows how `run` is doing, and redraws the page once `stamp` or the run's `state` is old.

    A run that was killed writes nothing more, so its state changes by the clock alone.
    """
    if _stamp(source) != stamp or (run and run.state != state):
        st.rerun()
    if day := recording_day(Store(source.store)):
        markup.show(dim(f"Recorded results, exported on {day}"))
    elif run:
        markup.show(dim(link(runs.run_sentence(run), href)))


def _navigation(current: str) -> None:
    links = []
    for name in VIEWS:
        if name not in _UNLISTED:
            aria_current = "page" if name == current else None
            links.append(
                tag("a", name.capitalize(), href=address.to(name), aria_current=aria_current)
            )
    markup.show(tag("nav", tag("b", "zoowatch"), *links, data_pages=" ".join(VIEWS)))


def _cleared_by(filter_name: str, page: str) -> list[str]:
    """Returns the parameters of `page` that are dropped when that filter changes."""
    names: list[str] = []
    if filter_name == "compiler" and page not in _UNLISTED:
        names += _OF_A_COMPILER
    if page == "model":
        names += ["model", "pipeline", "target", "line"]
    return names


def _choose_scope(history: History, page: str) -> Scope:
    """Draws the filters that are set or that leave a choice, and returns what they select."""
    choices = {"compiler": sorted({line.compiler for line in history.lines})}
    choices |= trends.scope_choices(history.store)
    chosen = {}
    with controls() as row:
        for name in address.filter_names():
            # A regression's page offers only to drop the filters with which it was opened.
            if address.given(name) or (len(choices[name]) > 1 and page not in _UNLISTED):
                options = {"": f"All {name}s"} | {value: value for value in choices[name]}
                value = row.choice(name.capitalize(), name, options, clears=_cleared_by(name, page))
                chosen[name] = value or None
    chosen.pop("compiler", None)  # It selects lines of builds, and not jobs.
    return Scope(**chosen)


def _show(page: str, source: Source) -> None:
    stamp = _stamp(source)
    with st.container(horizontal=True, vertical_alignment="center", key="top"):
        _navigation(page)
        history, last_run = None, None
        try:
            if Store(source.store).exists():
                history = _history_of(source, Scope(), stamp)
                last_run = history.last_run
        finally:  # A config that is being edited may be mended by the next look.
            _follow(
                source, stamp, last_run, last_run.state if last_run else None, address.to("runs")
            )
    if history is None or not history.builds:
        markup.title("There are no results yet")
        markup.show(f"The store {source.named} is missing or empty.")
        markup.show("Run this command, and its results will appear here:")
        commands.show(["run", "smoke", "--build", "tvm@0.26.0", "--build", "tvm@0.27.0.post1"])
        return
    history = _history_of(source, _choose_scope(history, page), stamp)
    notices = st.empty()
    VIEWS[page](history)
    if stale := visit.current.get().stale:
        texts = [f"Its {what}, {value}, is not among the choices here. " for what, value in stale]
        with notices:
            _stale_banner(*texts, "The default is shown.")


def _stale_banner(*content: object) -> None:
    markup.banner(palette.ORANGE, tag("b", "This link is stale. "), *content)


def draw(page: str, source: Source) -> None:
    # Unlike st.query_params, this belongs to one drawing alone.
    context = get_script_run_ctx()
    query = context.query_string if context else ""
    visit.current.set(Visit(source, page, dict(parse_qsl(query))))
    try:
        _show(page, source)
    except address.Stale as reason:
        _stale_banner(reason, " ", link("Go to the overview", address.to("overview")))
    except UserError as error:
        markup.banner(palette.VERMILION, "The store or the config cannot be read. ", str(error))
    address.mark_drawn(query)
