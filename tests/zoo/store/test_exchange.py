import json
import shutil

import pyarrow.parquet
import pytest

from tests.support.project import ROOT
from tests.support.records import add_commit, add_result
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.store import migrations
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import MANIFEST, export_results, import_results, read_manifest
from zoowatch.zoo.store.queries import results_of, stored_builds, user_query
from zoowatch.zoo.support.errors import UserError

OLD, NEW = "tvm@0.25.0.post1", "tvm@0.26.0"
EXAMPLE = ROOT / "data/examples/qnn"


def everything(project, *flags):
    views = [
        "FROM results ORDER BY job",
        "FROM passes ORDER BY job, seq",
        "FROM builds ORDER BY build",
    ]
    return [project.json("sql", query, *flags) for query in views]


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_round_trip_keeps_everything_and_a_second_import_adds_nothing(releases, project):
    folder = project.folder / "it's [an] export"
    releases.zoowatch("export", folder)
    assert project.json("import", folder) == {"imported": 16, "known": 0, "restored": 0}
    assert project.json("import", folder) == {"imported": 0, "known": 16, "restored": 0}
    assert everything(project) == everything(releases) == everything(project, "--store", folder)


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_exports_of_single_builds_merge_and_a_shared_one_still_diffs(releases, project):
    for build in (NEW, OLD):
        releases.zoowatch("export", project.folder / build, "--share", "--build", build)
        assert project.json("import", build)["imported"] == 8

    def groups(of):
        return [
            (g["kind"], g["pass"], g["models"])
            for g in of.json("diff", NEW, OLD, expect=1)["regressions"]
        ]

    assert groups(project) == groups(releases)
    query = "SELECT job, count(*), sum(self_cpu_ms)::INT FROM passes GROUP BY job ORDER BY job"
    assert project.sql(query) == releases.sql(query)


@pytest.fixture
def private(tmp_path):
    """A store with the word "secret" wherever a fork's private text can get to."""
    store = Store.create(tmp_path / "private.duckdb")
    texts = [
        "Cannot type R.add(secret, x) in /home/secret/a.cc\nsecret",
        "Unbound in fn (%secret) {}",
    ]
    attempts = [
        Attempt(
            "j",
            outcome,
            message=message,
            wrong="values" if outcome == Outcome.MISMATCH else None,
            diagnostic="secret",
            log="secret",
            host="secret",
            faults=[
                {"pass_name": "Fold", "checker": "relax", "diagnostic": texts[1], "usual": False}
            ],
            passes=[PassRun(0, None, 0, "Fold", "codegen", 0.0, diagnostic="secret")],
        )
        for outcome, message in [
            *((Outcome.ERROR, text) for text in texts),
            (Outcome.MISMATCH, "wrong values: the script's check failed: secret"),
            (Outcome.UNTESTED, "The build is broken. make secret exited"),
        ]
    ]
    named = dict.fromkeys(["subject", "author", "link"], "secret")
    told = named | {"problem": "secret", "log": "secret"}
    job = dict.fromkeys(
        ["key", "pairing", "model", "model_id", "build", "build_id", "pipeline", "target"], "j"
    )
    store.put(
        {
            "runs": [{"id": "r", "command": "secret", "host": "secret"}],
            "builds": [
                {
                    "id": "j",
                    "label": "j",
                    "pr": 7,
                    "packages": {"a": "https://secret/a.whl"},
                    **told,
                }
            ],
            "jobs": [job | {"origin": "/secret"}],
            "attempts": list(map(vars, attempts)),
            "searches": [
                {"id": "s", "findings": [{"pr": 7, "note": "secret", "message": texts[0], **named}]}
            ],
        }
    )
    store.ingest()
    return store


@pytest.mark.parametrize("share", [False, True])
def test_sharing_leaves_out_every_private_text(private, tmp_path, share):
    export_results(private, tmp_path / "out", [], share)
    tables = [
        pyarrow.parquet.read_table(file).to_pylist()
        for file in (tmp_path / "out").glob("*.parquet")
    ]
    assert ("secret" in repr(tables)) != share
    assert "'pr': 7" in repr(tables) and "Fold" in repr(tables)


def test_a_shared_export_does_not_wipe_the_store_that_it_came_from(private, tmp_path):
    export_results(private, tmp_path / "out", [], share=True)
    assert import_results(private, tmp_path / "out") == (0, 0)
    with pytest.raises(UserError, match="export for sharing"):
        export_results(private, tmp_path / "out", [], share=False)
    assert user_query(private, "SELECT subject FROM builds")[1] == [("secret",)]


def test_an_earlier_export_is_replaced_only_if_nothing_is_lost(private, tmp_path):
    folder, other = tmp_path / "out", Store.create(tmp_path / "other.duckdb")
    for store in (other, private, private):
        export_results(store, folder, [], share=False)
    with pytest.raises(UserError, match="4 attempts that this one lacks"):
        export_results(other, folder, [], share=False)
    with pytest.raises(UserError, match="that --share leaves out"):
        export_results(private, folder, [], share=True)
    assert import_results(other, folder) == (4, 0)
    assert user_query(other, "SELECT DISTINCT log FROM raw.attempts")[1] == [("secret",)]


def test_an_export_that_an_earlier_release_wrote_can_be_replaced(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "out")
    store = Store.create(tmp_path / "results.duckdb")
    import_results(store, folder)
    manifest = export_results(store, folder, [], share=read_manifest(folder)["shared"])
    assert {file.stem for file in folder.glob("*.parquet")} == manifest["rows"].keys()


def test_an_export_of_an_older_format_is_migrated(private, tmp_path, monkeypatch):
    export_results(private, tmp_path / "out", [], share=False)
    step = tmp_path / f"{migrations.newest_format() + 1:03}.sql"
    step.write_text("ALTER TABLE raw.pass_runs ADD COLUMN mood VARCHAR DEFAULT 'calm'")
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, step])
    newer = Store.create(tmp_path / "newer.duckdb")
    assert import_results(newer, tmp_path / "out") == (4, 0)
    assert user_query(newer, "SELECT DISTINCT mood FROM raw.pass_runs")[1] == [("calm",)]


def test_what_is_not_a_whole_export_is_refused_and_nothing_is_imported(private, tmp_path):
    folder, other = tmp_path / "out", Store.create(tmp_path / "other.duckdb")
    with pytest.raises(UserError, match="holds other things"):
        export_results(private, tmp_path, [], share=False)
    with pytest.raises(UserError, match="not a whole export"):
        import_results(other, tmp_path)
    manifest = export_results(private, folder, [], share=False)
    (folder / "pass_runs.parquet").write_text("cut")
    with pytest.raises(UserError, match=r"pass_runs\.parquet"):
        import_results(other, folder)
    (folder / MANIFEST).write_text(json.dumps(manifest | {"format": 999}))
    with pytest.raises(UserError, match="newer zoowatch"):
        import_results(other, folder)
    assert user_query(other, "FROM raw.attempts")[1] == []


def test_the_recorded_example_opens_and_holds_its_two_answers(project):
    assert sum(file.stat().st_size for file in EXAMPLE.iterdir()) < 2_000_000
    rows = project.json("sql", "SELECT fix, pr, pass FROM culprits ORDER BY pr", "--store", EXAMPLE)
    assert [tuple(row.values()) for row in rows] == [
        (False, 6704, "MergeComposite"),
        (True, 7074, "MergeComposite"),
    ]


def test_a_new_test_that_fails_is_a_regression_in_a_shared_export_too(tmp_path):
    ours, theirs = (Store.create(tmp_path / name) for name in ("ours.duckdb", "theirs.duckdb"))
    for index in (0, 1):
        add_commit(ours, index, index - 1, index)
    add_result(
        ours, "test_new", 0, "S", message="This build has no such test.", cause="no-such-test"
    )
    add_result(ours, "test_new", 1, "E")
    ours.ingest()
    export_results(ours, tmp_path / "out", [], share=True)
    import_results(theirs, tmp_path / "out")
    for store in (ours, theirs):
        sides = (results_of(store, [build]) for build in stored_builds(store))
        assert diff_results(*sides).verdict() == "regressions"
