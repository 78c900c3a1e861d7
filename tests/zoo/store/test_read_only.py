"""Commands that read do their work on a read-only store. Those that write refuse it at once."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.kept_stores import copy_kept_store
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.migrations import newest_format

NEWEST = f"{newest_format():03}"


def obey_file_modes():
    """Give up, in this thread alone, the capability by which root writes to any file."""
    libc = ctypes.CDLL(None)
    header = (ctypes.c_uint32 * 2)(0x20080522, 0)  # The version of the call, and "this thread".
    sets = (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    for effective_or_permitted in (0, 1):
        sets[effective_or_permitted] &= ~0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
    assert libc.capset(header, sets) == 0


@pytest.fixture
def as_user(project):
    with ThreadPoolExecutor(1, initializer=obey_file_modes) as thread:
        yield lambda *words, **options: thread.submit(project.zoowatch, *words, **options).result()
    project.store.parent.chmod(0o755)


def kept_store(project, name):
    copy_kept_store(name, project.store)
    Store(project.store).spool.folder.mkdir()
    project.write(f"{project.store}.lock", "")


@pytest.mark.parametrize(
    ("name", "part", "mode"),
    [
        (NEWEST, "data", 0o555),
        (NEWEST, "data/results.duckdb", 0o444),
        (NEWEST, "data/results.duckdb.spool", 0o555),
        (NEWEST, "data/results.duckdb.lock", 0o000),
        ("004", "data/results.duckdb", 0o444),
    ],
)
def test_writers_name_the_obstacle_and_readers_work(project, as_user, name, part, mode):
    kept_store(project, name)
    (project.folder / part).chmod(mode)
    content = project.store.read_bytes()

    as_user("export", "exported")
    assert "acme" in as_user("sql", "SELECT build FROM results").stdout
    for words in [
        ["run", "smoke"],
        ["watch", "--once", "--follow=tvm@installed"],
        ["import", "exported"],
        ["prune"],
        ["ack", "0123456789ab", "--reason=In hand"],
    ]:
        error = as_user(*words, expect=2).stderr
        assert f"Get the right to write to {project.folder / part}, or" in error, words
    assert project.store.read_bytes() == content
    assert not Store(project.store).spool.waiting()


@pytest.mark.parametrize("name", [NEWEST, "004"])
def test_what_waits_in_the_spool_is_shown_or_said_to_be_left_out(project, as_user, name, caplog):
    kept_store(project, name)
    Store(project.store).put({"commits": [{"id": "waiting", "parent": None}]})
    project.store.chmod(0o444)
    shown = as_user("sql", "SELECT id FROM raw.commits WHERE id = 'waiting'")
    is_told = "leaves out the results" in shown.stderr + caplog.text
    assert ("waiting" in shown.stdout, is_told) == (name == "004", name == NEWEST)


def test_a_scheduled_watch_checks_its_own_lock_before_it_waits(project, as_user):
    kept_store(project, NEWEST)
    project.write(f"{project.store}.round", "").chmod(0o444)
    error = as_user("watch", "--follow=tvm@installed", expect=2).stderr
    assert f"write to {project.store}.round, or" in error
