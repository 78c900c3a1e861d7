import random
import subprocess
import sys
import time

import duckdb
import pytest

from tests.support.project import wait_until
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.store import connections, migrations
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.queries import known_jobs, user_query
from zoowatch.zoo.support.errors import UserError

JOB = dict.fromkeys(
    ["key", "pairing", "model", "model_id", "build", "build_id", "pipeline", "target"], "j"
)


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "l'été" / "results.duckdb")


def record(*outcomes, **fields):
    passes = [PassRun(0, None, 0, "Fold", "codegen", 0.0)]
    return {
        "jobs": [JOB],
        "attempts": [vars(Attempt("j", Outcome(o), passes=passes, **fields)) for o in outcomes],
    }


def rows(store, query):
    return user_query(store, query)[1]


@pytest.mark.parametrize(
    ("attempts", "outcome"),
    [
        (["pass", "pass"], "pass"),
        (["untested", "error"], "error"),
        (["pass", "untested"], "pass"),
        (["untested"], "untested"),
        (["crash", "crash"], "crash"),
        (["timeout", "untested"], "untested"),
        (["crash", "pass"], "flaky"),
        (["pass", "pass", "mismatch"], "flaky"),
    ],
)
def test_a_result_is_derived_from_its_attempts(store, attempts, outcome):
    store.put(record(*attempts))
    store.ingest()
    assert rows(store, "SELECT outcome, attempts FROM results") == [(outcome, len(attempts))]
    assert rows(store, "SELECT name, verdict FROM passes") == [("Fold", "unchecked")]
    assert known_jobs(store, ["j", "other"]) == (set() if outcome == "untested" else {"j"})


def test_a_record_ingested_twice_counts_once(store):
    same = record("pass")
    for _ in range(2):
        store.put(same)
        store.put(same)
        store.ingest()
    assert rows(store, "SELECT attempts FROM results") == [(1,)]
    assert rows(store, "SELECT count(*) FROM raw.pass_runs") == [(1,)]


def test_a_backlog_that_takes_several_connections_is_ingested_whole(store, monkeypatch):
    monkeypatch.setattr("zoowatch.zoo.store.spool._BATCH_BYTES", 1)
    for _ in range(14):
        store.put(record("pass"))
    store.ingest()
    assert rows(store, "SELECT attempts FROM results") == [(14,)] and not store.spool.waiting()


def test_a_store_with_the_larger_row_groups_of_format_3_takes_more_rows(store):
    with duckdb.connect(store.path, config=connections._SETTINGS) as plain:
        plain.execute("""
            INSERT INTO raw.pass_runs BY NAME
            SELECT 0 AS attempt, n AS seq, 0 AS depth, 'Old' AS name, 'codegen' AS stage,
                0 AS start_ms, 'ok' AS verdict
            FROM range(100000) t(n)
        """)
    store.put(record("pass"))
    store.ingest()
    query = "SELECT name, count(DISTINCT seq) FROM raw.pass_runs GROUP BY name ORDER BY name"
    assert rows(store, query) == [("Fold", 1), ("Old", 100_000)]


def test_what_a_killed_run_spooled_is_found_and_junk_holds_nothing_up(store):
    store.put(record("error", message="bytes that are no text: \udcff"))
    (store.spool.folder / "0.json").write_text('[1, {"attem')
    assert rows(Store.open(store.path), "SELECT outcome FROM results") == [("error",)]
    assert (store.spool.folder / "0.unreadable").exists()


def test_an_older_store_is_migrated_whole_or_not_at_all(store, tmp_path, monkeypatch):
    store.put(record("pass"))
    store.ingest()
    step = tmp_path / f"{migrations.newest_format() + 1:03}.sql"
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, step])
    step.write_text("DELETE FROM raw.attempts; SELECT error('the disk gave out')")
    with pytest.raises(Exception, match="the disk gave out"):
        Store.open(store.path)
    with pytest.raises(UserError, match="older format"):
        rows(store, "FROM results")
    step.write_text("ALTER TABLE raw.attempts ADD COLUMN mood VARCHAR DEFAULT 'calm'")
    assert rows(Store.open(store.path), "SELECT outcome, mood FROM raw.verdicts") == [
        ("pass", "calm")
    ]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM raw.attempts",
        "SELECT 1; DROP VIEW results",
        "COPY results TO '{}/out.csv'",
        "EXPLAIN ANALYZE COPY results TO '{}/out.csv'",
        "ATTACH '{}/out.csv' AS other",
        "INSTALL httpfs",
        "SELECT nonsense",
    ],
)
def test_sql_is_read_only(store, tmp_path, query):
    with pytest.raises(UserError):
        user_query(store, query.format(tmp_path))
    assert not (tmp_path / "out.csv").exists()


WRITER = """
import sys, pathlib
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.store.database import Store
store = Store.create(pathlib.Path(sys.argv[1]))
while True:
    attempt = Attempt("j", "pass", passes=[PassRun(0, None, 0, "Fold", "codegen", 0.0)])
    store.put({"attempts": [vars(attempt)]})
    print(attempt.id, flush=True)
    store.ingest()
"""


def test_killed_writers_beside_a_reader_lose_and_double_nothing(store):
    chance, spooled = random.Random(0), set()
    for _ in range(4):
        command = [sys.executable, "-c", WRITER, store.path]
        writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
        try:
            count = "SELECT count(*) FROM raw.attempts"
            goal = rows(store, count)[0][0] + 6
            wait_until(lambda: rows(store, count)[0][0] >= goal)  # noqa: B023
            time.sleep(chance.random() / 5)
        finally:
            for writer in writers:
                writer.kill()
                spooled |= set(writer.communicate()[0].split())
    stored = [id for (id,) in rows(Store.open(store.path), "SELECT id FROM raw.attempts")]
    assert spooled <= set(stored) and len(stored) == len(set(stored))
    assert rows(store, "SELECT count(*) FROM raw.pass_runs") == [(len(stored),)]


DYING_IN_A_CHECKPOINT = """
import os, sys, duckdb
from zoowatch.zoo.store.connections import _SETTINGS
connection = duckdb.connect(sys.argv[1], config=_SETTINGS | {"lock_configuration": False})
connection.execute(f"SET debug_checkpoint_abort = '{sys.argv[2]}'")
connection.execute("INSERT INTO raw.commits (id) VALUES ('kept')")
try:
    connection.execute("CHECKPOINT")
except duckdb.Error:
    os._exit(9)
"""


@pytest.mark.parametrize("moment", ["before_header", "before_truncate"])
def test_a_writer_that_died_in_a_checkpoint_keeps_no_reader_out(store, moment):
    died = subprocess.run([sys.executable, "-c", DYING_IN_A_CHECKPOINT, store.path, moment])
    assert died.returncode == 9
    assert rows(store, "SELECT id FROM raw.commits") == [("kept",)]


def test_a_record_that_does_not_fit_the_tables_holds_nothing_up(store):
    for each in [record("pass", stage=7), record("pass"), {"attempts": [{}]}, {"jobs": [{}]}]:
        store.put(each)
    store.ingest()
    assert rows(store, "SELECT outcome, attempts FROM results") == [("pass", 1)]
    assert len(list(store.spool.folder.glob("*.unreadable"))) == 3


@pytest.mark.parametrize(
    ("unknown", "cause"),
    [
        ({"jobs": [JOB | {"colour": "red"}]}, "jobs has no column colour"),
        ({"attempts": [vars(Attempt("j", "pass")) | {"mood": 1}]}, "attempts has no column mood"),
        (record("pass", stages=[{"name": "run", "ms": 1}]), "attempts.stages has no column ms"),
        ({"moods": [{}]}, "no table moods"),
    ],
)
def test_a_field_that_has_no_column_is_refused_and_kept(store, unknown, cause, caplog):
    store.put(unknown)
    store.ingest()
    assert rows(store, "FROM results") == [] and cause in caplog.text
    assert len(list(store.spool.folder.glob("*.unreadable"))) == 1
