"""The real commands in this process, on a store that stays open, and with kills on demand."""

import contextlib
import functools
import io
import json
import os
import pickle
from importlib import metadata
from unittest import mock

import duckdb
import typer

from tests.support.nights.clock import Clock
from tests.support.nights.compiler import Machines, MadeUpCommits
from zoowatch.runners.bisect import tester
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.cli.main import app
from zoowatch.runners.reduce import blame
from zoowatch.runners.sweep import ancestry, patches
from zoowatch.runners.sweep.executor import Executor
from zoowatch.runners.watch.webhooks import Undelivered, Webhook
from zoowatch.zoo.store import connections, ingest, rows
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.migrations import migrate_store, newest_format
from zoowatch.zoo.support.errors import Untestable, UserError

CONFIG = """
compilers.acme = { runner = "tvm", repo = "acme" }
models.zoo.path = "zoo"
watch.follow = "acme@git:main"
latency.confirm = false
webhooks.team.url = "http://127.0.0.1:1/never-called"
"""


# Reading them takes a tenth of a command's time.
_entry_points = functools.cache(metadata.entry_points)


class Killed(BaseException):
    pass


@functools.cache
def _command():
    return typer.main.get_command(app)


@contextlib.contextmanager
def patched(stand_ins):
    with contextlib.ExitStack() as stack:
        for patch in stand_ins:
            stack.enter_context(mock.patch.object(*patch))
        yield


def _answers_kept_until_a_write():
    """Planning a query takes far longer than running it, and a command repeats many."""
    batches, writing = rows._batches, Store.writing
    kept, writers = {}, []

    def kept_rows(connection, *query):
        key = repr(query)
        if writers or key not in kept:
            kept[key] = pickle.dumps(list(batches(connection, *query)))
        return iter(pickle.loads(kept[key]))

    @contextlib.contextmanager
    def forgetting(store, *arguments, **options):
        with writing(store, *arguments, **options) as connection:
            writers.append(connection)
            try:
                yield connection
            finally:
                writers.pop()
                kept.clear()

    return [(rows, "_batches", kept_rows), (Store, "writing", forgetting)]


@functools.cache
def _migrated():
    """One store serves a process, as the migrations would take a tenth of each history's time."""
    connection = duckdb.connect(config=connections._SETTINGS | {"threads": 1})
    connection.execute("CREATE TABLE zoowatch_format AS SELECT 0 AS version")
    migrate_store(connection, 0, newest_format())
    return connection


def _emptied_store():
    connection = _migrated().cursor()
    query = "SELECT schema_name, table_name, sql FROM duckdb_tables() WHERE schema_name != 'main'"
    for schema, table, create in connection.execute(query).fetchall():
        connection.execute(f"DROP TABLE {schema}.{table}; {create}")
    return connection


@contextlib.contextmanager
def store_in_memory(folder):
    """Work in `folder`. Opening its store's file for every query would be most of the time."""
    (folder / "data").mkdir(exist_ok=True)
    (folder / "data/results.duckdb").write_text("Its tables are in memory.")
    connection = _emptied_store()
    schema = functools.cache(functools.partial(ingest._schema, connection))
    stand_ins = [
        (Store, "_connect", lambda *_, **__: connection.cursor()),
        *_answers_kept_until_a_write(),
        (Store, "_format", lambda *_: newest_format()),
        (ingest, "_schema", lambda _, table: schema(table)),
        (metadata, "entry_points", _entry_points),
        (os, "fsync", lambda _: None),
    ]
    with connection, patched(stand_ins), contextlib.chdir(folder):
        yield


def run_for_json(*arguments):
    """Return the command's exit status and its JSON."""
    out = io.StringIO()
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
            status = _command().main([*arguments, "--json"], standalone_mode=False)
    except (UserError, Untestable) as error:
        return 2 if isinstance(error, UserError) else 3, {"error": str(error)}
    return int(status or 0), json.loads(out.getvalue())


class Commands:
    def __init__(self, folder, repository):
        self.folder, self.repository, self.machines = folder, repository, Machines(repository)
        self.received, self.hook_is_down = [], False
        self.writes_left = None  # before a kill
        self.clock = Clock()

    @contextlib.contextmanager
    def standing_in(self):
        put = Store.put

        def put_or_die(store, *written):
            self._count_a_write()
            put(store, *written)

        def commits(catalog, name):
            return MadeUpCommits(catalog.compiler(name), self.repository)

        stand_ins = [
            (tester, "RERUNS", 1),  # A made-up job that is flaky shows it at once.
            (Store, "put", put_or_die),
            (Catalog, "_commits", commits),
            (ancestry, "open_repository", lambda _: self.repository),
            (patches, "open_repository", lambda _: self.repository),
            (patches, "read_patch", lambda repository, *ends: repository.patch(*ends)),
            (Executor, "execute", lambda _, jobs, budget: self.machines.execute(jobs)),
            (blame._Trials, "run", mock.Mock(side_effect=Untestable("It makes no trials."))),
            (Webhook, "send", lambda _, event: self._receive(event)),
            *self.clock.patches(),
        ]
        with store_in_memory(self.folder), patched(stand_ins):
            yield self

    def _count_a_write(self):
        if self.writes_left is not None:
            self.writes_left -= 1
            if self.writes_left < 0:
                raise Killed

    def _receive(self, event):
        if self.hook_is_down:
            raise Undelivered("It is down.")
        self.received.append(json.loads(json.dumps(event)))

    def run(self, *arguments):
        """The exit status and the JSON. The status is None after a kill."""
        try:
            return run_for_json(*arguments)
        except Killed:
            return None, None
        finally:
            self.writes_left = None
