"""A small store of each format, which every later release must open.

`python -m tests.support.kept_stores` adds the current format's, from a real watch of "acme".
"""

import gzip
import json
import os
import tempfile
from pathlib import Path

from tests.support.history import TVM, Repo, python_config, save_models
from tests.support.project import ROOT, Project
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.migrations import newest_format
from zoowatch.zoo.store.outbox import Delivery, put_deliveries

FOLDER = ROOT / "tests/zoo/store/formats"
VIEWS = ("results", "passes", "builds", "searches", "culprits", "timings", "rounds")
VIEWS += ("acknowledgements",)
# The machine that it was made on is no part of it.
_SCRUB = r"""
    UPDATE raw.attempts SET host = 'host', log = NULL,
        diagnostic = regexp_replace(diagnostic, 'File "[^"]*/', 'File "', 'g');
    UPDATE raw.runs SET host = 'host';
    UPDATE raw.timings SET host = 'host';
    UPDATE raw.jobs SET origin = parse_filename(origin), path = parse_filename(path);
"""


def copy_kept_store(name, path):
    """Write the kept store of the format `name`, such as "004", to `path`."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.decompress((FOLDER / f"{name}.duckdb.gz").read_bytes()))


def main(project):
    project.write("zoowatch.toml", python_config(base=TVM) + "latency.budget = 20")
    save_models(project.folder, "Relu", "Tanh")
    repo = Repo(project.folder / "acme", TVM)
    repo.python("start")
    watch = ["watch", "relu.onnx", "tanh.onnx", "--pipeline=acme", "--follow=acme@git:main"]
    project.zoowatch(*watch, "--once")
    repo.python("harmless")
    repo.python("culprit", relu="ill-typed")
    (found,) = project.json(*watch, "--once", "--reduce", "--confirm", expect=1)["regressions"]
    project.zoowatch("ack", found["id"], "--reason=In hand", "--owner=codegen-team")

    store = Store.open(project.store)
    called = Delivery(found["id"], "webhook:team", "confirmed")
    commented = Delivery(found["id"], "github:acme/acme", "confirmed", pr=1, marker_key="failure")
    put_deliveries(store, [called, commented])
    store.ingest()
    with store.writing() as connection:
        connection.execute(_SCRUB)
    store.rewrite({})
    FOLDER.mkdir(exist_ok=True)
    name = FOLDER / f"{newest_format():03}"
    name.with_suffix(".duckdb.gz").write_bytes(gzip.compress(store.path.read_bytes(), mtime=0))
    rows = {view: project.sql(f"FROM {view}") for view in VIEWS}
    name.with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(rows).encode(), mtime=0))


if __name__ == "__main__":
    os.environ["ZOOWATCH_CONFIRM"] = "no"
    with tempfile.TemporaryDirectory() as scratch:
        main(Project(Path(scratch)))
