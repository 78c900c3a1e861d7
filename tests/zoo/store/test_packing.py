import json
import pickle
from dataclasses import replace

from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.store import recorder, spool
from zoowatch.zoo.store.packing import pack, unpack
from zoowatch.zoo.store.queries import detail_of, user_query
from zoowatch.zoo.store.recorder import Recorder

PASSES = [
    PassRun(0, None, 0, "Séquence", "codegen", -0.25),
    PassRun(1, 0, 1, "", None, 1 / 3, 2e-9, 0.0, "failed", 'a "\0"\nÿ', "ab12", False),
    PassRun(2, 0, 1, "Fold", "codegen", 7.0, 1.5, 1.25, "ok", None, "ab12", True),
]


def standing(store):
    store.ingest()
    return dict(user_query(store, "SELECT job, outcome FROM derived.standing")[1])


def test_unpacking_gives_the_same_attempt():
    attempt = Attempt("j", Outcome.ERROR, message="a\nb", passes=PASSES, frozen=False)
    assert repr(unpack(pickle.loads(pickle.dumps(pack(attempt))))) == repr(attempt)


def test_each_attempt_of_a_file_keeps_its_own_pass_runs(store):
    runs = {"a": PASSES, "b": [], "c": PASSES[2:], "d": PASSES[:2]}
    attempts = [Attempt(job, Outcome.PASS, passes=own) for job, own in runs.items()]
    Recorder(store, "run").add_attempts([*map(pack, attempts[:2]), *attempts[2:]])
    assert len(store.spool.waiting()) == 1
    store.ingest()
    assert {job: detail_of(store, job).passes for job in runs} == runs


def test_the_spool_of_format_3_is_ingested(store):
    row = {"id": "1", "job": "j", "outcome": "pass", "passes": [run[:11] for run in PASSES]}
    store.spool.folder.mkdir()
    (store.spool.folder / "0.json").write_text(json.dumps([3, {"attempts": [row]}]))
    store.ingest()
    assert detail_of(store, "j").passes == [run._replace(changed=None) for run in PASSES]


def test_an_attempt_that_does_not_fit_costs_only_its_own_job(store):
    good = Attempt("flaky", Outcome.PASS, passes=PASSES)
    bad = Attempt("flaky", Outcome.CRASH, stage=7)
    others = [replace(good, job=job, id=job) for job in "abc"]
    Recorder(store, "run").add_attempts([others[0], bad, good, *others[1:]])
    assert standing(store) == dict.fromkeys("abc", "pass")
    assert len(list(store.spool.folder.glob("*.unreadable"))) == 1


def test_a_file_without_its_end_is_set_aside(store):
    Recorder(store, "run").add_attempts([Attempt("j", Outcome.PASS, passes=PASSES)])
    (file,) = store.spool.waiting()
    file.write_bytes(file.read_bytes()[:-1])
    assert standing(store) == {}
    assert file.with_suffix(".unreadable").exists()


def test_many_attempts_go_in_parts_that_keep_a_job_together(store, monkeypatch):
    monkeypatch.setattr(recorder, "_ROWS_IN_A_FILE", 2)
    monkeypatch.setattr(spool, "_BATCH_BYTES", 1)
    Recorder(store, "run").add_attempts(Attempt(job, Outcome.PASS) for job in "abbcd")
    batches = [store.spool.read(file).tables["attempts"] for (file,) in store.spool.batches()]
    assert [[row["job"] for row in rows] for rows in batches] == [list("abb"), list("cd")]
    assert standing(store) == dict.fromkeys("abcd", "pass")
