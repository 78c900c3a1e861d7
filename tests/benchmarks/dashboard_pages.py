"""How long each page of the dashboard takes to be on screen, in a real browser.

    python -m tests.benchmarks.dashboard_pages [STORE] [--tries N] [--only PAGE]

With no STORE, it makes a synthetic one of 20 million pass rows.
"""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

from tests.benchmarks.synthetic_store import synthetic_store
from tests.support.browser import LAPTOP, chromium, go, serving, settled
from tests.support.project import Project
from zoowatch.zoo.history import History
from zoowatch.zoo.store import pass_trends
from zoowatch.zoo.store.database import Store

MODELS, BUILDS = 2000, 100


def addresses(store):
    """Returns an address for each page, and for its costliest choices, by title."""
    pages = {"overview": "/", "overview, split": "/?split=frontend&builds=100"}
    for name in ("matrix", "passes", "model", "compare", "coverage", "scoreboard", "runs"):
        pages[name] = f"/{name}"
    history = History(store)
    for name in pass_trends.pass_names(store, history.likeliest(history.lines).builds)[:1]:
        pages["passes, of one"] = "/passes?" + urlencode({"name": name, "builds": "100"})
    regressions = history.regressions()
    if regressions:
        largest = max(regressions, key=lambda regression: len(regression.members))
        job = largest.lead.failing
        names = dict(zip(("model", "pipeline", "target"), job.case, strict=True))
        pages["overview, filtered"] = "/?" + urlencode({"pipeline": job.pipeline})
        pages["regression"] = "/regression?" + urlencode({"id": largest.id})
        pages["job"] = "/job?" + urlencode(names | {"build": job.build})
    return pages


def cpu_seconds(server):
    fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def timed(server, visit):
    """Returns the seconds until the page that `visit` asks for is drawn, and the server's CPU."""
    began, cpu = time.perf_counter(), cpu_seconds(server)
    page = settled(visit())
    page.wait_for_selector('[data-testid="stSkeleton"]', state="detached")
    return time.perf_counter() - began, cpu_seconds(server) - cpu


def first_visit_and_click(project, store, browser, address):
    """Times `address` on a new server and with an empty browser cache, and then as a link."""
    with (
        serving(project, "--store", store.path) as server,
        browser.new_page(viewport=LAPTOP) as page,
    ):
        start = cpu_seconds(server)
        first = timed(server, lambda: page.goto(server.url + address, wait_until="commit") and page)
        go(page, "/job")  # It names no job, and so costs nothing.
        again = timed(server, lambda: go(page, address))
        return start, *first, *again, peak_megabytes(server)


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", nargs="?", type=Path)
    parser.add_argument("--tries", type=int, default=3, help="The fastest counts.")
    parser.add_argument("--only", action="append", metavar="PAGE")
    arguments = parser.parse_args()

    project = Project(Path(scratch))
    if arguments.store is None:
        synthetic_store(project.store, MODELS, BUILDS)
    store = Store.open(arguments.store or project.store)
    print(f"{store.path.stat().st_size / 1e6:,.0f} MB. In brackets, the server's CPU time.")
    with chromium() as browser:
        for title, address in addresses(store).items():
            if arguments.only and title not in arguments.only:
                continue
            tries = []
            for _ in range(arguments.tries):
                tries.append(first_visit_and_click(project, store, browser, address))
            fastest = map(min, zip(*tries, strict=True))
            start, first, first_cpu, again, again_cpu, peak = fastest
            print(
                f"{title:18} start ({start:.2f}), first visit {first:.2f} s ({first_cpu:.2f}), "
                f"again {again:.2f} s ({again_cpu:.2f}), peak {peak:,.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
