import pytest

from tests.support.records import add_commit, add_result, job_key, label
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, UsedFunctions
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import export_results, import_results
from zoowatch.zoo.store.inheriting import Edits, untouched_by
from zoowatch.zoo.store.packing import pack

FILE = 'it\'s "é", a.py'
FOOTPRINTS = {
    "one": ([FILE], UsedFunctions([], [9], [1])),
    "two": ([FILE], UsedFunctions([], [9], [2])),
    "idle": ([FILE], UsedFunctions([], [], [])),
    "reader": ([FILE], UsedFunctions([FILE], [], [])),
    "elsewhere": (["b.py"], UsedFunctions(["b.py"], [], [])),
    # As format 3 has them.
    "files": ([FILE], None),
    "other files": (["b.py"], None),
    "unknown": (None, None),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store.create(tmp_path_factory.mktemp("footprints") / "results.duckdb")
    add_commit(store, 0, -1, 0)
    for model, (files, used) in FOOTPRINTS.items():
        rows = pack(Attempt(model, Outcome.PASS, touched=files, functions=used)).footprints
        store.put({"footprints": rows.values()})
        add_result(store, model, 0, "P", footprint=next(reversed(rows), None))
    store.ingest()
    return store


def reached(store, edits):
    kept = untouched_by(store, [job_key(model, 0) for model in FOOTPRINTS], edits, label(0))
    return {model for model in FOOTPRINTS if job_key(model, 0) not in kept}


@pytest.mark.parametrize(
    ("edits", "models"),
    [
        (Edits(), set()),
        (Edits([FILE]), {"reader", "files"}),
        (Edits([FILE], [], [1, 3]), {"reader", "files", "one"}),
        (Edits([FILE], [], [9]), {"reader", "files", "one", "two"}),
        (Edits([FILE], [FILE]), {"reader", "files", "one", "two", "idle"}),
    ],
)
def test_whom_edits_reach(store, edits, models):
    assert reached(store, edits) == {"unknown", *models}


def test_the_export_of_one_build_has_its_whole_footprints(store, tmp_path):
    export_results(store, tmp_path / "export", [label(0)], share=False)
    copy = Store.create(tmp_path / "results.duckdb")
    import_results(copy, tmp_path / "export")
    assert reached(copy, Edits([FILE], [], [1])) == {"unknown", "reader", "files", "one"}
