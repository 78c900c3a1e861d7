"""Keeps a page in step with the store.

A poll only looks at the store's file, and says that a new drawing is due. The browser starts it,
in navigation.js, since only the browser knows whether the user has gone elsewhere meanwhile.

Streamlit tells elements apart by their position, so one loses its state when another appears above
it. Put boxes above what comes and goes.
"""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from zoowatch.dashboard import markup
from zoowatch.dashboard.markup import dim, link, tag
from zoowatch.dashboard.views.runs import run_sentence
from zoowatch.dashboard.visit import Source
from zoowatch.zoo.config import load_config
from zoowatch.zoo.history import History
from zoowatch.zoo.reports.overview import state_of
from zoowatch.zoo.store.database import Connection, Store
from zoowatch.zoo.store.exchange import recording_day
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.store.runs import Run, all_runs_ended
from zoowatch.zoo.support.words import duration

POLL_SECONDS = 5
# After a drawing, a page rests for this many times the CPU time that the server used meanwhile.
# So following takes at most a quarter of a core from the run that is being followed.
REST_FACTOR = 4
_MOST_SCOPES = 3


def stamp_of(source: Source) -> object:
    """Returns a value that changes whenever a page may have to.

    That includes the date, as an acknowledgement lapses with it.
    """
    config_time = None
    if source.config and source.config.exists():
        config_time = source.config.stat().st_mtime_ns
    store = Store(source.store)
    return store.stamp(), all_runs_ended(store), config_time, datetime.now(UTC).date()


@dataclass
class Drawing:
    """What a page was drawn from, and when it may be drawn again."""

    source: Source
    stamp: object
    run: Run | None = None
    run_state: str | None = None
    began: float = field(default_factory=time.monotonic)
    cpu_before: float = field(default_factory=time.process_time)
    rests_until: float | None = None  # None until it has ended

    def end(self) -> None:
        cost = time.process_time() - self.cpu_before
        self.rests_until = time.monotonic() + REST_FACTOR * cost

    def is_outdated(self) -> bool:
        # A run that was killed on another host is told by its silence, and so by the clock alone.
        if self.run and self.run.state != self.run_state:
            return True
        return stamp_of(self.source) != self.stamp


class _YieldingStore(Store):
    """A store whose reading ends a drawing that a click has overtaken, to leave it the cores."""

    @contextmanager
    def reading(self, alone: bool = False) -> Iterator[Connection]:
        if context := get_script_run_ctx(suppress_warning=True):
            context.yield_check()
        with super().reading(alone) as connection:
            yield connection


def history_of(drawing: Drawing, scope: Scope) -> History:
    """Returns the history in `scope`, which all pages and tabs share until the store changes."""
    source = drawing.source
    whole, within = _loaded(str(source.store), str(source.config), drawing.stamp, source)
    return whole if scope == Scope() else within(scope)


@st.cache_resource(max_entries=1, show_spinner=False)
def _loaded(
    path: str, config: str, stamp: object, _source: Source
) -> tuple[History, Callable[[Scope], History]]:
    """Loads the history once for each key. Streamlit leaves `_source` out of that key."""
    gc.collect()  # The server seldom collects by itself, and earlier histories are large.
    loaded = load_config(_source.config) if _source.config else None
    history = History(_YieldingStore(_source.store), config=loaded)
    return history, lru_cache(maxsize=_MOST_SCOPES)(history.within)


def prepare(source: Source) -> None:
    """Finds the regressions and the newest verdict before anyone waits for them."""
    with suppress(Exception):  # The first page will meet the same trouble, and say what it is.
        if Store(source.store).exists():
            history = history_of(Drawing(source, stamp_of(source)), Scope())
            history.regressions()
            if history.lines:
                state_of(history, history.likeliest(history.lines))


@st.fragment(run_every=POLL_SECONDS)
def follow(drawing: Drawing, runs_page: str) -> None:
    """Shows how the last run is doing, and at each poll whether `drawing` is out of date."""
    parts = []
    if day := recording_day(Store(drawing.source.store)):
        parts.append(dim(f"Recorded results, exported on {day}"))
    elif drawing.run:
        parts.append(dim(link(run_sentence(drawing.run), runs_page)))
    if drawing.rests_until is not None:
        now = time.monotonic()
        due = None
        if drawing.is_outdated():
            age = duration(now - drawing.began)
            parts.append(tag("div", f"This page is {age} old. An update follows.", class_="behind"))
            due = "yes" if now >= drawing.rests_until else None
        parts.append(tag("span", id="polled", data_key=str(now), data_due=due))
    markup.show(*parts)
