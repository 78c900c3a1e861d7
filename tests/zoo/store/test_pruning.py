import os

import pytest

from tests.support.records import add_commit, add_history, add_result, job_key, label
from zoowatch.zoo.history import History
from zoowatch.zoo.records.results import PassRun
from zoowatch.zoo.store.database import Store

DAY = 86_400 * 10**6


@pytest.fixture
def store(project):
    """A build a day, long ago. One model breaks on the second."""
    store = Store.create(project.store)
    passes = [
        PassRun(n, None, 0, f"Pass{n}", "codegen", n / 7, 1, n / 3, "ok") for n in range(20_000)
    ]
    for day in range(4):
        add_commit(store, day, day - 1, day)
        for model, letter in [("fine", "P"), ("broken", "E" if day else "P")]:
            add_result(store, model, day, letter, passes=passes, finished_at=day * DAY)
    store.ingest()
    return store


def test_pruning_keeps_outcomes_regressions_failures_and_the_last_builds(project, store):
    def state():
        found = History(Store.open(store.path)).regressions()
        rows = project.sql("SELECT * EXCLUDE (pruned) FROM results ORDER BY ALL")
        return rows, [(each.signature_id, each.models, each.onset.span) for each in found]

    before = state()
    assert len(before[1]) == 1
    assert project.json("prune", "--keep", "1", "--dry-run")["pass_runs"] == 4 * 20_000
    assert project.json("prune", "--keep", "0", "--older-than", "99999d")["pass_runs"] == 0
    done = project.json("prune", "--keep", "1")
    assert done["pass_runs"] == 4 * 20_000 and done["bytes"] < done["bytes_before"]
    assert state() == before

    left = project.sql("SELECT DISTINCT model, build FROM passes")
    kept = {("fine", label(3)), *(("broken", label(day)) for day in (1, 2, 3))}
    assert {(row["model"], row["build"]) for row in left} == kept
    assert "zoowatch prune" in project.zoowatch("show", "fine", "--build", label(0)).stdout

    add_result(store, "new", 3, "P")  # The copy is a whole store, and takes more.
    assert project.sql("SELECT count(*) AS n FROM results") == [{"n": 9}]


def test_an_export_undoes_it_and_is_not_overwritten(project, store):
    query = (
        "SELECT job, pruned, sum(seq) AS n FROM results LEFT JOIN passes USING (job) GROUP BY ALL"
    )
    before = project.sql(f"{query} ORDER BY job")
    project.zoowatch("export", "backup")
    assert "write 90d" in project.zoowatch("prune", "--older-than", "90", expect=2).stderr
    assert "is an export" in project.zoowatch("prune", "--store", "backup", expect=2).stderr
    project.zoowatch("prune", "--keep", "1")
    assert "since been pruned" in project.zoowatch("export", "backup", expect=2).stderr
    assert [project.json("import", "backup")["restored"] for _ in range(2)] == [4, 0]
    assert project.sql(f"{query} ORDER BY job") == before


def test_old_bundles_go_unless_their_regression_is_open_or_someone_works_in_them(project):
    store = add_history(Store.create(project.store), fixed="PEPPP", edited="PPFPP", open="PPPUU")
    folders = {}
    for model, build in [("fixed", 1), ("edited", 2), ("open", 3)]:
        kind = "unsupported" if model == "open" else "error"
        (regression,) = (each.id for each in History(store).regressions() if model in each.models)
        row = {"id": regression, "regression": regression, "kind": kind, "title": model}
        store.put({"bundles": [row | {"job": job_key(model, build), "packed": "", "made_at": DAY}]})
        folders[model] = store.path.parent / "bundles" / regression
    folders["named"] = store.path.parent / "bundles/mine"
    for folder in folders.values():
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    (folders["edited"] / "notes.txt").touch()
    store.ingest()

    def bundles():
        return {row["title"] for row in project.sql("SELECT title FROM raw.bundles")}

    project.zoowatch("export", "backup")
    assert project.json("prune")["bundles"] == 0  # They are of the last ten builds.
    assert "2 bundles to remove" in project.zoowatch("prune", "--keep", "0", "--dry-run").stdout
    assert project.json("prune", "--keep", "0")["bundles"] == 2
    assert bundles() == {"open"}
    assert [name for name, folder in folders.items() if not folder.exists()] == ["fixed"]
    assert "bundles that have since" in project.zoowatch("export", "backup", expect=2).stderr
    project.zoowatch("import", "backup")
    assert len(bundles()) == 3
