"""The frame around every page: the navigation and the filters."""

from collections.abc import Callable
from urllib.parse import parse_qsl, urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from zoowatch.dashboard import address, markup, palette, visit
from zoowatch.dashboard.following import Drawing, follow, history_of, stamp_of
from zoowatch.dashboard.markup import link, tag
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
from zoowatch.zoo.history import History
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.errors import UserError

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
_OF_A_COMPILER = (
    "line", "until", "old", "new", "build", "model", "outcome", "failure", *scoreboard.COLUMNS,
)  # fmt: skip


def _navigation(current: str) -> None:
    links = []
    for name in VIEWS:
        if name not in _UNLISTED:
            kept = address.kept_for(name)
            links.append(
                tag(
                    "a",
                    name.capitalize(),
                    href=address.to(name, **{key: address.given(kept[key]) for key in kept}),
                    aria_current="page" if name == current else None,
                    data_key=name,
                    data_keeps=urlencode(kept),
                )
            )
    name = tag("b", "zoowatch")
    markup.show(tag("nav", name, *links, data_page=current, data_pages=" ".join(VIEWS)))


def _cleared_by(filter_name: str, page: str) -> list[str]:
    """Returns the parameters of `page` that are dropped when that filter changes."""
    names: list[str] = []
    if filter_name == "compiler" and page not in _UNLISTED:
        names += _OF_A_COMPILER
    if filter_name == "compiler" and page == "passes":
        names.append("name")
    if page == "model":
        names += ["model", "pipeline", "target"]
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


def _show(page: str, drawing: Drawing) -> None:
    source = drawing.source
    history = None
    with st.container(horizontal=True, vertical_alignment="center", key="top"):
        _navigation(page)
        try:
            if Store(source.store).exists():
                history = history_of(drawing, Scope())
                drawing.run = history.last_run
                drawing.run_state = drawing.run.state if drawing.run else None
        finally:  # A config that is being edited may be mended by the next look.
            follow(drawing, address.to("runs"))
    if history is None or not history.builds:
        markup.title("There are no results yet")
        markup.show(f"The store {source.named} is missing or empty.")
        if not source.named.is_dir():  # An export is only read.
            markup.show("Run this command, and its results will appear here:")
            commands.show(["run", "smoke", "--build", "tvm@0.26.0", "--build", "tvm@0.27.0.post1"])
        return
    history = history_of(drawing, _choose_scope(history, page))
    notices = st.container()
    line = address.given("line")
    if line and line not in [known.name for known in history.lines]:
        visit.current.get().stale.append(("history", line))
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
    drawing = Drawing(source, stamp_of(source))
    mark = st.container(key="mark")
    try:
        _show(page, drawing)
    except address.Stale as reason:
        _stale_banner(reason, " ", link("Go to the overview", address.to("overview")))
    except UserError as error:
        markup.banner(palette.VERMILION, "The store or the config cannot be read. ", str(error))
    finally:  # A page that has failed follows the store too.
        drawing.end()
        with mark:
            address.mark_drawn(query)
