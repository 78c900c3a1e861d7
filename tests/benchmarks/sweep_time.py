"""`run onnx-node` beside a bare loop; and on a sample, beside asv and a process for each model.

It also times that sweep on a commit that edits a converter, and inherits the other results.
With a number as its argument, it only runs that many of the cases, and the loop on those.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.environments import beside_release
from tests.support import converters
from tests.support.history import Repo
from tests.support.in_process import generate
from tests.support.project import Project
from tests.support.released_compiler import tvm_repo
from zoowatch.runners.cluster.opening import available_cpus
from zoowatch.runners.host.supervisor import scrubbed_environment

VERSION, SAMPLE = "0.27.0.post1", 60
LOOP = Path(__file__).with_name("bare_loop.py")
ASV_SUITE = """
import sys
sys.path.insert(0, {here!r})
from bare_loop import one

def time_case(folder):
    one(folder)

time_case.params = {folders!r}
"""


def seconds(action, *arguments):
    began = time.monotonic()
    action(*arguments)
    return time.monotonic() - began


def quietly(command, cwd=None):
    silence = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(command, cwd=cwd, env=scrubbed_environment({}), check=True, **silence)


def floor(project, python, folders):
    quietly([python, LOOP, "all", project.write("folders.txt", "\n".join(map(str, folders)))])


def process_for_each(python, folders):
    with ThreadPoolExecutor(available_cpus()) as pool:
        list(pool.map(quietly, ([python, LOOP, "one", folder] for folder in folders)))


def prepare_asv(project, programs, folders):
    """At its fastest: one sample of each, forked from a server, in an existing environment."""
    config = {"version": 1, "project": "zoo", "repo": ".", "branches": ["main"]}
    config["environment_type"] = "existing"
    suite = ASV_SUITE.format(here=str(LOOP.parent), folders=list(map(str, folders)))
    repo = Repo(project.folder / "asv")
    files = {"benchmarks/__init__.py": "", "benchmarks/zoo.py": suite}
    repo.commit("zoo", files | {"asv.conf.json": json.dumps(config)})
    asv = ["env", f"HOME={repo.folder}", programs / "asv"]
    quietly([*asv, "machine", "--yes"], repo.folder)
    flags = ["--quick", "--launch-method=forkserver", f"-Eexisting:{programs / 'python'}"]
    return [*asv, "run", *flags], repo.folder


def frontend_commit(project, models):
    """Returns the seconds for a commit that breaks one converter, and the jobs that it compiled."""
    repo = tvm_repo(project)
    project.zoowatch("run", *models, "--build", "tvm@git:HEAD")
    text = (repo.folder / converters.FRONTEND).read_text()
    text = converters.with_statement(text, "Gather", converters.WRONG)
    repo.commit("edit", {converters.FRONTEND: f"{text}\n# {time.time()}\n"})
    taken = seconds(project.zoowatch, "run", *models, "--build", "tvm@git:HEAD", "--inherit")
    query = f"""
        FROM results WHERE build LIKE '%{repo.ids["edit"]}' AND inherited_from IS NULL
            AND stage IS DISTINCT FROM 'import'
    """
    return taken, len(project.sql(query))


def main(project, size=None):
    def sweep(models, store, *flags):
        project.zoowatch("run", *models, "--build", f"tvm@{VERSION}", "--store", store, *flags)

    folders = sorted(generate(["onnx_node"])[0].glob("test_*"))
    folders = random.Random(0).sample(folders, size) if size else folders
    models = folders if size else ["onnx-node"]
    # No build has this pipeline and every job is skipped, so it only fills the caches.
    sweep(models, project.store, "--pipeline", "xla")
    programs = beside_release(project, VERSION, "asv==0.6.6")
    python = programs / "python"

    first = seconds(sweep, models, "whole.duckdb")
    again = seconds(sweep, models, "whole.duckdb")
    bare = seconds(floor, project, python, folders)
    print(f"{len(folders):,} cases: zoowatch {first:.0f} s")
    print(f"  the floor, whose parent has compiled once, {bare:.0f} s: {first / bare:.2f}×")
    print(f"  again {again:.1f} s: {again / first:.1%}", flush=True)
    inheriting, compiled = frontend_commit(Project(project.folder / "commits"), models)
    print(f"  a frontend's commit, which compiles {compiled}, {inheriting:.0f} s: ", end="")
    print(f"{inheriting / bare:.2f}× the floor", flush=True)
    if size:
        return

    sample = random.Random(0).sample(folders, SAMPLE)
    ours = seconds(sweep, sample, "sample.duckdb")
    asv = seconds(quietly, *prepare_asv(project, programs, sample))
    each = seconds(process_for_each, python, sample)
    print(f"{SAMPLE} cases: zoowatch {ours:.1f} s")
    print(f"  asv {asv:.1f} s: {ours / asv:.2f}×")
    print(f"  a process for each {each:.1f} s: {ours / each:.2f}×")


if __name__ == "__main__":
    os.environ["ZOOWATCH_CONFIRM"] = "no"
    with tempfile.TemporaryDirectory() as scratch:
        main(Project(Path(scratch)), *map(int, sys.argv[1:]))
