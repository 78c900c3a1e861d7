"""Attempts of older formats get their typed facts, by whichever way they arrive."""

import json

import pyarrow.parquet
import pytest

from tests.support.endings import as_format_4_had_them, attempt_at
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.analysis.verdicts.signatures import signature_id, signature_of
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import FACTS
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import MANIFEST, import_results
from zoowatch.zoo.store.queries import known_jobs, results_of

BUILD = Build("b", "acme@1", "acme", "release")


def tables_of(attempts):
    """Each attempt is made twice, so that a death is confirmed."""
    jobs, rows = [], []
    for key, attempt in attempts.items():
        job = dict.fromkeys(["key", "pairing", "model", "model_id", "pipeline", "target"], key)
        jobs.append(job | {"build": BUILD.label, "build_id": BUILD.id})
        rows += [attempt | {"job": key, "id": f"{key} {n}"} for n in range(2)]
    return {"jobs": jobs, "attempts": [row | {"number": n} for n, row in enumerate(rows, 1)]}


def old_store(path, version, tables):
    store = Store.of_format(path, version)
    with store.writing(migrate=False) as connection:
        for table, rows in tables.items():
            schema = connection.sql(f"FROM raw.{table}").to_arrow_table().schema
            connection.register("incoming", pyarrow.Table.from_pylist(rows, schema))
            connection.execute(f"INSERT INTO raw.{table} FROM incoming")
    return store


def in_a_store(folder, version, tables):
    return Store.open(old_store(folder / "results.duckdb", version, tables).path)


def in_a_spool(folder, version, tables):
    store = Store.of_format(folder / "results.duckdb", version)
    attempts = [row | {"passes": 4} for row in tables["attempts"]]
    store.spool.put(tables | {"attempts": attempts}, version, [bytes(4)] * len(attempts))
    return Store.open(store.path)


def in_an_export(folder, version, tables):
    rows = {}
    with old_store(folder / "old.duckdb", version, tables).writing(migrate=False) as connection:
        names = connection.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'raw'")
        for (name,) in names.fetchall():
            table = connection.sql(f"FROM raw.{name}").to_arrow_table()
            pyarrow.parquet.write_table(table, folder / f"{name}.parquet")
            rows[name] = len(table)
    (folder / MANIFEST).write_text(json.dumps({"format": version, "rows": rows}))
    store = Store.create(folder / "results.duckdb")
    import_results(store, folder)
    return store


def results_in(store):
    return {result.model: result for result in results_of(store, [BUILD])}


def endings(message_key):
    return {
        name: {column: then[column] for column in ("outcome", "stage", "pass_name")}
        | {"message": then[message_key], "unreadable": False, "max_error": 0.0}
        for name, then in as_format_4_had_them().items()
    }


def assert_same_signature_ids(results):
    for name, then in as_format_4_had_them().items():
        if then["signature"]:
            assert signature_id(signature_of(results[name])) == then["signature"], name


@pytest.mark.parametrize("arriving", [in_a_store, in_a_spool, in_an_export])
def test_messages_of_format_4_become_the_facts_that_the_probe_sends(arriving, tmp_path):
    results = results_in(arriving(tmp_path, 4, tables_of(endings("message"))))
    assert_same_signature_ids(results)
    for name, result in results.items():
        sent = attempt_at(name)
        for fact in FACTS:
            assert getattr(result, fact) == getattr(sent, fact), (name, fact)


def test_a_shared_export_of_format_4_keeps_its_signatures_and_what_verdicts_read(tmp_path):
    results = results_in(in_an_export(tmp_path, 4, tables_of(endings("shared_message"))))
    assert_same_signature_ids(results)
    for name in ("random", "no tensor", "all NaN", "no test", "no pass", "no module"):
        sent = attempt_at(name)
        assert (results[name].compared, results[name].cause) == (sent.compared, sent.cause)


@pytest.mark.parametrize("arriving", [in_a_store, in_a_spool])
def test_what_format_3_stored_differently_is_converted(arriving, tmp_path):
    fault = {"pass_name": "Fold", "stage": "codegen", "checker": "ir", "diagnostic": "No x."}
    compared = {"stages": [{"name": "validate"}, {"name": "compare"}], "checkers": ["ir"]}
    attempts = {
        "wrong": compared | {"outcome": "mismatch", "stage": "compare", "message": "wrong values"},
        "ill-formed": compared | {"outcome": "ill-typed", "pass_name": "Fold", "faults": [fault]},
        "half a file": {"outcome": "invalid", "stages": [{"name": "validate"}]},
        "given up": compared | {"outcome": "invalid", "message": "onnx's checker rejects it"},
    }
    store = arriving(tmp_path, 3, tables_of(attempts))
    results = results_in(store)
    changes = changes_between(results["wrong"], results["ill-formed"])
    assert [(change.direction, change.kind) for change in changes] == [("regression", "type-check")]
    assert [name for name, result in results.items() if result.unreadable] == ["half a file"]
    assert known_jobs(store, attempts) == attempts.keys() - {"given up"}


def test_an_old_record_that_does_not_fit_holds_up_no_other(tmp_path):
    store = Store.create(tmp_path / "results.duckdb")
    for tables in ({"moods": [{}]}, {"jobs": [{}]}, {"jobs": tables_of({"j": {}})["jobs"]}):
        store.spool.put(tables, 4)
    store.ingest()
    assert list(results_in(store)) == ["j"]
    assert len(list(store.spool.folder.glob("*.unreadable"))) == 2


def test_a_failure_of_the_probe_that_was_stored_as_the_compilers_runs_again(tmp_path):
    def failure(*frames):
        lines = [f'  File "{file}", line 1, in f\n    {code}\n' for file, code in frames]
        return {"outcome": "error", "message": "ValueError: no", "diagnostic": "".join(lines)}

    packages = "/env/lib/python3.11/site-packages"
    ours = f"{packages}/zoowatch_probe/adapters/torch/models.py"
    attempts = {
        "ours": failure((ours, "import ml_dtypes")),
        "through Python": failure((ours, "load()"), ("/usr/lib/python3.11/json/a.py", "raise e")),
        "shared": {"outcome": "error", "message": "ModuleNotFoundError: No module named ml_dtypes"},
        "reported": failure((ours, "raise ValueError(")),
        "compiler": failure((ours, "compile()"), (f"{packages}/torch/fx.py", "fuse()")),
        "pipeline": failure((f"{packages}/zoowatch_probe/factories.py", "import_module()")),
    }
    store = in_a_store(tmp_path, 5, tables_of(attempts))
    assert known_jobs(store, attempts) == {"reported", "compiler", "pipeline"}
    assert results_in(store)["ours"].outcome == "untested"
