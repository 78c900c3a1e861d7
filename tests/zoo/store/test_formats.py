"""Every kept store opens whole. Never edit or remove one."""

import gzip
import json

import pytest

from tests.support.kept_stores import FOLDER, copy_kept_store
from zoowatch.runners.cli.terminal import json_text
from zoowatch.zoo.history import History
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.bundles import bundle_content
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.migrations import newest_format

KEPT = sorted(file.name[:3] for file in FOLDER.glob("*.duckdb.gz"))


def test_the_current_format_has_one():
    assert f"{newest_format():03}" in KEPT, "Run: python -m tests.support.kept_stores"


@pytest.mark.parametrize("name", KEPT)
def test_a_kept_store_gives_every_row_and_column_that_it_gave(name, tmp_path):
    path = tmp_path / "results.duckdb"
    copy_kept_store(name, path)
    store = Store.open(path)
    for view, then in json.loads(
        gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes())
    ).items():
        columns = ", ".join(f'"{column}"' for column in then[0])
        now = queries.user_query(store, f"SELECT {columns} FROM {view}")[1]
        assert sorted(map(json_text, now)) == sorted(json_text([*row.values()]) for row in then)

    history = History(store)
    (regression,) = history.regressions()
    assert (regression.models, regression.change.pass_name) == (["relu"], "acme.Rewrite")
    (bundle,) = history.bundles(regression)
    assert bundle_content(store, bundle.id).startswith(b"PK")
    assert queries.detail_of(store, regression.members[0].incident.failing.job).ir
