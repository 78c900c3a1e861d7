"""Each page of the dashboard on a synthetic store of 20 million pass rows."""

import contextlib
import re
import sys
import tempfile
import time
from pathlib import Path

import streamlit
from streamlit.testing.v1 import AppTest

from tests.benchmarks.synthetic_store import PASSES, synthetic_store
from tests.support.browser import chromium, serving, settled
from tests.support.project import Project
from zoowatch.zoo.history import History
from zoowatch.zoo.store.database import Store

MODELS, BUILDS = 2000, 100
TRIES = 3  # The fastest counts, as other programs may want the cores.


def addresses(store):
    regression = History(store).regressions()[0]
    job = regression.lead.failing
    names = dict(zip(("model", "pipeline", "target"), job.case, strict=True))
    return [
        ("overview", {}),
        ("overview", {"split": "frontend", "builds": "100"}),
        ("regression", {"id": regression.id}),
        ("overview", {"suite": "suite1"}),  # With no open regression, it must prove the verdict.
        ("matrix", {}),
        ("passes", {}),
        ("passes", {"name": "Pass7", "builds": "100"}),
        ("model", names),
        ("job", names | {"build": job.build}),
        ("compare", {}),
        ("coverage", {}),
        ("scoreboard", {}),
        ("runs", {}),
    ]


def one_page(name, path):
    from zoowatch.dashboard import frame, visit

    frame.draw(name, visit.Source.of("zoowatch", path, path, ""))


def query_seconds(store, name, parameters):
    """With nothing remembered: how long it holds the store, its CPU time then, and the whole."""
    held, plain = [], Store.reading

    @contextlib.contextmanager
    def reading(self):
        began, cpu = time.perf_counter(), time.process_time()
        with plain(self) as connection:
            yield connection
        held.append((time.perf_counter() - began, time.process_time() - cpu))

    app = AppTest.from_function(one_page, args=(name, str(store.path)), default_timeout=120)
    app.query_params.update(parameters)
    streamlit.cache_resource.clear()
    Store.reading = reading
    began = time.perf_counter()
    app.run()
    Store.reading = plain
    assert not app.exception, app.exception
    return *map(sum, zip(*held, strict=True)), time.perf_counter() - began


def peak_megabytes(project, pages):
    with serving(project) as server, chromium() as browser:
        page = browser.new_page()
        for name, parameters in pages * 2:
            query = "&".join(f"{key}={value}" for key, value in parameters.items())
            page.goto(f"{server.url}/{name.replace('overview', '')}?{query}")
            settled(page)
        status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def main(folder):
    project = Project(Path(folder))
    store = Store(project.store)
    if not store.exists():
        synthetic_store(project.store, MODELS, BUILDS)
    print(f"{MODELS * BUILDS * PASSES:,} pass rows, {store.path.stat().st_size / 1e6:,.0f} MB")
    pages = addresses(store)
    query_seconds(store, *pages[0])  # Imports are paid once.
    for name, parameters in pages:
        queries, cpu, whole = min(query_seconds(store, name, parameters) for _ in range(TRIES))
        title = " ".join([name, *(k for k in ("builds", "suite") if k in parameters)])
        print(f"{title:18} queries {queries:.2f} s ({cpu:.2f} s of CPU), script {whole:.2f} s")
    print(f"server's peak memory: {peak_megabytes(project, pages):,.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else scratch)
